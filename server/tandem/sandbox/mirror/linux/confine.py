"""Starts a command under Landlock and seccomp."""

import socket
import subprocess
import threading
from collections.abc import Callable
from typing import TypedDict

from . import landlock, seccomp, supervised_calls
from .kernel import drop_privileges

Start = Callable[[Callable[[], None]], subprocess.Popen[bytes]]
"""Starts the command, and calls its argument in the new process first."""


class Limits(TypedDict):
    version: int
    """Of Landlock."""
    readable: list[str]
    writable: list[str]
    network: bool


def start_confined(start: Start, limits: Limits) -> subprocess.Popen[bytes]:
    """Call it before this process has a second thread."""
    rules = landlock.ruleset(limits["version"], limits["readable"], limits["writable"])
    code = seccomp.program(limits["version"], supervised_calls.CALLS, network=limits["network"])
    drop_privileges()
    ours, theirs = socket.socketpair()

    def confine() -> None:
        landlock.restrict_self(rules)
        socket.send_fds(theirs, [b"."], [seccomp.install(code)])

    with ours, theirs:
        command = start(confine)
        [listener] = socket.recv_fds(ours, 1, 1)[1]
    arguments = listener, limits["writable"]
    threading.Thread(target=supervised_calls.serve, args=arguments, daemon=True).start()
    return command
