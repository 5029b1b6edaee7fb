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
from tandem.workspace.merge.moves import with_other_halves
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

Kind = Literal["apply", "discard", "undo", "command"]
"""`command` is what one outside the sandbox did to files that were not staged."""
FileStatus = Literal["applied", "absent", "undone"]
"""The state of an applied file. `absent` means that an undo did not find the edit in it."""
_ENTRY = "staged"
"""The status of a row that is no decided file, but one of the decision's `entries`."""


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

    async def all(self, *, unwritten: bool = False, commands: bool = False) -> list[Decision]:
        """Newest first, and without the files' contents.

        `unwritten` adds the applies that have no files, since the user had their edits already.
        `commands` adds that kind, which counts only for an undo that names a file.
        """
        rows = await self._database.read(
            """SELECT decisions.id, run, entry, kind, restored, new_folders, path, status
               FROM decisions JOIN decided_files ON decision = decisions.id
               WHERE chat = ? AND (? OR status != ?) AND (? OR kind != 'command')
               ORDER BY 1 DESC""",
            self._chat.id,
            unwritten,
            _ENTRY,
            commands,
        )
        root, found = self._chat.root, dict[int, Decision]()
        for id, run, entry, kind, restored, folders, path, status in rows:
            if id not in found:
                made = frozenset(root / name for name in json.loads(folders))
                found[id] = Decision(id, run, entry, kind, bool(restored), made, {})
            if status != _ENTRY:
                found[id].files[load_path(path, root)] = status
        return list(found.values())

    async def applies_after(self, run: int) -> list[int]:
        """The applies that followed the run with that number, and are not undone. Newest first."""
        query = """SELECT DISTINCT id FROM decisions JOIN decided_files ON decision = id
            WHERE chat = ?1 AND kind = 'apply' AND status = 'applied'
                AND run = (SELECT id FROM runs WHERE chat = ?1 ORDER BY id LIMIT 1 OFFSET ?2 - 1)
            ORDER BY id DESC"""
        return [row["id"] for row in await self._database.read(query, self._chat.id, run)]

    async def changes(self, decision: Decision, only: Iterable[Path] | None = None) -> list[Change]:
        root, names = self._chat.root, [store_path(path, self._chat.root) for path in only or ()]
        among = "" if only is None else f"AND path IN ({','.join('?' * len(names))})"
        source = f"FROM decided_files WHERE decision = ? AND status != ? {among} ORDER BY path"
        return await load_changes(self._database, root, source, decision.id, _ENTRY, *names)

    async def entries(self, decision: Decision) -> list[Change]:
        """What was staged before it, where `changes` does not tell: a conflict, for one."""
        source = "FROM decided_files WHERE decision = ? AND status = ? ORDER BY path"
        return await load_changes(self._database, self._chat.root, source, decision.id, _ENTRY)

    async def moves(self, run: int) -> dict[Path, Path]:
        """The source of each file that was moved by the decisions on that run."""
        rows = await self._database.read(
            """SELECT path, moved_from FROM decisions JOIN decided_files ON decision = decisions.id
               WHERE chat = ? AND run = ? AND moved_from IS NOT NULL""",
            self._chat.id,
            run,
        )
        root = self._chat.root
        return {load_path(path, root): load_path(source, root) for path, source in rows}

    async def record(
        self,
        kind: Kind,
        changes: Sequence[Change],
        *more: Write,
        entries: Sequence[Change] = (),
        new_folders: Iterable[Path] = (),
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
            self._insert_files(connection, ids[0], changes, entries)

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

    async def revise(
        self, decision: int, changes: Sequence[Change], entries: Sequence[Change], *more: Write
    ) -> None:
        def replace_files(connection: sqlite3.Connection) -> None:
            connection.execute("DELETE FROM decided_files WHERE decision = ?", (decision,))
            self._insert_files(connection, decision, changes, entries)

        await self._database.write_durably(replace_files, *more)

    def mark_files(self, decision: int, paths: Collection[Path], status: FileStatus) -> list[Write]:
        update = (
            "UPDATE decided_files SET status = ? WHERE decision = ? AND path = ? AND status != ?"
        )
        root = self._chat.root
        return [(update, (status, decision, store_path(path, root), _ENTRY)) for path in paths]

    def mark_restored(self, decision: int) -> Write:
        return "UPDATE decisions SET restored = 1 WHERE id = ?", (decision,)

    def _insert_files(
        self,
        connection: sqlite3.Connection,
        decision: int,
        changes: Sequence[Change],
        entries: Sequence[Change] = (),
    ) -> None:
        columns = f"decision, status, {CHANGE_COLUMNS}"
        insert = f"INSERT INTO decided_files ({columns}) VALUES (?,?,?,?,?,?,?,?)"
        for status, rows in (("applied", changes), (_ENTRY, entries)):
            for change in rows:
                values = store_change(connection, self._chat.id, self._chat.root, change)
                connection.execute(insert, (decision, status, *values))


class ApplyRecord:
    """One apply. Its plan is recorded first, and afterwards replaced by what was written."""

    def __init__(self, chat: Chat, entries: Iterable[Change], moves: Mapping[Path, Path]) -> None:
        """`entries` are the staged files that it is to take."""
        self._database, self._decisions, self._moves = chat.database, Decisions(chat), moves
        self._entries = {entry.path: entry for entry in entries}
        self._plan: dict[Path, Change] = {}
        self.id: int | None = None

    async def planned(self, plan: list[Change]) -> None:
        """Record the plan. It is called again if a file changes and has to be merged again."""
        self._plan |= {change.path: change for change in plan}
        changes, entries = self._rows(self._plan.values(), self._plan)
        if self.id is None:
            folders = await asyncio.to_thread(_missing_folders, plan)
            self.id = await self._decisions.record(
                "apply", changes, entries=entries, new_folders=folders
            )
        else:
            await self._decisions.revise(self.id, changes, entries)

    async def finish(self, done: Sequence[Change], taken: Collection[Path], *more: Write) -> None:
        """`taken` are the entries that left the stage, whether or not that took a write."""
        changes, entries = self._rows(done, taken)
        if self.id is not None:
            await self._decisions.revise(self.id, changes, entries, *more)
        elif entries:
            await self._decisions.record("apply", [], *more, entries=entries)
        else:
            await self._database.write(*more)

    def _rows(
        self, changes: Iterable[Change], taken: Collection[Path]
    ) -> tuple[list[Change], list[Change]]:
        written = {change.path: change for change in changes}
        entries = [self._entries[path] for path in taken if path in self._entries]
        differing = (entry.path for entry in entries if entry != written.get(entry.path))
        whole = with_other_halves(differing, self._moves)
        kept = (entry for entry in entries if entry.path in whole)
        return self._with_sources(written.values()), self._with_sources(kept)

    def _with_sources(self, changes: Iterable[Change]) -> list[Change]:
        return [replace(change, moved_from=self._moves.get(change.path)) for change in changes]


def _missing_folders(plan: Sequence[Change]) -> set[Path]:
    folders = {folder for change in plan if change.new for folder in change.path.parents}
    return {folder for folder in folders if not os.path.isdir(folder)}
