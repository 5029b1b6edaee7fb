"""Messages as the journal stores them, and a chat's history read back.

The stored shapes are part of the journal's format.
"""

import hashlib
import json
import sqlite3
from collections.abc import Mapping
from typing import Any

from tandem.core.messages import (
    Assistant,
    Call,
    FileSeen,
    HeldLines,
    Image,
    Message,
    Native,
    System,
    ToolOutput,
    User,
)

from .chat import Chat
from .file_contents import load_blob

REVIEW = "the review"
"""The parent of a review's messages. Like a child run's, they are no part of the history."""

_WORDS_LOOKED_AT = 200


def encode_message(message: Message) -> dict[str, Any]:
    """All of a message but its text. An image is named by the hash of its content."""
    body = _fields(message)
    if images := images_of(message):
        body["images"] = [[i.media_type, hashlib.sha256(i.data).hexdigest()] for i in images]
    if isinstance(message, ToolOutput) and message.files:
        body["files"] = [_encode_file(file) for file in message.files]
    if isinstance(message, User):
        optional = ("outdates", "whereabouts", "system_digest", "had_native_call")
        body |= {name: value for name in optional if (value := getattr(message, name))}
    if isinstance(message, ToolOutput) and message.said:
        body["said"] = message.said
    if isinstance(message, User | ToolOutput) and message.keeps:
        body["keeps"] = message.keeps
    if message.sources:
        body["sources"] = message.sources
    return body


def images_of(message: Message) -> tuple[Image, ...]:
    return message.images if isinstance(message, User | ToolOutput) else ()


def _fields(message: Message) -> dict[str, Any]:
    match message:
        case System():
            return {"role": "system"}
        case User():
            return {"role": "user", "said": message.said, "checkpoint": message.checkpoint}
        case Assistant(calls=calls, native=native):
            return {
                "role": "assistant",
                "calls": [[call.id, call.tool, call.arguments] for call in calls],
                "native": native and [native.model, native.data],
            }
        case ToolOutput():
            return {
                "role": "tool",
                "call": message.call,
                "tool": message.tool,
                "ok": message.ok,
                "read": message.read,
                "sources": message.sources,
            }


def decode_message(body: dict[str, Any], text: str, blobs: Mapping[str, bytes]) -> Message:
    """`blobs` has contents by their hash. An image that it lacks is left out."""
    named = body.get("images", ())
    images = tuple(Image(kind, blobs[digest]) for kind, digest in named if digest in blobs)
    sources = tuple(body.get("sources", ()))
    said, keeps = tuple(body.get("said", ())), body.get("keeps", "")
    match body["role"]:
        case "system":
            return System(text, sources)
        case "user":
            outdates = tuple(body.get("outdates", ()))
            told = body.get("whereabouts", ""), body.get("system_digest", ""), keeps
            called = body.get("had_native_call", False)
            return User(text, said, body["checkpoint"], images, outdates, sources, *told, called)
        case "assistant":
            calls = tuple(Call(*call) for call in body["calls"])
            native = Native(*body["native"]) if body["native"] else None
            return Assistant(text, calls, native, sources)
        case _:
            files = tuple(_decode_file(*file) for file in body.get("files", ()))
            outcome = text, body["ok"], body["read"], sources, images, files
            return ToolOutput(body["call"], body["tool"], *outcome, said, keeps)


def _encode_file(file: FileSeen) -> list[Any]:
    lines = file.lines and [file.lines.count, file.lines.held, file.lines.deleted]
    return [file.path, file.key, file.whole, lines]


def _decode_file(path: str, key: int, whole: bool, lines: list[Any] | None) -> FileSeen:
    if lines is None:
        return FileSeen(path, key, whole)
    count, *runs = lines
    held, deleted = (tuple((a, b, c, d) for a, b, c, d in each) for each in runs)
    return FileSeen(path, key, whole, HeldLines(count, held, deleted))


async def history(chat: Chat) -> list[Message]:
    """Rebuilds what the model was told from a chat's entries."""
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
