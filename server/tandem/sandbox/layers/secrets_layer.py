"""Finds the files that the model may not read, and puts a placeholder over each."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from tandem.workspace.disk.files import read_state

from ..backend import Access
from ..shared.mtimes import is_settled
from ..shared.redacted_configs import settings_for_commands
from . import overlayfs

# A comment, and readable, since programs that load `.env` crash on a file that they cannot open.
PLACEHOLDER = (
    b"# Tandem keeps this file from the model, so commands in the sandbox cannot read it.\n"
)

Masks = Mapping[Path, bytes]
"""What commands see in place of each file."""


class SecretFinder:
    """Looks at every file once, and from then on in the folders whose change time has moved.

    It trusts no watcher. Folders are strings here, since `Path` would triple the cost.
    """

    def __init__(self, root: Path, access: Access) -> None:
        self.access = access
        self._root = str(root)
        self._listed: dict[str, int | None] = {}
        """Each folder's change time when it was listed; None if it must be listed again."""
        self._secrets: dict[str, list[Path]] = {}
        self.repositories: set[Path] = set()
        """The folders that have had a `.git`, whose history may hold secrets."""

    def masks(self) -> Masks:
        self._listed.setdefault(self._root, None)
        waiting = self._changed_folders()
        while waiting:
            waiting += self._list(waiting.pop())
        found = (path for paths in self._secrets.values() for path in paths)
        return {path: mask for path in found if (mask := self._mask_on_disk(path))}

    def mask_of(self, path: Path, data: bytes) -> bytes | None:
        """What commands see of a file that the model may not read; None if they see all of it."""
        if not self.access.may_read_settings(path):
            return PLACEHOLDER
        shown = settings_for_commands(path.name, data, PLACEHOLDER)
        return None if shown == data else shown

    def _mask_on_disk(self, path: Path) -> bytes | None:
        with suppress(OSError):
            if self.access.may_read_settings(path):
                state = read_state(path)
                if not (state and state.link):
                    return state and self.mask_of(path, state.data)
        return PLACEHOLDER

    def _changed_folders(self) -> list[str]:
        changed: list[str] = []
        for folder, listed in self._listed.items():
            try:
                if os.lstat(folder).st_ctime_ns != listed:
                    changed.append(folder)
            except OSError:
                changed.append(folder)
        return changed

    def _list(self, folder: str) -> list[str]:
        """Find the secrets in a folder, and return its subfolders that are new."""
        now, found = time.time_ns(), overlayfs.status(folder)
        self._secrets.pop(folder, None)
        if not found or not overlayfs.is_folder(found):
            self._listed.pop(folder, None)
            return []
        self._listed[folder] = None
        try:
            with os.scandir(folder) as listing:
                every = list(listing)
        except OSError:
            return []
        parent, entries = Path(folder), [entry for entry in every if entry.name != ".git"]
        if len(entries) < len(every):
            self.repositories = self.repositories | {parent}
        files = (parent / each.name for each in entries if not each.is_dir(follow_symlinks=False))
        if secrets := [path for path in files if not self.access.may_read(path)]:
            self._secrets[folder] = secrets
        if is_settled(found, now):
            self._listed[folder] = found.st_ctime_ns
        inside = (entry.path for entry in entries if entry.is_dir(follow_symlinks=False))
        return [path for path in inside if path not in self._listed]


class SecretsLayer:
    def __init__(self, folder: Path, root: Path) -> None:
        self.folder = folder
        self.masks: Masks = {}
        self.paths: frozenset[Path] = frozenset()
        self._root = root

    def cover(self, masks: Masks) -> None:
        if masks == self.masks:
            return
        for path in self.masks.keys() - masks.keys():
            name = path.relative_to(self._root)
            (self.folder / name).unlink(missing_ok=True)
            with suppress(OSError):  # at the first folder that holds more
                for parent in name.parents[:-1]:
                    (self.folder / parent).rmdir()
        for path, mask in masks.items():
            if mask != self.masks.get(path):
                name = path.relative_to(self._root)
                overlayfs.make_folder(self.folder, name.parent, self._root)
                (self.folder / name).write_bytes(mask)
        self.masks, self.paths = masks, frozenset(masks)
