"""Notices what other processes write to the journal. It loads little, so an idle editor can."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from pathlib import Path

from tandem.config.paths import UserPaths
from tandem.journal import peek

from . import channel

_POLL_SECONDS = 1


class JournalWatch:
    def __init__(self, user_paths: UserPaths) -> None:
        self._file = user_paths.state / peek.FILE
        self._channels = user_paths.state / channel.FOLDER

    async def changes(self) -> AsyncGenerator[None]:
        """Yields at once if there is a journal, and then after a write, or a chat's new channel."""
        seen: object = list[tuple[int, int]](), set[Path]()
        while True:
            if (status := (peek.file_status(self._file), {*self._channels.glob("*")})) != seen:
                seen = status
                yield
            await asyncio.sleep(_POLL_SECONDS)

    def has_served_chats(self, roots: Sequence[Path]) -> bool:
        return bool(channel.served_chats(self._channels, roots))

    async def has_staged_edits(self, roots: Sequence[Path]) -> bool:
        return await asyncio.to_thread(peek.has_staged_edits, self._file, roots)
