"""One file through the three layers: the disk, its buffer, and its entry in the stage."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Literal

from tandem.frozen import Frozen

from .disk.files import FileState, check_size, read_state
from .disk.links import diverted
from .disk.names import is_misspelled
from .editor.buffer_bytes import is_saved, state_of
from .editor.buffers import Buffer
from .editor.reload_tracker import WrittenOut, reload_key
from .merge.three_way import merge
from .stage import Change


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
    base: FileState | None
    """What a new entry builds on: the same, unless that is on the disk only provisionally."""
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
        return FileLayers(path, disk, opened, buffer, None, user, user, user, conflict=False)
    merged = merge(entry.base, entry.new, user, path)
    return FileLayers(path, disk, opened, buffer, entry, user, user, merged.state, merged.conflict)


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
