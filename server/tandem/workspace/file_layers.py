"""One file through the three layers: the disk, its buffer, and its entry in the stage."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, Protocol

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

    @staticmethod
    def unstaged(path: Path, disk: FileState | None) -> "FileLayers":
        return FileLayers(path, disk, None, None, None, disk, disk, conflict=False)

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


class TemporaryFiles(Protocol):
    """The folder that tools share with sandboxed commands. Nothing in it is staged."""

    path: Path

    def meant_by(self, name: str) -> Path | None:
        """The place in it that a command would call `name`."""
        ...

    def made(self) -> Path: ...

    def read(self, path: Path) -> FileState | None: ...

    def write(self, path: Path, state: FileState | None) -> None: ...


class CommandLayer(Protocol):
    """Holds the ignored files that commands wrote in `root`, under their names there."""

    root: Path
    folder: Path

    def is_outdated(self, name: Path) -> bool:
        """Whether the disk has a newer version of the file with that name."""
        ...


class CommandFiles:
    """The ignored files that sandboxed commands wrote, which are neither on disk nor staged.

    Its methods block.
    """

    def __init__(self, layers: Iterable[CommandLayer]) -> None:
        self._layers = [(layer, Path(os.path.realpath(layer.folder))) for layer in layers]

    def file(self, path: Path) -> Path | None:
        """Where the commands' version of a file is, unless the disk has a newer one."""
        for layer, place in self._find(path, stat.S_ISREG):
            return None if layer.is_outdated(path.relative_to(layer.root)) else place
        return None

    def has_folder(self, path: Path) -> bool:
        return any(self._find(path, stat.S_ISDIR))

    def files_in(self, folder: Path) -> Iterator[Path]:
        for _, place in self._find(folder, stat.S_ISDIR):
            for inner, _, names in os.walk(place):
                shown = folder / Path(inner).relative_to(place)
                yield from (shown / name for name in names if os.path.isfile(f"{inner}/{name}"))

    def _find(
        self, path: Path, is_kind: Callable[[int], bool]
    ) -> Iterator[tuple[CommandLayer, Path]]:
        for layer, real in self._layers:
            if path.is_relative_to(layer.root):
                place = real / path.relative_to(layer.root)
                with suppress(OSError):
                    # A command can make links, and one could lead to any file on the machine.
                    if is_kind(os.lstat(place).st_mode) and Path(os.path.realpath(place)) == place:
                        yield layer, place
