"""The ignored files that sandboxed commands wrote. They are on neither the disk nor the stage."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path


class CommandFiles:
    """`layer` holds them under their names in the project. Its methods block."""

    def __init__(self, root: Path, layer: Path, is_outdated: Callable[[Path], bool]) -> None:
        """`is_outdated` tells whether the disk has a newer version of the file with that name."""
        self._is_outdated = is_outdated
        self._root, self._layer = root, Path(os.path.realpath(layer))

    def file(self, path: Path) -> Path | None:
        """Where the commands' version of a file is, unless the disk has a newer one."""
        found = self._find(path)
        if found is None or not stat.S_ISREG(found[1].st_mode):
            return None
        return None if self._is_outdated(path.relative_to(self._root)) else found[0]

    def has_folder(self, path: Path) -> bool:
        found = self._find(path)
        return found is not None and stat.S_ISDIR(found[1].st_mode)

    def files_in(self, folder: Path) -> Iterator[Path]:
        if self.has_folder(folder):
            for inner, _, names in os.walk(self._layer / folder.relative_to(self._root)):
                place = self._root / Path(inner).relative_to(self._layer)
                yield from (place / name for name in names if os.path.isfile(f"{inner}/{name}"))

    def _find(self, path: Path) -> tuple[Path, os.stat_result] | None:
        if not path.is_relative_to(self._root):
            return None
        place = self._layer / path.relative_to(self._root)
        with suppress(OSError):
            status = os.lstat(place)
            # A command can make links, and one could lead to any file on the machine.
            if Path(os.path.realpath(place)) == place:
                return place, status
        return None
