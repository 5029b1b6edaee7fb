"""A chat's record, told again as the events of its runs."""

import json
from collections import defaultdict
from typing import Any

from tandem.core.events import RunStarted, Text

from .chat import Chat


async def transcript(chat: Chat) -> list[dict[str, Any]]:
    """Each reply is one `text`. A run that crashed, or is still going, has no `run_ended`."""
    runs = await chat.database.read(
        "SELECT id, prompt, ended FROM runs WHERE chat = ? ORDER BY id", chat.id
    )
    entries = await chat.database.read(
        """SELECT run, parent, kind, body, text FROM entries WHERE chat = ? AND (kind = 'trace'
               OR kind = 'message' AND text != '' AND json_extract(body, '$.role') = 'assistant')
           ORDER BY id""",
        chat.id,
    )
    during: defaultdict[int, list[dict[str, Any]]] = defaultdict(list)
    for run, parent, kind, body, text in entries:
        event: dict[str, Any] = json.loads(body) if kind == "trace" else Text(text).to_json()
        during[run].append({"parent": parent} | event if parent else event)

    events: list[dict[str, Any]] = []
    for run, prompt, ended in runs:
        events += [RunStarted(chat.id, prompt).to_json(), *during[run]]
        events += [json.loads(ended)] if ended else []
    return events
