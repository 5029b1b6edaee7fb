"""Finds out which of Tandem's own files a command opened.

Access times tell, except on a disk that does not keep them. Linux's inotify tells too, except
through an overlay before Linux 6.5. So both are used.
"""

import ctypes
import os
import re
import struct
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ..layers import overlayfs

_IN_OPEN, _IN_Q_OVERFLOW = 0x20, 0x4000
_EVENT = struct.Struct("iIII")
_BUFFER_BYTES = 2**16


def clear_access_time(file: Path) -> None:
    """Most disks note a read only if the last one was before the last write."""
    os.utime(file, ns=(0, file.stat().st_mtime_ns))


class OpenWatch:
    """`files` maps each file to the path that it stands for. Clear their access times first."""

    def __init__(self, files: Mapping[Path, Path], *, through_overlay: bool) -> None:
        self._files = files
        self._watched: dict[int, Path] = {}
        self._inotify: int | None = None
        self._is_notified = False
        if files and sys.platform == "linux" and (not through_overlay or _kernel() >= (6, 5)):
            self._watch()

    def opened(self) -> list[Path]:
        """All of them, if there was no way to tell."""
        notified = set(self._notified())
        if self._files and not self._is_notified and _lacks_access_times(next(iter(self._files))):
            return sorted(self._files.values())
        return sorted(
            path for file, path in self._files.items() if file in notified or _was_read(file)
        )

    def close(self) -> None:
        if self._inotify is not None:
            os.close(self._inotify)
            self._inotify = None

    def _watch(self) -> None:
        library = ctypes.CDLL(None)
        if (handle := library.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)) < 0:
            return
        self._inotify = handle
        # Each file has a watch of its own, so that its neighbours do not flood the queue.
        for file in self._files:
            self._watched[library.inotify_add_watch(handle, os.fsencode(file), _IN_OPEN)] = file
        self._is_notified = -1 not in self._watched

    def _notified(self) -> Iterator[Path]:
        with suppress(BlockingIOError):
            while self._inotify is not None:
                for watch, kind, _, _ in _EVENT.iter_unpack(os.read(self._inotify, _BUFFER_BYTES)):
                    if kind & _IN_Q_OVERFLOW:
                        self._is_notified = False
                    elif kind & _IN_OPEN:
                        yield self._watched[watch]


def _was_read(file: Path) -> bool:
    found = overlayfs.status(file)
    return found is not None and found.st_atime_ns > 0


def _kernel() -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))


def _lacks_access_times(file: Path) -> bool:
    folder = next(filter(Path.exists, file.parents))
    return sys.platform == "linux" and bool(os.statvfs(folder).f_flag & os.ST_NOATIME)
