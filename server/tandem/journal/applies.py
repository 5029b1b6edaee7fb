"""What a chat has applied, kept so that it can be undone."""

import os
import secrets
from collections.abc import Collection, Sequence
from pathlib import Path

from tandem.workspace.stage import Change, Stage

from .chat import Chat
from .codec import CHANGE_COLUMNS, decode_change, encode_change
from .database import Statement


class ApplyRecord:
    """One attempt to apply: its plan goes on record first, and is then cut down to what landed."""

    def __init__(self, chat: Chat) -> None:
        self._chat = chat
        self._attempt = secrets.token_hex(8)

    async def planned(self, plan: list[Change]) -> None:
        await self._chat.database.write(*self._inserts(plan))

    async def landed(self, done: Sequence[Change], stage: Stage) -> None:
        clear = "DELETE FROM applied WHERE chat = ? AND attempt = ?"
        await self._chat.database.write(
            (clear, (self._chat.id, self._attempt)),
            *self._inserts(done),
            *self._chat.stage_updates(stage),
        )

    def _inserts(self, changes: Sequence[Change]) -> list[Statement]:
        insert = (
            f"INSERT INTO applied (chat, run, attempt, {CHANGE_COLUMNS}) "
            "VALUES (?1, (SELECT max(id) FROM runs WHERE chat = ?1), ?2, ?3, ?4, ?5, ?6, ?7)"
        )
        return [(insert, (self._chat.id, self._attempt, *encode_change(c))) for c in changes]


async def last_applied(chat: Chat, paths: Collection[Path] | None = None) -> dict[int, Change]:
    """What was applied of the latest run that touched `paths`: by id, newest first."""
    wanted = None if paths is None else {os.fsencode(path) for path in paths}
    index = await chat.database.read("SELECT run, path FROM applied WHERE chat = ?", chat.id)
    run = max((run for run, path in index if wanted is None or path in wanted), default=None)
    query = f"SELECT id, {CHANGE_COLUMNS} FROM applied WHERE chat = ? AND run = ? ORDER BY id DESC"
    rows = await chat.database.read(query, chat.id, run)
    return {r["id"]: decode_change(r) for r in rows if wanted is None or r["path"] in wanted}


async def forget_applied(chat: Chat, ids: Collection[int]) -> None:
    await chat.database.write(*(("DELETE FROM applied WHERE id = ?", (id,)) for id in ids))
