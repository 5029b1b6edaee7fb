"""Rebuilds what the model was told from a chat's entries."""

import json
import sqlite3
from typing import Any

from tandem.core.messages import Message

from .chat import Chat
from .file_contents import load_blob
from .messages import decode_message

_WORDS_LOOKED_AT = 200


async def history(chat: Chat) -> list[Message]:
    with chat.decoding():
        return await _messages(chat)


async def _messages(chat: Chat) -> list[Message]:
    rows = await chat.database.read(
        """SELECT kind, body, text FROM entries
           WHERE chat = ?1 AND kind IN ('history', 'message') AND parent IS NULL AND id >= (
               SELECT id FROM entries WHERE chat = ?1 AND kind = 'history' AND parent IS NULL
               ORDER BY id DESC LIMIT 1)
           ORDER BY id""",
        chat.id,
    )
    bodies: list[dict[str, Any]] = []
    for kind, body, text in rows:
        bodies += json.loads(body) if kind == "history" else [json.loads(body) | {"text": text}]
    digests = {digest for body in bodies for _, digest in body.get("images", ())}

    def images(connection: sqlite3.Connection) -> dict[str, bytes]:
        return {each: load_blob(connection, bytes.fromhex(each), "an image") for each in digests}

    blobs = await chat.database.read_together(images) if digests else {}
    return [decode_message(body, body["text"], blobs) for body in bodies]


async def answer_sources(chat: Chat, runs: int) -> list[list[str]]:
    """For each of `past_runs`, the files that its last words may quote."""
    rows = await chat.database.read(
        """SELECT (SELECT json_extract(body, '$.sources') FROM entries
                   WHERE chat = ?1 AND run = runs.id AND kind = 'message' AND parent IS NULL
                       AND json_extract(body, '$.role') = 'assistant' AND text != ''
                   ORDER BY id DESC LIMIT 1)
           FROM runs WHERE chat = ?1 AND heard IS NOT NULL ORDER BY id DESC LIMIT ?2""",
        chat.id,
        runs,
    )
    return [json.loads(sources or "[]") for [sources] in reversed(rows)]


async def users_words(chat: Chat) -> list[str]:
    """The first prompt, then the latest prompts and what the user said between them."""
    rows = await chat.database.read(
        """SELECT * FROM (
               SELECT id, 0, heard FROM runs WHERE chat = ?1 AND heard IS NOT NULL
               ORDER BY id LIMIT 1)
           UNION SELECT * FROM (
               SELECT id, 0, heard FROM runs WHERE chat = ?1 AND heard IS NOT NULL
               UNION ALL SELECT run, id, json_extract(body, '$.text') FROM entries
               WHERE chat = ?1 AND kind IN ('trace', 'after')
                   AND json_extract(body, '$.type') IN ('queued', 'steered')
               ORDER BY 1 DESC, 2 DESC LIMIT ?2)
           ORDER BY 1, 2""",
        chat.id,
        _WORDS_LOOKED_AT,
    )
    return [words for _, _, words in rows]
