"""A project's notes: a Markdown file that the user can read and edit too."""

import asyncio
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from tandem.core.events import Emit, Notice
from tandem.errors import Refused
from tandem.journal.chat import Chat
from tandem.journal.notes import NoteChange
from tandem.journal.transcript import record_event
from tandem.key_redaction import key_values
from tandem.uninterrupted import uninterrupted
from tandem.workspace.disk.files import FileState, read_state
from tandem.workspace.disk.replace import recover, replace_file
from tandem.workspace.text.file_text import FileText
from tandem_tools.contract import ToolError
from tandem_tools.memory import MEMORY_CHARACTERS

T = TypeVar("T")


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


def withdrawn_file(file: Path) -> Path:
    """It has the ids of the model's changes that are not in the notes, but can be put back."""
    return file.with_suffix(".withdrawn")


class MemoryFile:
    def __init__(self, file: Path, emit: Emit) -> None:
        self._file, self._emit = file, emit
        self._withdrawn_file = withdrawn_file(file)

    def withdrawn(self) -> set[str]:
        state = read_state(self._withdrawn_file)
        return set(state.data.decode(errors="replace").split()) if state else set()

    async def withdraw(self, changes: Sequence[NoteChange]) -> list[NoteChange]:
        """Take `changes`, oldest first, out of the notes. Returns those that were still in."""
        return await self._in_thread(lambda: self._switch(changes, in_force=False))

    async def put_back(self, changes: Sequence[NoteChange]) -> list[NoteChange]:
        """Returns those that were withdrawn."""
        return await self._in_thread(lambda: self._switch(changes, in_force=True))

    def _switch(self, changes: Sequence[NoteChange], *, in_force: bool) -> list[NoteChange]:
        withdrawn = self.withdrawn()
        due = [each for each in changes if (each.id in withdrawn) == in_force]

        def revision(notes: str) -> str:
            for each in due if in_force else reversed(due):
                notes = each.made_in(notes) if in_force else each.undone_in(notes)
            return notes

        if due:
            self._rewrite(revision)
            self._set_withdrawn(withdrawn ^ {each.id for each in due})
        return due

    def _set_withdrawn(self, ids: set[str]) -> None:
        file, new = self._withdrawn_file, FileState("\n".join(sorted(ids)).encode(), 0o600)
        replace_file(file, read_state(file), new, self._file.with_suffix(".writes"))

    def _rewrite(self, revision: Callable[[str], str]) -> str:
        file = self._file.resolve()
        old = read_state(file)
        text = FileText.decode(old.data if old else b"")
        text = text.rewritten(revision(text.plain))
        new = FileState(text.encode(), old.mode if old else 0o600)
        replace_file(file, old, new, self._file.with_suffix(".writes"))
        return text.plain

    async def _in_thread(self, work: Callable[[], T]) -> T:
        """Under the lock that all chats share, and once a write that crashed is repaired."""
        repairs: list[str] = []

        def locked() -> T:
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(self._file.with_suffix(".lock"), timeout=10, mode=0o600):
                repairs.extend(recover(self._file.with_suffix(".writes")))
                return work()

        try:
            return await asyncio.to_thread(locked)
        except OSError as error:
            raise ToolError(f"{self._file}: {error.strerror or error}.") from error
        except UnicodeEncodeError as error:
            raise ToolError(f"{self._file}: its encoding cannot hold that note.") from error
        finally:
            for text in repairs:
                self._emit(Notice(text))


class RunNotes(MemoryFile):
    """What one run's Memory tool changes. Each change is recorded, so that it can be withdrawn.

    An attempt works on a draft, and its changes count as withdrawn until it has won.
    """

    def __init__(self, file: Path, emit: Emit, chat: Chat, *, is_attempt: bool) -> None:
        super().__init__(file, emit)
        self._chat, self._is_attempt = chat, is_attempt
        self._draft: str | None = None

    async def revise(self, revision: Callable[[str], str], summary: str) -> str:
        """Implements `tandem_tools.memory.Notes`."""
        changes: list[NoteChange] = []

        def checked(old: str) -> str:
            new = revision(old)
            if any(key in new and key not in old for key in key_values(os.environ)):
                raise ToolError("Memory does not keep keys.")
            if new != old:
                changes.append(NoteChange.between(old, new))
            return new

        def draft() -> str:
            self._draft = checked(_text(self._file).plain if self._draft is None else self._draft)
            self._set_withdrawn(self.withdrawn() | {each.id for each in changes})
            return self._draft

        async def save() -> str:
            notes = await self._in_thread(
                draft if self._is_attempt else lambda: self._rewrite(checked)
            )
            for change in changes:
                record_event(self._chat, change)
            return notes

        notes = await uninterrupted(save())
        self._emit(Notice(f"Memory, {summary} ({self._file})", "info"))
        return notes


def _text(file: Path) -> FileText:
    state = read_state(file.resolve())
    return FileText.decode(state.data if state else b"")
