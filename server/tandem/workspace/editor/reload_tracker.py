"""Tracks text written to disk for a command, so that it is not taken for the user's."""

from pathlib import Path

from tandem.frozen import Frozen

from ..disk.files import FileState
from ..stage import Change
from ..text.file_text import FileText
from ..text.lines import with_lf
from .buffers import Buffers


def reload_key(text: str) -> int:
    """A key for a text that stays the same when an editor loads it."""
    return hash(with_lf(text).removeprefix("\ufeff").removesuffix("\n"))


class WrittenOut(Frozen):
    """What is known of one file."""

    reloads: frozenset[int] = frozenset()
    """A buffer whose `reload_key` is among these was reloaded from such a write, not typed."""
    change: Change | None = None
    """While the write lasts: from what the user had, to what the disk holds."""


class ReloadTracker:
    def __init__(self, buffers: Buffers) -> None:
        self._buffers = buffers
        self._written: dict[Path, frozenset[int]] = {}
        self.on_disk: dict[Path, Change] = {}

    def of(self, path: Path) -> WrittenOut:
        return WrittenOut(self._written.get(path, frozenset()), self.on_disk.get(path))

    def expect(self, path: Path, state: FileState | None) -> None:
        """Note that `state` is about to be written to the disk temporarily."""
        if state and not state.link:
            buffer, written = (
                self._buffers.get(path),
                reload_key(FileText.decode(state.data, path).plain),
            )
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
