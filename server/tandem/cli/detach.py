"""Giving the shell its prompt back while a run goes on.

A shell waits for the process that it started. So a run that may outlive its command is in a child
of that process, and the parent returns when the child says so.
"""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence

_WORKER = "import sys, tandem.cli.main as cli; sys.exit(cli.main(is_detached=True))"
_LAST_WORDS = b"\0"
"""Starts the line that the parent prints to stdout. All before it is for stderr."""


def start_detached(words: Sequence[str], stdin: bytes) -> int:
    """Run `tandem WORDS` apart from this terminal, until it calls `return_with` or exits."""
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    child = subprocess.Popen(
        [sys.executable, "-P", "-c", _WORKER, *words],  # -P: import nothing from the project
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
        creationflags=flags,
    )
    assert child.stdin and child.stdout
    with child.stdin:
        child.stdin.write(stdin)
    for line in child.stdout:
        if line.startswith(_LAST_WORDS):
            print(line.removeprefix(_LAST_WORDS).decode().strip())
            return 0
        sys.stderr.buffer.write(line)
    return child.wait()


def return_with(line: str) -> None:
    """Have `start_detached` print the line, and return."""
    sys.stderr.flush()
    os.write(1, _LAST_WORDS + f"{line}\n".encode())
    _drop_streams()


class Parent:
    """The process that the shell waits for, as the terminal chat's process sees it."""

    def __init__(self, link: socket.socket) -> None:
        self.link = link
        """It becomes readable if the parent is killed."""

    def release(self) -> None:
        """Leave the terminal, and let the parent return."""
        if sys.platform != "win32":
            _drop_streams()
            os.setsid()
            self.link.sendall(_LAST_WORDS)


def fork_from_shell() -> Parent | None:
    """Returns in the child alone. Call it before any thread starts. Windows cannot do this."""
    if sys.platform == "win32":
        return None
    for_parent, for_child = socket.socketpair()
    if (child := os.fork()) == 0:
        for_parent.close()
        return Parent(for_child)
    for_child.close()
    signal.signal(signal.SIGQUIT, signal.SIG_IGN)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, frame: os.kill(child, number))
    if for_parent.recv(1):
        os._exit(0)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    os._exit(code if code >= 0 else 128 - code)


def _drop_streams() -> None:
    sys.stdout.flush()
    with open(os.devnull, "r+b") as nothing:
        for descriptor in (0, 1, 2):
            os.dup2(nothing.fileno(), descriptor)
