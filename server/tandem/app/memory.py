"""A project's notes: a Markdown file that the user can read and edit too."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from tandem.core.events import Emit, Notice
from tandem.sandbox.environment import key_values
from tandem.workspace.files import FileState, read_state, write_state
from tandem.workspace.text import Text
from tandem_tools.contract import ToolError
from tandem_tools.memory import MEMORY_CHARACTERS

from .errors import Refused


def read_memory(file: Path) -> str:
    try:
        return _text(file).plain[:MEMORY_CHARACTERS]
    except OSError as error:
        raise Refused(f"{file}: {error.strerror}") from error


class MemoryFile:
    def __init__(self, file: Path, emit: Emit) -> None:
        self._file, self._emit = file, emit

    async def revise(self, revision: Callable[[str], str], summary: str) -> str:
        notes = await asyncio.to_thread(self._revise, revision)
        self._emit(Notice(f"Memory, {summary} ({self._file})", "info"))
        return notes

    def _revise(self, revision: Callable[[str], str]) -> str:
        self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self._file.with_suffix(".lock"), timeout=10, mode=0o600):
            text = _text(self._file)
            notes = revision(text.plain)
            if any(key in notes and key not in text.plain for key in key_values(os.environ)):
                raise ToolError("Memory does not keep keys.")
            text = text.rewritten(notes)
            write_state(self._file.resolve(), FileState(text.encode(), 0o600))
        return text.plain


def _text(file: Path) -> Text:
    state = read_state(file.resolve())
    return Text.decode(state.data if state else b"")
