"""Tells, without reading them, whether the user has changed any of the files that are staged."""

import os
import time
from collections.abc import Collection
from pathlib import Path

from .disk.links import diverted
from .editor.buffers import Buffers

_SETTLED_NS = 2_000_000_000
"""File times can be this coarse, so a younger file may change again without its time showing it."""


class StagedFiles:
    def __init__(self, paths: Collection[Path]) -> None:
        self._paths = frozenset(paths)
        self._names = [str(path) for path in paths]
        self._one_of_each_folder = list({path.parent: path for path in paths}.values())

    def stamp(self, buffers: Buffers) -> object:
        """Equal to an earlier stamp only if nothing has changed since. Blocks."""
        settled = time.time_ns() - _SETTLED_NS
        return (
            [(each, each.saved) for each in buffers if each.path in self._paths],
            [diverted(path) for path in self._one_of_each_folder],
            [_on_disk(name, settled) for name in self._names],
        )


def _on_disk(name: str, settled: int) -> object:
    try:
        found = os.lstat(name)
    except OSError as error:
        return error.errno
    if max(found.st_mtime_ns, found.st_ctime_ns) > settled:
        return object()
    return found.st_ino, found.st_size, found.st_mode, found.st_mtime_ns, found.st_ctime_ns
