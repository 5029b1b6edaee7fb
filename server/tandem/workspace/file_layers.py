"""One file through the three layers: the disk, its buffer, and its entry in the stage."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from tandem.frozen import Frozen

from .buffer_bytes import is_saved, state_of
from .buffers import Buffer, Buffers
from .disk.files import FileState, check_size, read_state
from .disk.names import diverted, is_misspelled
from .merge.three_way import merge
from .stage import Change
from .text.file_text import FileText
from .text.lines import with_lf


class FileLayers(Frozen):
    """A file at one moment."""

    path: Path
    disk: FileState | None
    opened: Buffer | None
    buffer: Buffer | None
    """The same as `opened`, unless that merely lags behind the disk."""
    entry: Change | None
    user: FileState | None
    """What the user has: the buffer, else the disk."""
    state: FileState | None
    """What tools see: the entry merged with what the user has."""
    conflict: bool

    def with_entry(self, entry: Change) -> "FileLayers":
        """The file as it would be if `entry` were staged instead. This blocks."""
        merged = merge(entry.base, entry.new, self.user, self.path)
        return replace(self, entry=entry, state=merged.state, conflict=merged.conflict)

    def differs_from_disk(self) -> bool:
        """A buffer that only shows the disk in another encoding is no difference."""
        if self.state == self.disk:
            return False
        saved = (
            self.state == self.user
            and self.buffer
            and is_saved(self.buffer.text, self.disk, self.path)
        )
        return not saved


class WrittenOut(Frozen):
    """What was put in one file on the disk for a command outside the sandbox."""

    reloads: frozenset[int] = frozenset()
    """A buffer whose `reload_key` is among these was reloaded from such a write, not typed."""
    change: Change | None = None
    """While the write lasts: from what the user had, to what the disk holds."""


def read_layers(
    path: Path,
    opened: Buffer | None,
    entry: Change | None,
    written: WrittenOut,
    root: Path | None = None,
) -> FileLayers:
    """Blocks, so it belongs in a thread. Raises `OSError` if the file cannot be read."""
    buffer = opened
    # What lies behind a link is another file, which nobody has judged. So is one of another name.
    if diverted(path) or is_misspelled(path, root):
        disk = buffer = None
    else:
        disk = read_state(path)
    reloads = written.reloads
    if buffer and (_lags(buffer, disk) or (reloads and reload_key(buffer.text) in reloads)):
        buffer = None
    if buffer:
        check_size(len(buffer.text), path)
    saved = written.change.base if written.change else disk
    user = state_of(buffer.text, saved, path) if buffer else saved
    if entry is None:
        return FileLayers(path, disk, opened, buffer, None, user, user, conflict=False)
    merged = merge(entry.base, entry.new, user, path)
    return FileLayers(path, disk, opened, buffer, entry, user, merged.state, merged.conflict)


def _lags(buffer: Buffer, disk: FileState | None) -> bool:
    """Whether the file has changed under a buffer that holds no unsaved typing."""
    if buffer.outdated or buffer.saved is None:
        return buffer.outdated
    changed = buffer.saved.state != disk and not is_saved(buffer.text, disk, buffer.path)
    return changed and is_saved(buffer.text, buffer.saved.state, buffer.path)


def kind_on_disk(path: Path) -> Literal["file", "folder"] | None:
    """A link is a file, wherever it leads."""
    if not os.path.lexists(path) or diverted(path):
        return None
    return "folder" if os.path.isdir(path) and not os.path.islink(path) else "file"


def reload_key(text: str) -> int:
    """A key for a text that stays the same when an editor loads it."""
    return hash(with_lf(text).removeprefix("\ufeff").removesuffix("\n"))


class ReloadTracker:
    """Tracks text written to disk for a command, so that it is not taken for the user's."""

    def __init__(self, buffers: Buffers) -> None:
        self._buffers = buffers
        self._written: dict[Path, frozenset[int]] = {}
        self.on_disk: dict[Path, Change] = {}

    def of(self, path: Path) -> WrittenOut:
        return WrittenOut(self._written.get(path, frozenset()), self.on_disk.get(path))

    def expect(self, path: Path, state: FileState | None) -> None:
        """Note that `state` is about to be written to the disk temporarily."""
        if state and not state.link:
            buffer = self._buffers.get(path)
            written = reload_key(FileText.decode(state.data, path).plain)
            if buffer is None or reload_key(buffer.text) != written:
                self._written[path] = self.of(path).reloads | {written}
            else:
                self._buffers.note_written_out(path, state)

    def forget(self, path: Path) -> None:
        """Stop tracking the file, since an apply is about to put the same text in its buffer."""
        self._written.pop(path, None)

    def outdate_buffers(self) -> None:
        """Later views know nothing of what was written out, so mark the buffers that hold it."""
        for path, written in self._written.items():
            if (buffer := self._buffers.get(path)) and reload_key(buffer.text) in written:
                self._buffers.outdate(buffer)


class CommandFiles:
    """The ignored files that sandboxed commands wrote, which are neither on disk nor staged.

    `layer` holds them under their names in the project. Its methods block.
    """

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
