"""Notices what other processes write to the journal. It loads little, so an idle editor can."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from pathlib import Path

from tandem.config.paths import UserPaths
from tandem.journal import peek

_POLL_SECONDS = 1


class JournalWatch:
    def __init__(self, user_paths: UserPaths) -> None:
        self._file = user_paths.state / peek.FILE

    async def changes(self) -> AsyncGenerator[None]:
        """Yields at once if there is a journal, and then after it has been written to."""
        seen: list[tuple[int, int]] = []
        while True:
            if (status := peek.file_status(self._file)) != seen:
                seen = status
                yield
            await asyncio.sleep(_POLL_SECONDS)

    async def has_staged_edits(self, roots: Sequence[Path]) -> bool:
        return await asyncio.to_thread(peek.has_staged_edits, self._file, roots)
