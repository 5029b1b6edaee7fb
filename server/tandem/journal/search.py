"""Full-text search over a project's chats.

The index catches up when a run ends and before a search, so that steps pay nothing for it.
"""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from tandem.core.messages import Message, ToolOutput, User

from .database import Database, Statement
from .messages import decode_message

_INDEXED = "(SELECT indexed FROM recall_progress)"


@dataclass(frozen=True)
class Found:
    chat: str
    message: Message


async def catch_up(database: Database) -> None:
    await database.write(
        (
            "INSERT INTO recall (rowid, text) "
            f"SELECT id, text FROM entries WHERE id > {_INDEXED} AND text != ''",
            (),
        ),
        (
            "UPDATE recall_progress "
            "SET indexed = max(indexed, coalesce((SELECT max(id) FROM entries), 0))",
            (),
        ),
    )


def forget_chat(chat: str) -> Statement:
    return (
        "INSERT INTO recall (recall, rowid, text) SELECT 'delete', id, text FROM entries "
        f"WHERE chat = ? AND id <= {_INDEXED} AND text != ''",
        (chat,),
    )


async def purge_deleted(database: Database) -> None:
    """Rewrite the index. Until then FTS5 keeps the words of deleted rows, marked as deleted."""
    await database.write(("INSERT INTO recall (recall) VALUES ('optimize')", ()))


async def search(database: Database, root: Path, words: list[str], limit: int) -> list[Found]:
    """The best matches for all of `words`, or failing that for any."""
    await catch_up(database)
    phrases = ['"' + word.replace('"', '""').replace("\0", " ") + '"' for word in words]
    for query in (" AND ".join(phrases), " OR ".join(phrases)):
        rows = await database.read(
            """SELECT entries.chat, kind, body, entries.text FROM recall
               JOIN entries ON entries.id = recall.rowid
               JOIN chats ON chats.id = entries.chat
               WHERE recall MATCH ? AND project = ? ORDER BY rank LIMIT ?""",
            query,
            os.fsencode(root),
            limit,
        )
        if rows:
            return [Found(chat, _message(kind, body, text)) for chat, kind, body, text in rows]
    return []


def _message(kind: str, body: str, text: str) -> Message:
    if kind == "history":  # only its prompt is searched
        return User(text)
    fields = json.loads(body)
    if kind == "trace":
        paths = tuple(fields.get("paths", ()))
        return ToolOutput(fields["call"], fields["tool"], text, fields["allowed"], sources=paths)
    return decode_message(fields, text, {})
