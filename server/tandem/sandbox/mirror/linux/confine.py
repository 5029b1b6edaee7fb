"""Starts a command under Landlock and seccomp, and answers the calls that the filter passes on."""

import errno
import fcntl
import os
import socket
import struct
import subprocess
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypedDict

from . import landlock, seccomp
from .caller import Caller, as_int
from .file_calls import FILE_CALLS, change_file
from .kernel import drop_privileges
from .socket_calls import Sockets

Start = Callable[[Callable[[], None]], subprocess.Popen[bytes]]
"""Starts the command, and calls its argument in the new process first."""

_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_NOTIFICATION, _RESPONSE = struct.Struct("QIIiIQ6q"), struct.Struct("QqiI")
_CONTINUE = 1


class Limits(TypedDict):
    version: int
    """Of Landlock."""
    readable: list[str]
    writable: list[str]
    network: bool
    servers: str | None
    """As for `Sockets`. None where a command's sockets cannot be duplicated."""


def start_confined(start: Start, limits: Limits) -> subprocess.Popen[bytes]:
    """Call it before this process has a second thread."""
    version, network = limits["version"], limits["network"]
    rules = landlock.ruleset(version, limits["readable"], limits["writable"])
    code = seccomp.program(version, FILE_CALLS, network=network, sockets=bool(limits["servers"]))
    drop_privileges()
    ours, theirs = socket.socketpair()

    def confine() -> None:
        landlock.restrict_self(rules)
        socket.send_fds(theirs, [b"."], [seccomp.install(code)])

    with ours, theirs:
        command = start(confine)
        [listener] = socket.recv_fds(ours, 1, 1)[1]
    threading.Thread(target=_serve, args=(listener, limits), daemon=True).start()
    return command


def _serve(listener: int, limits: Limits) -> None:
    names = {number: name for name, number in seccomp.numbers().items()}
    folders = list(filter(os.path.isdir, limits["writable"]))
    sockets = Sockets(limits["servers"] or "", network=limits["network"])
    while True:
        try:
            received = fcntl.ioctl(listener, _RECEIVE, bytes(_NOTIFICATION.size))
        except OSError:  # the caller was interrupted or killed meanwhile
            continue
        id, thread, _, number, _, _, *arguments = _NOTIFICATION.unpack(received)
        caller, answer = Caller(thread, folders), partial(_answer, listener, id)
        match names[number]:
            case "connect":
                work = partial(sockets.connect, caller, arguments)
                threading.Thread(target=answer, args=[work], daemon=True).start()
            case "listen":
                answer(partial(sockets.listen, caller, arguments))
            case "kill":
                answer(partial(_check_signal, arguments), _CONTINUE)
            case name:
                answer(partial(change_file, caller, name, arguments))


def _answer(listener: int, id: int, work: Callable[[], None], flags: int = 0) -> None:
    error = 0
    try:
        work()
    except (OSError, OverflowError) as failure:
        error, flags = getattr(failure, "errno", None) or errno.EFAULT, 0
    with suppress(OSError):
        fcntl.ioctl(listener, _SEND, _RESPONSE.pack(id, 0, -error, flags))


def _check_signal(arguments: Sequence[int]) -> None:
    """Where Landlock cannot, keep `kill` and `pkill` to the command's own processes."""
    import psutil

    target, own = as_int(arguments[0]), {0}
    for process in psutil.Process().children(recursive=True):
        with suppress(OSError):
            own |= {process.pid, -os.getpgid(process.pid)}
    if target not in own:
        os.kill(target, 0)  # raises if there is no such process
        raise OSError(errno.EPERM, "kill")
