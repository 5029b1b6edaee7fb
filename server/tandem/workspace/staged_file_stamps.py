"""Tells, without reading them, whether the user has changed any of the files that are staged."""

import os
import time
from collections.abc import Sequence
from math import ceil
from pathlib import Path

from .disk.links import diverted
from .editor.buffers import Buffers

SAMPLE = 25

_SETTLED_NS = 2_000_000_000
"""File times can be this coarse, so a younger file may change again without its time showing it."""


class StagedFiles:
    """Remembers how `paths` are now. Its methods block."""

    def __init__(self, paths: Sequence[Path], buffers: Buffers) -> None:
        self._paths, self._buffers = frozenset(paths), buffers
        self._open = self._open_now()
        self._all = _OnDisk(paths)
        stride = ceil(len(paths) / SAMPLE)
        self._sample = _OnDisk(paths[::stride]) if stride > 1 else self._all

    def have_changed(self, *, sampled: bool = False) -> bool:
        """With `sampled`, all open files count, but only `SAMPLE` of those on the disk."""
        on_disk = self._sample if sampled else self._all
        return self._open_now() != self._open or on_disk.has_changed()

    def _open_now(self) -> object:
        return [(each, each.saved) for each in self._buffers if each.path in self._paths]


class _OnDisk:
    def __init__(self, paths: Sequence[Path]) -> None:
        self._names = [str(path) for path in paths]
        self._one_of_each_folder = list({path.parent: path for path in paths}.values())
        self._first = self._stamp()

    def has_changed(self) -> bool:
        return self._stamp() != self._first

    def _stamp(self) -> object:
        settled = time.time_ns() - _SETTLED_NS
        return (
            [diverted(path) for path in self._one_of_each_folder],
            [_status(name, settled) for name in self._names],
        )


def _status(name: str, settled: int) -> object:
    try:
        found = os.lstat(name)
    except OSError as error:
        return error.errno
    if max(found.st_mtime_ns, found.st_ctime_ns) > settled:
        return object()
    return found.st_ino, found.st_size, found.st_mode, found.st_mtime_ns, found.st_ctime_ns
