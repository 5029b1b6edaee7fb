"""Listens and connects for a command, so that it reaches the chat's own servers and no others.

The calls are made here on a duplicate of its socket, so it cannot change them after the check.
"""

import errno
import os
import socket
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress

from .caller import Caller, as_int
from .kernel import call

_LONGEST_ADDRESS = 128
_LISTENING = b"0A"
_INTERNET = (socket.AF_INET, socket.AF_INET6)
_MAPPED = bytes(10) + b"\xff\xff"


class Sockets:
    def __init__(self, servers: str, *, network: bool) -> None:
        """`servers` is a folder of the chat's that lists its listening sockets, by inode."""
        self._servers = servers
        self._network = network

    def listen(self, caller: Caller, arguments: Sequence[int]) -> None:
        with _socket_of(caller, arguments[0]) as server:
            if server.family in _INTERNET:
                if not self._network:
                    with suppress(PermissionError):  # it is bound to a device already
                        server.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
                    if server.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16) != b"lo\0":
                        raise OSError(errno.EACCES, "listen")
                open(f"{self._servers}/{os.fstat(server.fileno()).st_ino}", "w").close()
            call("listen", server.fileno(), arguments[1])

    def connect(self, caller: Caller, arguments: Sequence[int]) -> None:
        """It may block."""
        address = caller.read(arguments[1], min(max(as_int(arguments[2]), 0), _LONGEST_ADDRESS))
        with _socket_of(caller, arguments[0]) as client:
            if client.family == socket.AF_UNIX:
                if not (path := address[2:].partition(b"\0")[0]):  # an abstract name has no owner
                    raise OSError(errno.ECONNREFUSED, "connect")
                with caller.writable_file(path) as file:
                    address = struct.pack("H", socket.AF_UNIX) + file
                    call("connect", client.fileno(), address, len(address))
                return
            if client.family in _INTERNET and not self._network:
                self._check_is_own(address)
            call("connect", client.fileno(), address, len(address))

    def _check_is_own(self, address: bytes) -> None:
        if not _is_loopback(address):
            raise OSError(errno.ENETUNREACH, "connect")
        inodes = list(_listeners(int.from_bytes(address[2:4], "big")))
        if not (inodes and all(os.path.exists(f"{self._servers}/{inode}") for inode in inodes)):
            raise OSError(errno.ECONNREFUSED, "connect")


def _socket_of(caller: Caller, argument: int) -> socket.socket:
    descriptor = caller.duplicate(as_int(argument))
    try:
        return socket.socket(fileno=descriptor)
    except OSError:
        os.close(descriptor)
        raise


def _is_loopback(address: bytes) -> bool:
    """Connecting to an address of all zeros means this machine too."""
    family = address[:2]
    if family == struct.pack("H", socket.AF_INET6):
        if not (host := address[8:24]).startswith(_MAPPED):
            return host in (bytes(16), bytes(15) + b"\1")
        host = host[12:]
    else:
        host = address[4:8] if family == struct.pack("H", socket.AF_INET) else b""
    return host.startswith(b"\x7f") or host == bytes(4)


def _listeners(port: int) -> Iterator[int]:
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with suppress(FileNotFoundError), open(table, "rb") as rows:
            next(rows)
            for row in map(bytes.split, rows):
                if row[3] != _LISTENING:  # those come first
                    break
                if int(row[1][-4:], 16) == port:
                    yield int(row[9])
