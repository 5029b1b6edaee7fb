"""The layer of unsaved buffers and staged edits."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from tandem.workspace.disk.files import SECOND, FileState, is_settled, stamp_of
from tandem.workspace.disk.names import is_misspelled
from tandem.workspace.file_layers import FileLayers, read_layers
from tandem.workspace.view import ProjectView

from .. import fs
from .ignored import IgnoredLayer

Files = Mapping[Path, FileState | None]


class Mtimes:
    """Modification times for the versions of a file that commands see, stored for the chat.

    Python trusts a `.pyc` whose source has the same size and second, and make trusts an output that
    is newer than its source. So each version gets a later second than the last, and then keeps it.
    """

    def __init__(self, scratch: Path) -> None:
        self._file = scratch / "stamps-1.json"
        self._versions: dict[Path, tuple[str, int]] = {}
        with suppress(OSError, ValueError):
            for name, digest, mtime in json.loads(self._file.read_bytes()):
                self._versions[Path(name)] = (digest, mtime)

    def of(self, path: Path, state: FileState) -> int:
        digest, mtime = self._versions.get(path, ("", 0))
        if digest != _digest(state):
            on_disk = fs.status(path)
            mtime = later_than(mtime, on_disk.st_mtime_ns if on_disk else 0)
            self.note(path, state, mtime)
        return mtime

    def note(self, path: Path, state: FileState, mtime: int) -> None:
        self._versions[path] = (_digest(state), mtime)

    def outdated_on_disk(self, but: set[Path]) -> list[Path]:
        """Files whose time on disk is no later than that of a version that commands have seen."""
        outdated: list[Path] = []
        for path in self._versions.keys() - but:
            on_disk = fs.status(path)
            if on_disk and on_disk.st_mtime_ns // SECOND <= self._versions[path][1] // SECOND:
                outdated.append(path)
            else:
                del self._versions[path]
        return outdated

    def save(self) -> None:
        self.copy_to(self._file.parent)

    def copy_to(self, scratch: Path) -> None:
        rows = [[str(path), *version] for path, version in self._versions.items()]
        (scratch / self._file.name).write_text(json.dumps(rows))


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
        fs.make_folder(self.folder, name.parent, self._root)
        if state is None:
            fs.make_whiteout(target)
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
            for child in fs.names_in(folder)
        )

    def _is_hidden(self, name: Path) -> bool:
        if self._ignored_layer.hides(name):
            return True
        inside = fs.names_in(self._root / name) if self._ignored_layer.has(name) else []
        return bool(inside) and all(self._is_hidden(name / child) for child in inside)


def _discard(path: Path, trash: Path) -> None:
    with suppress(FileNotFoundError):
        path.rename(trash / os.urandom(8).hex())


class Snapshot:
    """The files in which the view differs from the disk. Only changed files are read again.

    `ProjectView.overlay` for files in the project, without reading them all for each command.
    """

    def __init__(self, view: ProjectView) -> None:
        self._view = view
        self._known: dict[Path, tuple[object, FileLayers | None]] = {}
        """What each file was worked out from, and the result if it differs from the disk."""

    def reader(self) -> Callable[[], Files]:
        """Capture the buffers and the stage now. The returned function reads the disk."""
        view = self._view
        layered = (*view.stage, *view.buffers, *view.reloads.on_disk.values())
        inputs = {
            path: (view.buffers.get(path), view.stage.get(path), view.reloads.of(path))
            for path in (each.path for each in layered)
        }

        def read() -> Files:
            began = time.time_ns()
            known: dict[Path, tuple[object, FileLayers | None]] = {}
            for path, layers in inputs.items():
                found = fs.status(path)
                source = (found and stamp_of(found), layers)
                if (before := self._known.get(path)) and before[0] == source:
                    known[path] = before
                else:
                    is_fresh = found and not is_settled(found, began)
                    read_file = partial(read_layers, path, *layers, view.folders.project_of(path))
                    now = _difference(read_file) if view.folders.holds(path) else None
                    known[path] = (None if is_fresh else source, now)
            self._known = known
            return {path: now.state for path, (_, now) in known.items() if now}

        return read


def _difference(read_file: Callable[[], FileLayers]) -> FileLayers | None:
    try:
        now = read_file()
    except OSError:
        return None
    return now if _differs(now) else None


def _differs(now: FileLayers) -> bool:
    if now.state == now.disk:
        # The disk may agree only while the stage is written out for another command.
        return bool(now.entry and now.state)
    return now.differs_from_disk()


def later_than(*times: int) -> int:
    """Now, or as soon after as it takes to be in a later second than all of `times`."""
    return max([time.time_ns(), *((mtime // SECOND + 1) * SECOND for mtime in times)])


def _digest(state: FileState) -> str:
    return hashlib.blake2b(state.data, digest_size=16).hexdigest()
