"""Sends a session's updates to the client in order, without making the sender wait."""

import asyncio
from contextlib import suppress

import acp

from .updates import Update


class Outbox:
    def __init__(self, client: acp.Client, session_id: str) -> None:
        self._client, self._session_id = client, session_id
        self._sending: asyncio.Task[None] | None = None

    def send(self, *updates: Update) -> None:
        async def send(earlier: asyncio.Task[None] | None) -> None:
            if earlier:
                await asyncio.wait([earlier])
            with suppress(ConnectionError):  # the client has gone, and the server is ending
                for update in updates:
                    await self._client.session_update(session_id=self._session_id, update=update)

        if updates:
            self._sending = asyncio.create_task(send(self._sending))

    async def flush(self) -> None:
        if self._sending:
            await asyncio.wait([self._sending])
