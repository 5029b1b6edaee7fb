"""Tracks text written to disk for a command, so that a reload of it is not taken for typing."""

from pathlib import Path

from ..disk.files import FileState
from ..text.file_text import FileText
from ..text.lines import with_lf
from .buffers import Buffers


def reload_key(text: str) -> int:
    """A key for a text that stays the same when an editor loads it."""
    return hash(with_lf(text).removeprefix("\ufeff").removesuffix("\n"))


class ReloadTracker:
    def __init__(self, buffers: Buffers) -> None:
        self._buffers = buffers
        self._written: dict[Path, frozenset[int]] = {}

    def of(self, path: Path) -> frozenset[int]:
        return self._written.get(path, frozenset())

    def expect(self, path: Path, state: FileState | None) -> None:
        """Note that `state` is about to be written to the disk temporarily."""
        if state and not state.link:
            buffer, written = (
                self._buffers.get(path),
                reload_key(FileText.decode(state.data, path).plain),
            )
            if buffer is None or reload_key(buffer.text) != written:
                self._written[path] = self.of(path) | {written}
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
