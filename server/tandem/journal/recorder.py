"""Writes a run's steps to the journal, each with whatever it staged."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from tandem.core.events import Event, Judged
from tandem.core.messages import Message, User
from tandem.workspace.stage import Stage

from .chat import Chat
from .database import Statement
from .messages import encode_message


@dataclass
class RunRecorder:
    chat: Chat
    run: int
    stage: Stage
    with_prompt: list[Statement] = field(default_factory=list[Statement])
    """Committed with the prompt, so they take effect only if the prompt is recorded."""
    parent: str | None = None
    prompted: bool = False

    def child(self, call: str) -> "RunRecorder":
        return replace(self, parent=call, prompted=True)

    async def append(self, message: Message) -> None:
        await self._write("message", encode_message(message), message.text, self._heard(message))

    async def restart(self, messages: Sequence[Message]) -> None:
        body = [encode_message(message) | {"text": message.text} for message in messages]
        heard = self._heard(messages[-1])
        await self._write("history", body, messages[-1].text if heard else "", heard)

    async def trace(self, event: Event) -> None:
        call = f"You called {event.tool}: {event.title}" if isinstance(event, Judged) else ""
        await self._write("trace", event.to_json(), call, [])

    def _heard(self, message: Message) -> list[Statement]:
        if self.prompted or not isinstance(message, User):
            return []
        self.prompted = True
        prompt = "\n".join(message.said)
        return [("UPDATE runs SET heard = ? WHERE id = ?", (prompt, self.run)), *self.with_prompt]

    async def _write(self, kind: str, body: object, text: str, more: list[Statement]) -> None:
        insert = "INSERT INTO entries (chat, run, parent, kind, body, text) VALUES (?,?,?,?,?,?)"
        entry = (self.chat.id, self.run, self.parent, kind, json.dumps(body), text)
        updates = self.chat.stage_updates(self.stage)
        await self.chat.database.write(*updates, (insert, entry), *more)
