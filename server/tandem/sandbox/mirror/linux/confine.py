"""Starts a command under Landlock and seccomp, and answers the calls that the filter passes on."""

import ctypes
import errno
import fcntl
import os
import socket
import struct
import subprocess
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import TypedDict

from . import landlock, seccomp
from .kernel import call, drop_privileges

Start = Callable[[Callable[[], None]], subprocess.Popen[bytes]]
"""Starts the command, and calls its argument in the new process first."""

_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_NOTIFICATION, _RESPONSE = struct.Struct("QIIiIQ6q"), struct.Struct("QqiI")
_CONTINUE = 1

AT_FDCWD = -100
_PIDFD_OPEN, _PIDFD_GETFD = 434, 438
_PATH_MAX = 4096

# The arguments of each call: `d`escriptor, `p`ath, `f`lags, and `v`alues to pass on.
# Last comes the function that makes the same change to a path.
FILE_CALLS = {
    "chmod": ("pv", "chmod"),
    "fchmod": ("dv", "chmod"),
    "fchmodat": ("dpv", "chmod"),
    "fchmodat2": ("dpvf", "chmod"),
    "chown": ("pvv", "chown"),
    "lchown": ("pvv", "chown"),
    "fchown": ("dvv", "chown"),
    "fchownat": ("dpvvf", "chown"),
    "utime": ("pv", "utime"),
    "utimes": ("pv", "utimes"),
    "futimesat": ("dpv", "utimes"),
    "utimensat": ("dpvf", "utimensat"),
}
_BYTES_OF_TIMES = {"utime": 16, "utimes": 32, "utimensat": 32}
_AT_SYMLINK_NOFOLLOW, _AT_EMPTY_PATH = 0x100, 0x1000

_LONGEST_ADDRESS = 128
_LISTENING = b"0A"
_INTERNET = (socket.AF_INET, socket.AF_INET6)
_MAPPED = bytes(10) + b"\xff\xff"
_LOCALHOST = bytes([127, 0, 0, 1])


class Limits(TypedDict):
    version: int
    """Of Landlock."""
    readable: list[str]
    writable: list[str]
    network: bool
    servers: str | None
    """As for `Sockets`. None where a command's sockets cannot be duplicated."""
    ports: list[tuple[int, int]]
    """As for `Sockets`."""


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
    sockets = Sockets(limits["servers"] or "", dict(limits["ports"]), network=limits["network"])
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


class Caller:
    """A thread of the command that is waiting in a system call, as the supervisor can reach it."""

    def __init__(self, thread: int, writable: Sequence[str]) -> None:
        self._folder = b"/proc/%d" % thread
        self._writable = writable

    def read(self, address: int, size: int) -> bytes:
        with _closing(os.open(self._folder + b"/mem", os.O_RDONLY)) as memory:
            return os.pread(memory, size, address)

    def read_path(self, address: int) -> bytes:
        return self.read(address, _PATH_MAX).partition(b"\0")[0]

    @contextmanager
    def writable_file(
        self, path: bytes | None, start: int = AT_FDCWD, *, follow: bool = True
    ) -> Generator[bytes]:
        """A name for the very file that it means, which it cannot swap for another meanwhile.

        Raises `OSError` if that is not in a folder that it may write to.
        """
        place = self._folder + (b"/cwd" if start == AT_FDCWD else b"/fd/%d" % start)
        if path and path.startswith(b"/proc/self/"):
            place = self._folder + path.removeprefix(b"/proc/self")
        elif path:
            place = os.path.join(place, path)
        flags = os.O_PATH if follow or not path else os.O_PATH | os.O_NOFOLLOW
        with _closing(os.open(place, flags)) as handle:
            real = os.readlink(name := f"/proc/self/fd/{handle}")
            has_no_path = not real.startswith("/") or real.startswith("/memfd:")
            if not (has_no_path or any(f"{real}/".startswith(f"{w}/") for w in self._writable)):
                raise OSError(errno.EACCES, real)
            yield name.encode()

    def duplicate(self, descriptor: int) -> int:
        with open(self._folder + b"/status", "rb") as status:
            process = next(int(line.split()[1]) for line in status if line.startswith(b"Tgid:"))
        return _duplicate(process, descriptor)


@cache
def can_duplicate() -> bool:
    """Docker's own filter forbids it."""
    try:
        with _closing(os.open(os.devnull, os.O_RDONLY)) as sample:
            os.close(_duplicate(os.getpid(), sample))
    except OSError:
        return False
    return True


def as_int(argument: int) -> int:
    """The kernel reads only half of the register."""
    return ctypes.c_int(argument).value


def _duplicate(process: int, descriptor: int) -> int:
    with _closing(call("syscall", _PIDFD_OPEN, process, 0)) as handle:
        return call("syscall", _PIDFD_GETFD, handle, descriptor, 0)


@contextmanager
def _closing(descriptor: int) -> Generator[int]:
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def change_file(caller: Caller, name: str, arguments: Sequence[int]) -> None:
    """Changes a file's mode, owner or times for a command, if it may write to that file.

    Landlock does not stop these calls, and a seccomp filter cannot see their paths.
    """
    layout, function = FILE_CALLS[name]
    given = dict(zip(layout, arguments, strict=False))
    values = [value for kind, value in zip(layout, arguments, strict=False) if kind == "v"]
    flags = given.get("f", _AT_SYMLINK_NOFOLLOW if name == "lchown" else 0)
    path = caller.read_path(given["p"]) if given.get("p") else None
    if path == b"" and not flags & _AT_EMPTY_PATH:
        raise OSError(errno.ENOENT, name)
    start, follow = as_int(given.get("d", AT_FDCWD)), not flags & _AT_SYMLINK_NOFOLLOW
    with caller.writable_file(path, start, follow=follow) as file:
        if function not in _BYTES_OF_TIMES:
            call(function, file, *values)
            return
        size = _BYTES_OF_TIMES[function]
        times = caller.read(values[0], size).ljust(size, b"\0") if values[0] else None
        if function == "utimensat":
            call(function, AT_FDCWD, file, times, 0)
        else:
            call(function, file, times)


class Sockets:
    """Listens and connects for a command, so that it reaches only the chat's own servers.

    The calls are made here on a duplicate of its socket, so it cannot change them after the check.
    """

    def __init__(self, servers: str, ports: dict[int, int], *, network: bool) -> None:
        """`servers` is a folder of the chat's that lists its listening sockets, by inode.

        `ports` are those that it was granted, each with the one that Tandem serves it on.
        """
        self._servers, self._ports = servers, ports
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
                address = self._permitted(address, client)
            call("connect", client.fileno(), address, len(address))

    def _permitted(self, address: bytes, client: socket.socket) -> bytes:
        """The address to connect to in its place."""
        if not _is_loopback(address):
            raise OSError(errno.ENETUNREACH, "connect")
        port = int.from_bytes(address[2:4], "big")
        if served := self._ports.get(port):
            start = struct.pack("H", client.family) + served.to_bytes(2, "big")
            if client.family == socket.AF_INET:
                return start + _LOCALHOST + bytes(8)
            client.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
            return start + bytes(4) + _MAPPED + _LOCALHOST + bytes(4)
        inodes = list(_listeners(port))
        if not (inodes and all(os.path.exists(f"{self._servers}/{inode}") for inode in inodes)):
            raise OSError(errno.ECONNREFUSED, "connect")
        return address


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
