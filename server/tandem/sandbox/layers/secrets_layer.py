"""The layer that puts a placeholder over each file that the model may not read."""

import os
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from tandem.workspace.disk.files import read_state

from ..backend import Access
from ..shared.redacted_configs import without_credential_lines
from . import overlayfs

# A comment, and readable, since programs that load `.env` crash on a file that they cannot open.
PLACEHOLDER = (
    b"# Tandem keeps this file from the model, so commands in the sandbox cannot read it.\n"
)

_ALWAYS_CHECKED = 64


class SecretsLayer:
    """Looks at every file once, and from then on only where something may have changed."""

    def __init__(self, folder: Path, root: Path, access: Access) -> None:
        self.folder = folder
        self.paths: frozenset[Path] = frozenset()
        self._root = root
        self._access = access
        self._settings: dict[Path, bytes | None] = {}
        """Files such as `.npmrc`, with what shows in their place if they hold a credential."""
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
        settings = {path: self._redacted(path) for path in self._settings}
        if self._masked != before or settings != self._settings:
            whole = {f / name: PLACEHOLDER for f, names in self._masked.items() for name in names}
            self._settings = settings
            self._cover(whole | {path: text for path, text in settings.items() if text})

    def mask_of(self, path: Path, data: bytes) -> bytes | None:
        """What commands see of a file that the model may not read; None if they see all of it."""
        if not self._access.may_read_settings(path):
            return PLACEHOLDER
        clean = without_credential_lines(data)
        return None if clean == data else PLACEHOLDER + clean

    def _redacted(self, path: Path) -> bytes | None:
        with suppress(OSError):
            state = read_state(path)
            if not (state and state.link):
                return state and self.mask_of(path, state.data)
        return PLACEHOLDER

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
        for path in (folder / name for name in files):
            if self._access.may_read(path):
                continue
            if self._access.may_read_settings(path):
                self._settings.setdefault(path, None)
            else:
                self._masked.setdefault(folder, set()).add(path.name)
        self._listed[folder] = found.st_ctime_ns
        return [folder / entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]

    def _cover(self, masks: dict[Path, bytes]) -> None:
        paths = frozenset(masks)
        for path in self.paths - paths:
            name = path.relative_to(self._root)
            (self.folder / name).unlink()
            for parent in name.parents[:-1]:
                if not overlayfs.names_in(self.folder / parent):
                    (self.folder / parent).rmdir()
        for path in (paths - self.paths) | (paths & self._settings.keys()):
            name = path.relative_to(self._root)
            overlayfs.make_folder(self.folder, name.parent, self._root)
            (self.folder / name).write_bytes(masks[path])
        self.paths = paths
