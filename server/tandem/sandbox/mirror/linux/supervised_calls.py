"""Answers the system calls that the seccomp filter passes to the supervisor.

Landlock lets a process change the mode, owner and times of any file, and a filter cannot see paths.
So the supervisor opens the file, checks where it is, and makes the change itself. The command
cannot swap the file in between.
"""

import ctypes
import errno
import fcntl
import os
import struct
from collections.abc import Sequence
from contextlib import suppress

from .kernel import call
from .seccomp import numbers

# The arguments of each call: `d`escriptor, `p`ath, `f`lags, and `v`alues to pass on.
# Last comes the function that makes the same change to a path.
CALLS = {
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
_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_NOTIFICATION, _RESPONSE = struct.Struct("QIIiIQ6q"), struct.Struct("QqiI")
_CONTINUE = 1
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _AT_EMPTY_PATH = -100, 0x100, 0x1000
_PATH_MAX = 4096


def serve(listener: int, writable: Sequence[str]) -> None:
    """Never returns."""
    names = {number: name for name, number in numbers().items()}
    folders = tuple(f"{folder}/" for folder in writable if os.path.isdir(folder))
    while True:
        with suppress(OSError):  # the caller was killed meanwhile
            received = fcntl.ioctl(listener, _RECEIVE, bytes(_NOTIFICATION.size))
            id, thread, _, number, _, _, *arguments = _NOTIFICATION.unpack(received)
            error = flags = 0
            try:
                if names[number] == "kill":
                    _check_signal(_as_int(arguments[0]))
                    flags = _CONTINUE
                else:
                    _change(thread, names[number], arguments, folders)
            except OSError as failure:
                error = failure.errno or errno.EPERM
            except OverflowError:
                error = errno.EFAULT
            fcntl.ioctl(listener, _SEND, _RESPONSE.pack(id, 0, -error, flags))


def _change(thread: int, name: str, arguments: Sequence[int], folders: tuple[str, ...]) -> None:
    layout, function = CALLS[name]
    given = dict(zip(layout, arguments, strict=False))
    flags = given.get("f", _AT_SYMLINK_NOFOLLOW if name == "lchown" else 0)
    path = _read(thread, given["p"], _PATH_MAX).partition(b"\0")[0] if given.get("p") else None
    if path == b"" and not flags & _AT_EMPTY_PATH:
        raise OSError(errno.ENOENT, name)
    handle = _open(thread, _as_int(given.get("d", _AT_FDCWD)), path, flags)
    try:
        link = f"/proc/self/fd/{handle}"
        place = os.readlink(link)
        if place.startswith("/") and not f"{place}/".startswith((*folders, "/memfd:")):
            raise OSError(errno.EACCES, name)
        values = [value for kind, value in zip(layout, arguments, strict=False) if kind == "v"]
        if size := _BYTES_OF_TIMES.get(function):
            times = _read(thread, values[0], size).ljust(size, b"\0") if values[0] else None
            if function == "utimensat":
                call(function, _AT_FDCWD, link.encode(), times, 0)
            else:
                call(function, link.encode(), times)
        else:
            call(function, link.encode(), *values)
    finally:
        os.close(handle)


def _open(thread: int, descriptor: int, path: bytes | None, flags: int) -> int:
    """The file that the thread means, without the right to read or write it."""
    own = b"/proc/%d" % thread
    start = own + (b"/cwd" if descriptor == _AT_FDCWD else b"/fd/%d" % descriptor)
    if not path:
        return os.open(start, os.O_PATH)
    if path.startswith(b"/proc/self/"):
        path = own + path.removeprefix(b"/proc/self")
    follow = os.O_NOFOLLOW if flags & _AT_SYMLINK_NOFOLLOW else 0
    return os.open(os.path.join(start, path), os.O_PATH | follow)


def _read(thread: int, address: int, size: int) -> bytes:
    memory = os.open(f"/proc/{thread}/mem", os.O_RDONLY)
    try:
        return os.pread(memory, size, address)
    finally:
        os.close(memory)


def _check_signal(target: int) -> None:
    """Where Landlock cannot, keep `kill` and `pkill` to the command's own processes."""
    import psutil

    own: set[int] = {0}
    for process in psutil.Process().children(recursive=True):
        with suppress(OSError):
            own |= {process.pid, -os.getpgid(process.pid)}
    if target not in own:
        os.kill(target, 0)  # raises if there is no such process
        raise OSError(errno.EPERM, "kill")


def _as_int(argument: int) -> int:
    return ctypes.c_int(argument).value
