"""Moves the best attempt's run into the chat that the attempt was a copy of."""

import os
import sqlite3

from .chat import Chat
from .database import Write
from .forks import REBUILD_STAGE, deletion_of

_OWN_ENTRIES = "chat = :copy AND run = :copy_run"
_STATEMENTS = (
    f"""UPDATE stage_versions SET chat = :new
        WHERE chat = :copy AND entry > (SELECT min(id) FROM entries WHERE {_OWN_ENTRIES})""",
    "DELETE FROM staged WHERE chat = :new",
    REBUILD_STAGE,
    f"UPDATE entries SET chat = :new, run = :run WHERE {_OWN_ENTRIES}",
    "INSERT OR IGNORE INTO blob_uses SELECT :new, hash FROM blob_uses WHERE chat = :copy",
    "UPDATE runs SET heard = (SELECT heard FROM runs WHERE id = :copy_run) WHERE id = :run",
    """UPDATE chats SET (todos, verified, proof) =
           (SELECT todos, verified, proof FROM chats WHERE id = :copy) WHERE id = :new""",
    # Commands that name no chat mean the latest, which must be this one and not an attempt.
    """UPDATE chats SET updated = 0.001 +
           (SELECT max(updated) FROM chats WHERE project = :project) WHERE id = :new""",
    "UPDATE mail SET chat = :new WHERE chat = :copy",
    "UPDATE OR REPLACE questions SET chat = :new WHERE chat = :copy",
)


async def adopt_run(chat: Chat, run: int, copy: Chat, copy_run: int, *more: Write) -> None:
    """The chat's `run` becomes what `copy_run` was, and `copy` is deleted. `more` goes first."""
    values: dict[str, object] = {"new": chat.id, "run": run, "copy": copy.id, "copy_run": copy_run}
    values |= {"project": os.fsencode(chat.root)}

    def move(connection: sqlite3.Connection) -> None:
        for statement in _STATEMENTS:
            connection.execute(statement, values)

    await chat.database.write(*more, move, *deletion_of(copy))
