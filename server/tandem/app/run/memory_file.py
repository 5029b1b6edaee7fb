"""A project's notes: a Markdown file that the user can read and edit too."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from tandem.core.events import Emit, Notice
from tandem.errors import Refused
from tandem.key_redaction import key_values
from tandem.workspace.disk.files import FileState, read_state
from tandem.workspace.disk.replace import recover, replace_file
from tandem.workspace.text.file_text import FileText
from tandem_tools.contract import ToolError
from tandem_tools.memory import MEMORY_CHARACTERS


def read_memory(file: Path, notices: list[Notice]) -> str:
    """If the notes have to be cut, that is added to `notices`."""
    try:
        notes = _text(file).plain
    except OSError as error:
        raise Refused(f"{file}: {error.strerror}") from error
    if len(notes.rstrip()) > MEMORY_CHARACTERS:
        limit = f"{MEMORY_CHARACTERS:,} characters"
        notices.append(Notice(f"The model gets only the first {limit} of {file}."))
    return notes[:MEMORY_CHARACTERS]


class MemoryFile:
    def __init__(self, file: Path, emit: Emit) -> None:
        self._file, self._emit = file, emit

    async def revise(self, revision: Callable[[str], str], summary: str) -> str:
        try:
            notes, repairs = await asyncio.to_thread(self._revise, revision)
        except OSError as error:
            raise ToolError(f"{self._file}: {error.strerror or error}.") from error
        for notice in repairs:
            self._emit(Notice(notice))
        self._emit(Notice(f"Memory, {summary} ({self._file})", "info"))
        return notes

    def _revise(self, revision: Callable[[str], str]) -> tuple[str, list[str]]:
        """Returns the notes, and what had to be repaired first."""
        self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self._file.with_suffix(".lock"), timeout=10, mode=0o600):
            file, records = self._file.resolve(), self._file.with_suffix(".writes")
            repairs = recover(records)
            old = read_state(file)
            text = FileText.decode(old.data if old else b"")
            notes = revision(text.plain)
            if any(key in notes and key not in text.plain for key in key_values(os.environ)):
                raise ToolError("Memory does not keep keys.")
            text = text.rewritten(notes)
            replace_file(file, old, FileState(text.encode(), old.mode if old else 0o600), records)
        return text.plain, repairs


def _text(file: Path) -> FileText:
    state = read_state(file.resolve())
    return FileText.decode(state.data if state else b"")
