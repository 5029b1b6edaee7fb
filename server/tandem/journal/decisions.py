"""What the user did with a chat's edits, kept so that each decision can be taken back."""

import asyncio
import json
import os
import sqlite3
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from tandem.frozen import Frozen
from tandem.workspace.stage import Change

from .chat import NEXT_ENTRY, Chat
from .database import Write
from .file_contents import (
    CHANGE_COLUMNS,
    load_changes,
    load_path,
    store_change,
    store_path,
)

Kind = Literal["apply", "discard", "undo"]
FileStatus = Literal["applied", "absent", "undone"]
"""The state of an applied file. `absent` means that an undo did not find the edit in it."""


class Decision(Frozen):
    id: int
    run: int
    entry: int
    """The id of the chat's first entry after it."""
    kind: Kind
    restored: bool
    new_folders: frozenset[Path]
    """The folders that an apply had to create."""
    files: dict[Path, FileStatus]


class Decisions:
    """In every kind of decision, `base` is the file without the model's edit and `new` with it.

    Some methods return a `Write`, so that the caller can commit it together with the stage.
    """

    def __init__(self, chat: Chat) -> None:
        self._chat, self._database = chat, chat.database

    async def all(self) -> list[Decision]:
        """Newest first, and without the files' contents."""
        rows = await self._database.read(
            """SELECT decisions.id, run, entry, kind, restored, new_folders, path, status
               FROM decisions JOIN decided_files ON decision = decisions.id
               WHERE chat = ? ORDER BY 1 DESC""",
            self._chat.id,
        )
        root, found = self._chat.root, dict[int, Decision]()
        for id, run, entry, kind, restored, folders, path, status in rows:
            if id not in found:
                made = frozenset(root / name for name in json.loads(folders))
                found[id] = Decision(id, run, entry, kind, bool(restored), made, {})
            found[id].files[load_path(path, root)] = status
        return list(found.values())

    async def changes(self, decision: Decision) -> list[Change]:
        source = "FROM decided_files WHERE decision = ? ORDER BY path"
        return await load_changes(self._database, self._chat.root, source, decision.id)

    async def record(
        self, kind: Kind, changes: Sequence[Change], *more: Write, new_folders: Iterable[Path] = ()
    ) -> int:
        """Write a new decision, and `more` with it. Returns its id."""
        chat, ids = self._chat, list[int]()
        folders = json.dumps(sorted(os.fsdecode(store_path(f, chat.root)) for f in new_folders))

        def insert(connection: sqlite3.Connection) -> None:
            cursor = connection.execute(
                f"""INSERT INTO decisions (chat, run, entry, kind, new_folders) VALUES (
                       ?1, (SELECT coalesce(max(id), 0) FROM runs WHERE chat = ?1),
                       {NEXT_ENTRY}, ?2, ?3)""",
                (chat.id, kind, folders),
            )
            ids.append(cursor.lastrowid or 0)
            self._insert_files(connection, ids[0], changes)

        await self._database.write_durably(insert, *more)
        return ids[0]

    async def record_folders(self, apply: int | None, folders: Iterable[Path]) -> int:
        """Add empty folders to that apply, or to a new one. Each has neither `base` nor `new`."""
        changes = [Change(folder, None, None) for folder in folders]
        if apply is None:
            return await self.record("apply", changes)
        await self._database.write(
            lambda connection: self._insert_files(connection, apply, changes)
        )
        return apply

    async def revise(self, decision: int, changes: Sequence[Change]) -> None:
        await self._database.write_durably(self.replace_files(decision, changes))

    def replace_files(self, decision: int, changes: Sequence[Change]) -> Write:
        def write(connection: sqlite3.Connection) -> None:
            connection.execute("DELETE FROM decided_files WHERE decision = ?", (decision,))
            self._insert_files(connection, decision, changes)

        return write

    def mark_files(self, decision: int, paths: Collection[Path], status: FileStatus) -> list[Write]:
        update = "UPDATE decided_files SET status = ? WHERE decision = ? AND path = ?"
        return [(update, (status, decision, store_path(path, self._chat.root))) for path in paths]

    def mark_restored(self, decision: int) -> Write:
        return "UPDATE decisions SET restored = 1 WHERE id = ?", (decision,)

    def _insert_files(
        self, connection: sqlite3.Connection, decision: int, changes: Sequence[Change]
    ) -> None:
        insert = f"INSERT INTO decided_files (decision, {CHANGE_COLUMNS}) VALUES (?,?,?,?,?,?,?)"
        for change in changes:
            values = store_change(connection, self._chat.id, self._chat.root, change)
            connection.execute(insert, (decision, *values))


class ApplyRecord:
    """One apply. Its plan is recorded first, and afterwards replaced by what was written."""

    def __init__(self, decisions: Decisions, moves: Mapping[Path, Path]) -> None:
        self._decisions, self._moves = decisions, moves
        self._plan: dict[Path, Change] = {}
        self.id: int | None = None

    async def planned(self, plan: list[Change]) -> None:
        """Record the plan. It is called again if a file changes and has to be merged again."""
        self._plan |= {change.path: change for change in plan}
        changes = self._with_sources(self._plan.values())
        if self.id is None:
            folders = await asyncio.to_thread(_missing_folders, plan)
            self.id = await self._decisions.record("apply", changes, new_folders=folders)
        else:
            await self._decisions.revise(self.id, changes)

    def done(self, changes: Iterable[Change]) -> list[Write]:
        if self.id is None:
            return []
        return [self._decisions.replace_files(self.id, self._with_sources(changes))]

    def _with_sources(self, changes: Iterable[Change]) -> list[Change]:
        return [replace(change, moved_from=self._moves.get(change.path)) for change in changes]


def _missing_folders(plan: Sequence[Change]) -> set[Path]:
    folders = {folder for change in plan if change.new for folder in change.path.parents}
    return {folder for folder in folders if not os.path.isdir(folder)}
