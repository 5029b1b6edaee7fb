"""Rebuilds a chat's events from the journal."""

import json
from collections import defaultdict
from typing import Any

from tandem.core.events import Event, ModelCalled, RunStarted, StepStarted, Text

from .chat import Chat

_STEP_SECONDS = 0.02
"""So that a step does not wake the journal's thread for each of its events."""


def record_event(chat: Chat, event: Event) -> None:
    """Add an event to the chat's latest run, or after it if that has ended."""
    insert = """INSERT INTO entries (chat, run, parent, kind, body, text)
        SELECT chat, id, ?, CASE WHEN ended IS NULL THEN 'trace' ELSE 'after' END, ?, ''
        FROM runs WHERE chat = ? ORDER BY id DESC LIMIT 1"""
    values = event.parent, json.dumps(event.to_json()), chat.id
    is_of_every_step = isinstance(event, StepStarted | ModelCalled)
    chat.database.write_soon((insert, values), within=_STEP_SECONDS if is_of_every_step else 0)


async def count_events(chat: Chat, kind: str) -> int:
    query = """SELECT count(*) FROM entries
        WHERE chat = ? AND kind = 'trace' AND json_extract(body, '$.type') = ?"""
    return (await chat.database.read(query, chat.id, kind))[0][0]


async def transcript(chat: Chat) -> list[dict[str, Any]]:
    """Each reply is one `text`. A run that crashed, or is still going, has no `run_ended`."""
    with chat.decoding():
        return await _events(chat)


async def _events(chat: Chat) -> list[dict[str, Any]]:
    runs = await chat.database.read(
        "SELECT id, prompt, ended FROM runs WHERE chat = ? ORDER BY id", chat.id
    )
    entries = await chat.database.read(
        """SELECT run, parent, kind, body, text FROM entries WHERE chat = ? AND (
               kind IN ('trace', 'after')
               OR kind = 'message' AND text != '' AND json_extract(body, '$.role') = 'assistant')
           ORDER BY id""",
        chat.id,
    )
    during, after = (defaultdict[int, list[dict[str, Any]]](list) for _ in range(2))
    for run, parent, kind, body, text in entries:
        event: dict[str, Any] = Text(text).to_json() if kind == "message" else json.loads(body)
        event = {"parent": parent} | event if parent else event
        (after if kind == "after" else during)[run].append(event)
    events: list[dict[str, Any]] = []
    for run, prompt, ended in runs:
        events += [RunStarted(chat.id, prompt).to_json(), *during[run]]
        events += [*([json.loads(ended)] if ended else []), *after[run]]
    return events
