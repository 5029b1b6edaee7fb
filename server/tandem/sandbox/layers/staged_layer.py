"""The layer of unsaved buffers and staged edits."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from tandem.workspace.disk.files import FileState
from tandem.workspace.disk.names import is_misspelled

from ..shared.mtimes import Mtimes
from . import overlayfs
from .ignored_layer import IgnoredLayer

Files = Mapping[Path, FileState | None]


class StagedLayer:
    """Serves one command at a time, and between commands rewrites only what has changed."""

    def __init__(
        self, folder: Path, root: Path, ignored_layer: IgnoredLayer, mtimes: Mtimes
    ) -> None:
        self.folder = folder
        self._root = root
        self._ignored_layer = ignored_layer
        self._mtimes = mtimes
        self._entries: Files | None = None

    def show(self, files: Files, trash: Path) -> None:
        """Old versions are moved to `trash`, since deleting a file can take milliseconds."""
        entries = self._outermost(files) if None in files.values() else files
        previous, self._entries = self._entries, None  # stays unknown if a write fails
        if previous is None or previous.keys() - entries.keys():
            _discard(self.folder, trash)
            self.folder.mkdir()
            previous = {}
        changed = [
            path for path in entries if path not in previous or previous[path] != entries[path]
        ]
        try:
            # Deletions go last: on a disk that ignores case, a new spelling takes their place.
            for path in sorted(changed, key=lambda path: entries[path] is None):
                target = self.folder / path.relative_to(self._root)
                is_respelled = entries[path] is None and is_misspelled(target)
                if not (is_respelled or self._is_covered(path, entries)):
                    _discard(target, trash)
                    self._write(path, entries[path])
        except OSError:
            _discard(self.folder, trash)  # it may be what filled the disk
            raise
        self._entries = entries

    def covers(self, path: Path) -> bool:
        """Whether this layer hides the disk's file or folder."""
        entries = self._entries or {}
        return path in entries or self._is_covered(path, entries)

    def data_of(self, path: Path) -> bytes | None:
        state = (self._entries or {}).get(path)
        return state.data if state else None

    def _write(self, path: Path, state: FileState | None) -> None:
        name = path.relative_to(self._root)
        target = self.folder / name
        overlayfs.make_folder(self.folder, name.parent, self._root)
        if state is None:
            overlayfs.make_whiteout(target)
        elif state.link:
            target.symlink_to(os.fsdecode(state.data))
        else:
            target.write_bytes(state.data)
            target.chmod(state.mode)
            time_ns = self._mtimes.of(path, state)
            os.utime(target, ns=(time_ns, time_ns))

    def _is_covered(self, path: Path, entries: Files) -> bool:
        return any(parent in entries for parent in path.parents)

    def _outermost(self, files: Files) -> Files:
        """Turn deleted files into deleted folders, and drop those that became folders."""
        live = {parent for path, state in files.items() if state for parent in path.parents}
        entries = {
            path: state
            for path, state in files.items()
            if state
            or not (path in live or self._ignored_layer.shows_folder(path.relative_to(self._root)))
        }
        parents = {parent for path, state in files.items() if not state for parent in path.parents}
        parents -= {*live, *entries, self._root, *self._root.parents}
        for folder in sorted(parents, reverse=True):
            if self._is_emptied(folder, entries):
                entries[folder] = None
        return {
            path: state for path, state in entries.items() if not self._is_covered(path, entries)
        }

    def _is_emptied(self, folder: Path, entries: Files) -> bool:
        name = folder.relative_to(self._root)
        return not self._ignored_layer.shows_anything_in(name) and all(
            entries.get(folder / child, True) is None or self._is_hidden(name / child)
            for child in overlayfs.names_in(folder)
        )

    def _is_hidden(self, name: Path) -> bool:
        if self._ignored_layer.hides(name):
            return True
        inside = overlayfs.names_in(self._root / name) if self._ignored_layer.has(name) else []
        return bool(inside) and all(self._is_hidden(name / child) for child in inside)


def _discard(path: Path, trash: Path) -> None:
    with suppress(FileNotFoundError):
        path.rename(trash / os.urandom(8).hex())
