"""A chat's events in the journal: adding one, and reading them all as JSON."""

import base64
import hashlib
import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from tandem.core.events import (
    Event,
    ModelCalled,
    RunStarted,
    StepStarted,
    Text,
    ToolStarted,
)
from tandem.core.messages import Image, split_data_uri
from tandem.frozen import Frozen
from tandem_tools.contract import Json

from .chat import Chat
from .database import Write
from .file_contents import load_blob, store_blob
from .messages import REVIEW

_OF_EVERY_STEP = (StepStarted, Text, ModelCalled, ToolStarted)
_STEP_SECONDS = 0.02
"""So that a step does not wake the journal's thread for each of its events."""

_INSERT = """INSERT INTO entries (chat, run, parent, kind, body, text)
    SELECT chats.id, coalesce(runs.id, 0), ?2,
           iif(runs.id IS NOT NULL AND ended IS NULL, 'trace', 'after'), ?3, ''
    FROM chats LEFT JOIN runs ON runs.id = (SELECT max(id) FROM runs WHERE chat = ?1)
    WHERE chats.id = ?1"""


def record_event(chat: Chat, event: Event) -> None:
    """Add an event to the chat's latest run, or after it if that has ended."""
    within = _STEP_SECONDS if isinstance(event, _OF_EVERY_STEP) else 0
    chat.database.write_soon(*event_writes(chat, event), within=within)


def event_writes(chat: Chat, event: Event) -> list[Write]:
    """An image is stored as a message's is: once, and named by the hash of its content."""
    body = event.to_json()
    images = [_image_of(uri) for uri in body.get("images", ())]
    if images:
        body["images"] = [[i.media_type, hashlib.sha256(i.data).hexdigest()] for i in images]

    def store_images(connection: sqlite3.Connection) -> None:
        for image in images:
            store_blob(connection, chat.id, image.data)

    return [store_images, (_INSERT, (chat.id, event.parent, json.dumps(body)))]


def data_uri(image: Image) -> str:
    return f"data:{image.media_type};base64,{base64.b64encode(image.data).decode()}"


def _image_of(uri: str) -> Image:
    media_type, data = split_data_uri(uri)
    return Image(media_type, base64.b64decode(data))


class Revision(Frozen):
    """It changes whenever the chat gets an event, whichever process adds it."""

    last_trace: int | None
    last_after: int | None
    runs: int
    ended_runs: int


def revision(chat: Chat, connection: sqlite3.Connection) -> Revision:
    query = """SELECT
        (SELECT max(id) FROM entries WHERE chat = ?1 AND kind = 'trace'),
        (SELECT max(id) FROM entries WHERE chat = ?1 AND kind = 'after'),
        count(*), count(ended) FROM runs WHERE chat = ?1"""
    return Revision(*connection.execute(query, (chat.id,)).fetchone())


async def count_events(chat: Chat, kind: str) -> int:
    query = """SELECT count(*) FROM entries
        WHERE chat = ? AND kind = 'trace' AND json_extract(body, '$.type') = ?"""
    return (await chat.database.read(query, chat.id, kind))[0][0]


async def transcript(chat: Chat) -> list[Json]:
    """Each reply is one `text`. A run that crashed, or is still going, has no `run_ended`."""
    with chat.decoding():
        return await chat.database.read_together(partial(read_events, chat))


def read_events(chat: Chat, connection: sqlite3.Connection) -> list[Json]:
    entries = connection.execute(
        """SELECT run, parent, kind, body, text FROM entries WHERE chat = ? AND (
               kind IN ('trace', 'after')
               OR kind = 'message' AND text != '' AND json_extract(body, '$.role') = 'assistant')
           ORDER BY id""",
        (chat.id,),
    ).fetchall()
    during, after = defaultdict[int, list[Json]](list), defaultdict[int, list[Json]](list)
    for run, parent, kind, body, text in entries:
        event: Json = Text(text).to_json() if kind == "message" else json.loads(body)
        if parent and parent != REVIEW:
            event.setdefault("parent", parent)
        if event.get("images"):
            event["images"] = _load_images(connection, event["images"])
        (after if kind == "after" else during)[run].append(event)
    events = after[0]  # a chat that was rewound to its start has events, but no run
    query = """SELECT id, prompt, ended, json_extract(settings, '$.review') FROM runs
        WHERE chat = ? ORDER BY id"""
    for run, prompt, ended, review in connection.execute(query, (chat.id,)).fetchall():
        started = RunStarted(chat.id, prompt, bool(review))
        events += [started.to_json(), *_with_replies_in_place(during[run])]
        if ended:
            events.append(json.loads(ended))
        events += after[run]
    return events


def _load_images(connection: sqlite3.Connection, named: Iterable[Sequence[str]]) -> list[str]:
    return [
        data_uri(Image(media_type, load_blob(connection, bytes.fromhex(digest), "an image")))
        for media_type, digest in named
    ]


def _with_replies_in_place(events: Iterable[Json]) -> Iterator[Json]:
    """A reply is stored once it is whole. An empty `text` marks where it began to be shown."""
    placed: list[Json] = []
    mark: Json | None = None
    for event in events:
        if "parent" not in event and event["type"] == "step_started":
            mark = None
        if "parent" in event or event["type"] != "text":
            placed.append(event)
        elif mark and event["text"]:
            mark["text"], mark = event["text"], None
        else:
            placed.append(event)
            mark = None if event["text"] else event
    return (event for event in placed if event["type"] != "text" or event["text"])
