"""Keeps a client's copy of a chat's state up to date: `tandem/state`, `tandem/stateChanged`."""

import asyncio
from dataclasses import fields
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from tandem.app.chat_state import ChatState, Panels, StateChange
from tandem.app.events import Reopened
from tandem.app.log import Update
from tandem.app.session import ChatSession

from ..client import Client

_GATHER_SECONDS = 0.03
"""A reply that streams would otherwise be sent again, whole, for each of its pieces."""


class StateSender:
    def __init__(self, client: Client, session: ChatSession) -> None:
        self._client, self._session = client, session
        self._changed: set[int] = set()
        self._timer: asyncio.TimerHandle | None = None

    async def whole(self) -> Any:
        return _adapter(ChatState).dump_python(await self._session.read_state(), mode="json")

    def follow(self, update: Update) -> None:
        if not self._client.draws_state:
            return
        if isinstance(update.event, Reopened):
            self._changed = set(range(len(self._session.log.state.items)))
        self._changed.update(change.index for change in update.changes)
        if update.event.type not in ("text", "reasoning"):
            self._send()
        elif not self._timer:
            self._timer = asyncio.get_running_loop().call_later(_GATHER_SECONDS, self._send)

    def _send(self) -> None:
        if self._timer:
            self._timer.cancel()
        state = self._session.log.state
        panels = Panels(**{each.name: getattr(state, each.name) for each in fields(Panels)})
        items = [(index, state.items[index]) for index in sorted(self._changed)]
        self._changed, self._timer = set(), None
        change = StateChange(panels, items, len(state.items))
        self._client.notify(
            "tandem/stateChanged", _adapter(StateChange).dump_python(change, mode="json")
        )


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
