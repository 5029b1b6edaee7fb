"""A thread of the command that is waiting in a system call, as the supervisor can reach it."""

import ctypes
import errno
import os
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from functools import cache

from .kernel import call

AT_FDCWD = -100
_PIDFD_OPEN, _PIDFD_GETFD = 434, 438
_PATH_MAX = 4096


class Caller:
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
