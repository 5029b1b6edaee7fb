"""One run's `$/progress`: a begin, reports that say what is happening now, and one end."""

import asyncio
import secrets
import time
from contextlib import suppress
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tandem.app.chat_state import ChatState, Todo
from tandem.app.present.status_lines import todo_progress

from ..client import Client

_HEARTBEAT_SECONDS = 3


class Progress:
    def __init__(self, client: Client) -> None:
        self.token = f"tandem-{secrets.token_hex(4)}"
        self.doing = "Starting"
        self._client = client
        self._todos: tuple[Todo, ...] = ()
        self._since = time.monotonic()
        self._begun = self._ended = False
        self._changed = asyncio.Event()

    def begin(self) -> None:
        if self._client.capability("window.workDoneProgress"):
            self._client.spawn(self._report())

    def follow(self, state: ChatState) -> None:
        if state.activity and state.activity != self.doing:
            self.doing, self._since = state.activity, time.monotonic()
            self._changed.set()
        self._todos = state.todos

    def end(self, outcome: str) -> None:
        """Sent at once: in a status line, a later end would overwrite the run's answer."""
        if self._begun:
            self._send(types.WorkDoneProgressEnd(message=outcome))
        self._ended = True
        self._changed.set()

    async def _report(self) -> None:
        try:
            create = types.WorkDoneProgressCreateParams(self.token)
            await self._client.request(types.WINDOW_WORK_DONE_PROGRESS_CREATE, create)
        except JsonRpcException:
            return
        self._send(types.WorkDoneProgressBegin("Tandem", cancellable=True))
        self._begun = True
        if self._ended:
            self._send(types.WorkDoneProgressEnd())
        while not self._ended:
            self._changed.clear()
            self._send(types.WorkDoneProgressReport(message=self._message()))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), _HEARTBEAT_SECONDS)

    def _message(self) -> str:
        waited = time.monotonic() - self._since
        clock = f"{waited:.0f} s" if waited >= _HEARTBEAT_SECONDS else ""
        return " · ".join(filter(None, [self.doing, clock, todo_progress(self._todos)]))

    def _send(self, value: Any) -> None:
        self._client.notify(types.PROGRESS, types.ProgressParams(self.token, value))
