"""Starts the next command's supervisor early, since Python's start is half of a command's cost."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from tandem_tools.contract import ToolError

from ..process.child import Child, start_supervised, start_supervisor, supervise


class SpareSupervisor:
    def __init__(self) -> None:
        self._spare: asyncio.Task[Child] | None = None

    async def start(
        self, request: Mapping[str, object], cwd: Path, *, feed: str | None, limit: int
    ) -> Child:
        """Like `start_supervised`. A spare cannot keep a fed command's streams apart."""
        if feed is None and self._spare and self._spare.done():
            spare, self._spare = self._spare, None
            with suppress(ToolError):
                if not (child := spare.result()).exited.done():
                    supervise(child, request, cwd, feed=None, limit=limit)
                    return child
                await child.end()
        return await start_supervised(request, cwd, feed=feed, limit=limit)

    def prepare(self) -> None:
        self._spare = self._spare or asyncio.create_task(start_supervisor(confines=True))

    def end(self) -> None:
        """It blocks, and must not be called on the event loop."""
        spare, self._spare = self._spare, None
        if spare:
            asyncio.run_coroutine_threadsafe(_end(spare), spare.get_loop()).result()


async def _end(spare: asyncio.Task[Child]) -> None:
    with suppress(ToolError):
        child = await spare
        child.kill_group()
        await child.end()
