"""A loopback network of its own for commands, in which Tandem can listen and connect."""

import asyncio
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tandem_tools.contract import ToolError

_SECONDS = 30
# A socket stays in the network that it was made in. `_socket` loads much faster than `socket`.
_MAKE_SOCKETS = """
import _socket, sys
line = _socket.socket(fileno=0)
while family := line.recv(1):
    try:
        made = _socket.socket(family[0])
    except OSError:
        line.send(b".")
        continue
    handle = made.fileno().to_bytes(4, sys.byteorder)
    line.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, handle)])
    made.close()
"""


class PrivateLoopback:
    """Implements `Loopback`.

    An idle process holds it. That ends when its input closes, so it never outlives Tandem.
    """

    is_private = True

    def __init__(self, bwrap: Sequence[str | Path]) -> None:
        """It blocks."""
        self._line, theirs = socket.socketpair()
        self._lock = threading.Lock()
        script = ["/bin/sh", "-c", 'echo $$; exec "$@"', "sh"]
        python = [sys.executable, "-I", "-S", "-c", _MAKE_SOCKETS]
        with theirs:
            self._holder = subprocess.Popen(
                [*bwrap, "--unshare-net", "--dev-bind", "/", "/", *script, *python],
                stdin=theirs.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd="/",
                env={name: value for name, value in os.environ.items() if name.startswith("LD_")},
                text=True,
                start_new_session=True,
            )
        assert self._holder.stdout
        self.pid = self._holder.stdout.readline().strip()
        if not self.pid.isdigit():
            self.close()
            raise ToolError(f"The sandbox could not start: {self.pid}")

    @property
    def is_alive(self) -> bool:
        return self._holder.poll() is None

    def close(self) -> None:
        with self._lock:
            self._line.close()
        with suppress(subprocess.TimeoutExpired):
            self._holder.communicate(timeout=_SECONDS)

    def _make(self, family: socket.AddressFamily) -> socket.socket:
        with self._lock:
            self._line.send(bytes([family]))
            handles = socket.recv_fds(self._line, 1, 1)[1]
        if not handles:
            raise OSError("its network gave no socket")
        os.set_inheritable(handles[0], False)
        return socket.socket(fileno=handles[0])

    async def socket(self, family: socket.AddressFamily) -> socket.socket:
        return await asyncio.to_thread(self._make, family)
