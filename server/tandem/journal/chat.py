"""One chat's record: its runs, its messages and its stage."""

import json
import sqlite3
import time
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from tandem.core.events import RunEnded
from tandem.core.messages import Message
from tandem.workspace.stage import Change, Stage

from .database import Database, Write
from .file_contents import CHANGE_COLUMNS, READ_CHANGE, load_change, store_change
from .messages import decode_message


class ChatBusy(Exception):
    pass


@dataclass(frozen=True)
class PastRun:
    prompt: str
    ended: dict[str, Any] | None
    """Its `run_ended` event; None after a crash."""

    @property
    def done(self) -> bool:
        return self.ended is not None and self.ended["reason"] == "done"


@dataclass(frozen=True)
class Chat:
    database: Database
    id: str
    root: Path

    @contextmanager
    def locked(self, folder: Path) -> Generator[None]:
        """Be the only one to change this chat. The lock dies with its process."""
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = FileLock(folder / "lock", blocking=False, thread_local=False, mode=0o600)
            lock.acquire()
        except Timeout:
            raise ChatBusy(f"Chat {self.id} is busy: it already has a run going.") from None
        except OSError as error:
            raise self.database.failure(error) from error
        try:
            yield
        finally:
            lock.release()

    async def begin_run(self, prompt: str) -> int:
        return await self.database.write(
            ("UPDATE chats SET updated = ? WHERE id = ?", (time.time(), self.id)),
            ("INSERT INTO runs (chat, prompt) VALUES (?, ?)", (self.id, prompt)),
        )

    async def end_run(self, run: int, ended: RunEnded) -> None:
        event = json.dumps(ended.to_json())
        await self.database.write(("UPDATE runs SET ended = ? WHERE id = ?", (event, run)))

    async def past_runs(self, limit: int) -> list[PastRun]:
        """The latest runs that reached the model, oldest first."""
        rows = await self.database.read(
            "SELECT heard, ended FROM runs WHERE chat = ? AND heard IS NOT NULL "
            "ORDER BY id DESC LIMIT ?",
            self.id,
            limit,
        )
        return [PastRun(heard, ended and json.loads(ended)) for heard, ended in reversed(rows)]

    async def messages(self) -> list[Message]:
        """The history as the last run left it."""
        [start] = await self.database.read(
            "SELECT id, body FROM entries WHERE chat = ? AND kind = 'history' AND parent IS NULL "
            "ORDER BY id DESC LIMIT 1",
            self.id,
        )
        later = await self.database.read(
            "SELECT body, text FROM entries WHERE chat = ? AND kind = 'message' AND id > ? "
            "AND parent IS NULL ORDER BY id",
            self.id,
            start["id"],
        )
        return [
            *(decode_message(body, body["text"]) for body in json.loads(start["body"])),
            *(decode_message(json.loads(body), text) for body, text in later),
        ]

    async def stage(self) -> Stage:
        rows = await self.database.read(
            f"SELECT {READ_CHANGE} FROM staged JOIN stage_versions ON id = version "
            "WHERE staged.chat = ?",
            self.id,
        )
        return Stage(load_change(row, self.root) for row in rows)

    def stage_updates(self, stage: Stage) -> list[Write]:
        """What brings the record up to date with `stage`. The caller must write them."""
        changes = [
            change or Change(path, None, None) for path, change in stage.take_dirty().items()
        ]
        return [partial(self._add_version, change) for change in changes]

    def _add_version(self, change: Change, connection: sqlite3.Connection) -> None:
        values = store_change(connection, self.id, self.root, change)
        version = connection.execute(
            f"INSERT INTO stage_versions (chat, entry, {CHANGE_COLUMNS}) "
            "VALUES (?, (SELECT coalesce(max(id), 0) + 1 FROM entries), ?, ?, ?, ?, ?, ?)",
            (self.id, *values),
        ).lastrowid
        key = (self.id, values[0])
        if change.base or change.new:
            connection.execute("REPLACE INTO staged VALUES (?, ?, ?)", (*key, version))
        else:
            connection.execute("DELETE FROM staged WHERE chat = ? AND file = ?", key)

    async def save_stage(self, stage: Stage) -> None:
        if updates := self.stage_updates(stage):
            await self.database.write(*updates)

    async def memory(self) -> str:
        return await self._field("memory")

    async def todos(self) -> list[dict[str, str]]:
        return json.loads(await self._field("todos"))

    async def set_todos(self, items: list[dict[str, str]]) -> None:
        await self._set_field("todos", json.dumps(items))

    async def verified(self) -> str | None:
        return await self._field("verified")

    async def set_verified(self, stamp: str | None) -> None:
        await self._set_field("verified", stamp)

    async def _field(self, column: str) -> Any:
        rows = await self.database.read(f"SELECT {column} FROM chats WHERE id = ?", self.id)
        return rows[0][0]

    async def _set_field(self, column: str, value: str | None) -> None:
        await self.database.write((f"UPDATE chats SET {column} = ? WHERE id = ?", (value, self.id)))
