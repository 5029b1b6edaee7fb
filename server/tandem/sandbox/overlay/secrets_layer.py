"""The layer that puts a placeholder over each file that the model may not read."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path

from . import overlayfs

# A comment, and readable, since programs that load `.env` crash on a file that they cannot open.
PLACEHOLDER = (
    b"# Tandem keeps this file from the model, so commands in the sandbox cannot read it.\n"
)

_ALWAYS_CHECKED = 64


class SecretsLayer:
    """Looks at every file once, and from then on only where something may have changed."""

    def __init__(self, folder: Path, root: Path, may_read: Callable[[Path], bool]) -> None:
        self.folder = folder
        self.paths: frozenset[Path] = frozenset()
        self._root = root
        self._may_read = may_read
        self._listed: dict[Path, int] = {}
        """Each folder's change time when it was listed, those nearest the root first."""
        self._masked: dict[Path, set[str]] = {}

    def refresh(self, changed: Iterable[Path] = (), *, everywhere: bool = False) -> None:
        """Rescan the folders near the root, those that hold secrets, and around `changed`."""
        known = self._listed if everywhere else islice(self._listed, _ALWAYS_CHECKED)
        around = map(self._nearest_listed, changed)
        waiting = deque(dict.fromkeys([self._root, *known, *self._masked, *around]))
        before = dict(self._masked)
        while waiting:
            waiting += self._list(waiting.popleft())
        if self._masked != before:
            self._cover(frozenset(f / name for f, names in self._masked.items() for name in names))

    def _nearest_listed(self, path: Path) -> Path:
        return next((parent for parent in path.parents if parent in self._listed), self._root)

    def _list(self, folder: Path) -> list[Path]:
        """Find the secrets in a folder if it has changed, and return the subfolders to scan."""
        found = overlayfs.status(folder)
        if found and self._listed.get(folder) == found.st_ctime_ns:
            return []
        self._masked.pop(folder, None)
        if not found or not overlayfs.is_folder(found):
            self._listed.pop(folder, None)
            return []
        try:
            with os.scandir(folder) as listing:
                entries = [entry for entry in listing if entry.name != ".git"]
        except OSError:
            return []
        files = (entry.name for entry in entries if not entry.is_dir(follow_symlinks=False))
        if secret := {name for name in files if not self._may_read(folder / name)}:
            self._masked[folder] = secret
        self._listed[folder] = found.st_ctime_ns
        return [folder / entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]

    def _cover(self, paths: frozenset[Path]) -> None:
        for path in self.paths - paths:
            name = path.relative_to(self._root)
            (self.folder / name).unlink()
            for parent in name.parents[:-1]:
                if not overlayfs.names_in(self.folder / parent):
                    (self.folder / parent).rmdir()
        for path in paths - self.paths:
            name = path.relative_to(self._root)
            overlayfs.make_folder(self.folder, name.parent, self._root)
            (self.folder / name).write_bytes(PLACEHOLDER)
        self.paths = paths
