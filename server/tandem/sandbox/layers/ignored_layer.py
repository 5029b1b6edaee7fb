"""The layer of ignored files that commands made or removed. It lasts for the chat."""

import hashlib
import os
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tandem.workspace.disk.files import FileState, read_state, write_state
from tandem.workspace.merge.three_way import merge
from tandem.workspace.stage import Change

from . import overlayfs
from .tool_leftovers import TOOL_FOLDERS, is_in_cache

_LARGEST_BASE = 1_000_000


class IgnoredLayer:
    """Names are relative to the project. Chats share its files, so none is written in place."""

    def __init__(self, scratch: Path, root: Path) -> None:
        self.folder = scratch / "kept"
        self._root = root
        self._made = scratch / "kept-folders"
        """Has a marker for each folder that a command made, and not only to hold other entries."""
        self._bases = scratch / "kept-bases"
        """Has a file for each entry that covers something on the disk.

        Its time is when a command last saw the disk's version. It holds that text, or else nothing.
        """
        if self.folder.is_dir() and not self._bases.is_dir():
            self._add_bases_to_old_layer()

    def has(self, name: Path) -> bool:
        return overlayfs.find(self.folder, name) is not None

    def take(self, name: Path, source: Path, started: int) -> None:
        """`started` is when the command that wrote it did."""
        self._make_room(name, started)
        source.rename(self.folder / name)
        if overlayfs.is_folder(overlayfs.status(self.folder / name)):
            overlayfs.make_transparent(self.folder / name)
            self.add_folder(name)

    def add_folder(self, name: Path) -> None:
        self._make_folder(name)
        self._made.mkdir(exist_ok=True)
        self._marker(name).touch()

    def was_made(self, name: Path) -> bool:
        return self._marker(name).exists()

    def hide(self, name: Path, started: int) -> None:
        self._make_room(name, started)
        overlayfs.make_whiteout(self.folder / name)

    def forget(self, name: Path) -> None:
        if self.has(name):
            overlayfs.remove(self.folder / name)

    def shows_anything_in(self, name: Path) -> bool:
        found = overlayfs.find(self.folder, name)
        if not overlayfs.is_folder(found):
            return found is not None and not overlayfs.is_whiteout(found)
        inside = overlayfs.names_in(self.folder / name)
        return self.was_made(name) or any(self.shows_anything_in(name / child) for child in inside)

    def shows_folder(self, name: Path) -> bool:
        return overlayfs.is_folder(overlayfs.find(self.folder, name)) and self.shows_anything_in(
            name
        )

    def hides(self, name: Path) -> bool:
        return overlayfs.is_whiteout(overlayfs.find(self.folder, name))

    def loose_cache_files(self) -> Iterator[Path]:
        """Those in a `.cache`. No review names them, and no one tool checks that they are right."""
        for folder, folders, files in os.walk(self.folder):
            folders[:] = set(folders) - TOOL_FOLDERS - {"node_modules"}
            if ".cache" in (name := Path(folder).relative_to(self.folder)).parts:
                yield from map(name.joinpath, files)

    def seen_at(self, name: Path) -> int:
        """When a command last saw what an entry covers; 0 if it covered nothing."""
        base = overlayfs.status(self._base(name))
        return base.st_mtime_ns if base else 0

    def is_outdated(self, name: Path) -> bool:
        """Whether the disk has a version that the entry was not made from."""
        real = overlayfs.status(self._root / name)
        return real is not None and real.st_ctime_ns > self.seen_at(name)

    def merged(self, name: Path) -> Change | None:
        """What an outdated entry still adds to the disk's text. In a conflict, the disk wins."""
        path = self._root / name
        with suppress(OSError):
            base = self._base(name).read_bytes()
            if base and (real := read_state(path)) and (own := read_state(self.folder / name)):
                both = merge(replace(real, data=base), own, real, path)
                if not both.conflict and both.state != real:
                    return Change(path, real, both.state)
        return None

    def drop_outdated(self, name: Path = Path()) -> None:
        """Merge or remove the entries at or under `name` whose real file has changed."""
        entry, real = overlayfs.find(self.folder, name), overlayfs.status(self._root / name)
        if entry and real and overlayfs.is_folder(entry) and overlayfs.is_folder(real):
            (self.folder / name).chmod(stat.S_IMODE(entry.st_mode) | stat.S_IRWXU)
            overlayfs.make_transparent(self.folder / name)
            for child in overlayfs.names_in(self.folder / name):
                self.drop_outdated(name / child)
        elif real and overlayfs.is_folder(entry):
            self.forget(name)  # the deletion of the real file may have been discarded
        elif entry and real and self.is_outdated(name):
            self._catch_up(name)
        elif not real and overlayfs.is_whiteout(entry):
            self.forget(name)

    def disk_changed(self, name: Path) -> None:
        if hidden := [parent for parent in name.parents[:-1] if self.hides(parent)]:
            if overlayfs.status(self._root / name):
                self.forget(hidden[0])
        else:
            self.drop_outdated(name)

    def copy_to(self, scratch: Path) -> None:
        """Replace another chat's layer with this one."""
        scratch.mkdir(parents=True, exist_ok=True, mode=0o700)
        for folder in (self._bases, self._made, self.folder):
            overlayfs.share_layer(folder, scratch / folder.name)

    def _catch_up(self, name: Path) -> None:
        now = time.time_ns()
        if change := self.merged(name):
            write_state(self.folder / name, change.new)
            self._set_base(name, now, change.base)
        else:
            self.forget(name)

    def _marker(self, name: Path) -> Path:
        return self._made / _digest(name)

    def _base(self, name: Path) -> Path:
        return self._bases / _digest(name)

    def _set_base(self, name: Path, seen_at: int, seen: FileState | None = None) -> None:
        self._base(name).unlink(missing_ok=True)
        self._base(name).write_bytes(seen.data if seen and not seen.link else b"")
        os.utime(self._base(name), ns=(seen_at, seen_at))

    def _add_bases_to_old_layer(self) -> None:
        """Without bases, an entry's own change time served. A new hard link changes that."""
        waiting = [Path()]
        with suppress(OSError):
            self._bases.mkdir()
            while waiting:
                name = waiting.pop()
                if not overlayfs.status(self._root / name):
                    continue
                if overlayfs.is_folder(entry := os.lstat(self.folder / name)):
                    waiting += map(name.joinpath, overlayfs.names_in(self.folder / name))
                else:
                    self._set_base(name, entry.st_ctime_ns)

    def _make_room(self, name: Path, started: int) -> None:
        self._bases.mkdir(exist_ok=True)
        self._make_folder(name.parent)
        entry = overlayfs.status(self.folder / name)
        if not entry or overlayfs.is_folder(entry):  # otherwise the command saw the entry
            self._note_what_is_covered(name, started)
        overlayfs.remove(self.folder / name)

    def _note_what_is_covered(self, name: Path, started: int) -> None:
        if not (real := overlayfs.find(self._root, name)):
            self._base(name).unlink(missing_ok=True)
            return
        seen = None
        if real.st_ctime_ns <= started and real.st_size <= _LARGEST_BASE:
            with suppress(OSError):
                if not is_in_cache(name, (self.folder, self._root)):
                    seen = read_state(self._root / name)
        self._set_base(name, started, seen)

    def _make_folder(self, name: Path) -> None:
        for step in (*reversed(name.parents[:-1]), name):
            found = overlayfs.status(self.folder / step)
            if not overlayfs.is_folder(found):
                overlayfs.make_folder(self.folder, step, self._root)
                self._marker(step).unlink(missing_ok=True)
                # What was there covered the real folder, whose files must stay covered.
                if found and overlayfs.is_folder(overlayfs.find(self._root, step)):
                    for child in overlayfs.names_in(self._root / step):
                        overlayfs.make_whiteout(self.folder / step / child)
                        self._set_base(step / child, self.seen_at(step))


def _digest(name: Path) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()
