"""Writes a run's steps to the journal, each with whatever it staged."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from tandem.core.events import Event, Judged
from tandem.core.messages import Message, User
from tandem.workspace.stage import Stage

from .chat import Chat
from .database import Statement, Write
from .file_contents import store_blob
from .messages import REVIEW, encode_message, images_of


@dataclass
class RunRecorder:
    chat: Chat
    run: int
    stage: Stage
    with_prompt: list[Statement] = field(default_factory=list[Statement])
    """Committed with the prompt, so they take effect only if the prompt is recorded."""
    parent: str | None = None
    prompted: bool = False
    with_next: list[Statement] = field(default_factory=list[Statement])
    """Shared with the recorders of child runs."""
    is_review: bool = False

    def child(self, call: str) -> "RunRecorder":
        return replace(self, parent=call, prompted=True)

    async def append(self, message: Message, *events: Event) -> None:
        entry = self._entry("message", encode_message(message), message.text)
        traces = map(self._trace_entry, events)
        await self._write(entry, *self._heard(message), *self._images([message]), *traces)

    async def restart(self, messages: Sequence[Message]) -> None:
        body = [encode_message(message) | {"text": message.text} for message in messages]
        heard = self._heard(messages[-1])
        text = messages[-1].text if heard else ""
        await self._write(self._entry("history", body, text), *heard, *self._images(messages))

    async def trace(self, event: Event) -> None:
        await self._write(self._trace_entry(event))

    def trace_with_next(self, event: Event) -> None:
        self.with_next.append(self._trace_entry(event))

    def _trace_entry(self, event: Event) -> Statement:
        body, text = event.to_json(), ""
        if isinstance(event, Judged):
            text = _searchable(event)
            del body["arguments"]  # they are in the text
        return self._entry("trace", body, text)

    def _images(self, messages: Sequence[Message]) -> list[Write]:
        images = [image for message in messages for image in images_of(message)]

        def store(connection: sqlite3.Connection) -> None:
            for image in images:
                store_blob(connection, self.chat.id, image.data)

        return [store] if images else []

    def _heard(self, message: Message) -> list[Statement]:
        if self.prompted or self.is_review or not isinstance(message, User):
            return []
        self.prompted = True
        prompt = "".join(message.said[-1:])
        return [("UPDATE runs SET heard = ? WHERE id = ?", (prompt, self.run)), *self.with_prompt]

    def _entry(self, kind: str, body: object, text: str) -> Statement:
        insert = "INSERT INTO entries (chat, run, parent, kind, body, text) VALUES (?,?,?,?,?,?)"
        parent = self.parent or (REVIEW if self.is_review and kind != "trace" else None)
        return insert, (self.chat.id, self.run, parent, kind, json.dumps(body), text)

    async def _write(self, *writes: Write) -> None:
        held = self.with_next.copy()
        self.with_next.clear()
        await self.chat.database.write(*held, *self.chat.stage_updates(self.stage), *writes)


def _searchable(call: Judged) -> str:
    lines = [f"You called {call.tool}: {call.title}"]
    for name, value in call.arguments.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        if text != call.title:
            lines.append(f"{name}: {text}")
    return "\n".join(lines)
