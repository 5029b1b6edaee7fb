"""Full-text search over a project's chats.

The index catches up when a run ends and before a search, so that steps pay nothing for it.
"""

import json
import logging
import os
import sqlite3
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import TypeVar

from tandem.core.messages import Message, ToolOutput, User
from tandem.frozen import Frozen

from .chat import Chat
from .database import Corrupt, Database, Statement, Write
from .messages import decode_message

log = logging.getLogger(__name__)

T = TypeVar("T")

_INDEXED = "(SELECT indexed FROM recall_progress)"
_CAUGHT_UP: Statement = (
    "UPDATE recall_progress SET indexed = max(indexed, coalesce((SELECT max(id) FROM entries), 0))",
    (),
)


class Found(Frozen):
    chat: str
    message: Message


async def catch_up(database: Database) -> None:
    insert = f"""INSERT INTO recall (rowid, text)
        SELECT id, text FROM entries WHERE id > {_INDEXED} AND text != ''"""
    await write_to_index(database, (insert, ()), _CAUGHT_UP)


async def write_to_index(database: Database, *writes: Write) -> None:
    await _with_sound_index(database, partial(database.write, *writes))


async def _with_sound_index(database: Database, work: Callable[[], Awaitable[T]]) -> T:
    """All chats share the index, and one damaged text breaks it. It can be made again."""
    try:
        return await work()
    except Corrupt:
        fill = "INSERT INTO recall (rowid, text) SELECT id, text FROM entries WHERE text != ''"
        empty = "INSERT INTO recall (recall) VALUES ('delete-all')"
        await database.write((empty, ()), (fill, ()), _CAUGHT_UP)
        return await work()


def forget_chat(chat: str) -> Statement:
    return (
        "INSERT INTO recall (recall, rowid, text) SELECT 'delete', id, text FROM entries "
        f"WHERE chat = ? AND id <= {_INDEXED} AND text != ''",
        (chat,),
    )


async def purge_deleted(database: Database) -> None:
    """Rewrite the index. Until then FTS5 keeps the words of deleted rows, marked as deleted."""
    await write_to_index(database, ("INSERT INTO recall (recall) VALUES ('optimize')", ()))


async def search(
    chat: Chat, words: list[str], limit: int, *, other_attempts: bool = True
) -> list[Found]:
    """The best matches in the chat's project for all of `words`, or failing that for any.

    Without `other_attempts`, the chats that compete with this one are left out.
    """
    await catch_up(chat.database)
    phrases = ['"' + word.replace('"', '""').replace("\0", " ") + '"' for word in words]
    for query in (" AND ".join(phrases), " OR ".join(phrases)):
        scan = partial(
            chat.database.scan,
            partial(_distinct, chat.id, limit),
            """SELECT entries.chat, kind, CAST(CASE WHEN kind != 'history' THEN body
                          WHEN json_valid(body)
                          THEN coalesce(json_extract(body, '$[#-1].sources'), '[]')
                          ELSE '' END AS BLOB),
                      CAST(entries.text AS BLOB)
               FROM recall
               JOIN entries ON entries.id = recall.rowid
               JOIN chats ON chats.id = entries.chat
               WHERE recall MATCH ?1 AND project = ?2 AND (?3 OR chats.id = ?4 OR NOT EXISTS (
                   SELECT 1 FROM chats AS own WHERE own.id = ?4
                   AND own.attempt_of = chats.attempt_of))
               ORDER BY rank""",
            query,
            os.fsencode(chat.root),
            other_attempts,
            chat.id,
        )
        if found := await _with_sound_index(chat.database, scan):
            return found
    return []


def _distinct(own_chat: str, limit: int, rows: Iterator[sqlite3.Row]) -> list[Found]:
    """A fork holds a copy of each message. Copies rank alike, and the chat's own one is kept."""
    found: dict[object, Found] = {}
    for chat, kind, body, text in rows:
        try:
            message = _message(kind, body.decode(), text.decode())
        except (ValueError, LookupError, TypeError):
            log.warning("a damaged record of chat %s is left out of a search", chat)
            continue
        key = type(message), text, message.sources if isinstance(message, ToolOutput) else ()
        if key not in found and len(found) == limit:
            break
        if key not in found or chat == own_chat:
            found[key] = Found(chat, message)
    return list(found.values())


def _message(kind: str, body: str, text: str) -> Message:
    if kind == "history":  # only its prompt is searched
        return User(text, sources=tuple(json.loads(body)))
    fields = json.loads(body)
    if kind == "trace":
        paths = tuple(fields.get("paths", ()))
        return ToolOutput(fields["call"], fields["tool"], text, fields["allowed"], sources=paths)
    return decode_message(fields, text, {})
