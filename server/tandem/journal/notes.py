"""What a chat's runs changed in the project's Memory, and which edits each change came with."""

import json
import secrets
from pathlib import Path

from tandem.core.events import Event
from tandem.frozen import Frozen

from .chat import Chat
from .file_contents import load_path


class NoteChange(Event):
    """Goes to the journal alone. A copy of the chat has the same change, under the same id."""

    type = "memory_changed"
    id: str
    added: tuple[str, ...]
    removed: tuple[tuple[int, str], ...]
    """Each line, with its index."""

    @staticmethod
    def between(old: str, new: str) -> "NoteChange":
        before, after = old.splitlines(), new.splitlines()
        added = tuple(line for line in after if line not in before)
        removed = tuple((index, line) for index, line in enumerate(before) if line not in after)
        return NoteChange(secrets.token_hex(8), added, removed)

    def made_in(self, notes: str) -> str:
        removed = [line for _, line in self.removed]
        lines = [line for line in notes.splitlines() if line not in removed]
        lines += [line for line in self.added if line not in lines]
        return "".join(f"{line}\n" for line in lines)

    def undone_in(self, notes: str) -> str:
        """A note that the user has reworded since is theirs, and stays."""
        kept = [line for line in notes.splitlines() if line not in self.added]
        lines = kept.copy()
        for index, line in self.removed:
            if line not in kept:
                lines.insert(index, line)
        return "".join(f"{line}\n" for line in lines)


class NotesOfRun(Frozen):
    run: int
    changes: list[NoteChange]
    files: set[Path]
    """Those that the run staged."""


async def notes_by_run(chat: Chat) -> list[NotesOfRun]:
    """Oldest first, and only the runs that changed the notes."""
    changes = """SELECT run, body FROM entries
        WHERE chat = ? AND kind = 'trace' AND instr(body, ?) = 2 ORDER BY id"""
    files = """SELECT DISTINCT path FROM stage_versions JOIN entries ON entries.id = entry
        WHERE stage_versions.chat = ?1 AND entries.chat = ?1 AND run = ?2 AND kind != 'after'"""
    found: dict[int, NotesOfRun] = {}
    with chat.decoding():
        for run, body in await chat.database.read(changes, chat.id, f'"type": "{NoteChange.type}"'):
            if run not in found:
                rows = await chat.database.read(files, chat.id, run)
                found[run] = NotesOfRun(run, [], {load_path(row[0], chat.root) for row in rows})
            fields = json.loads(body)
            removed = tuple((index, line) for index, line in fields["removed"])
            found[run].changes.append(NoteChange(fields["id"], tuple(fields["added"]), removed))
    return list(found.values())
