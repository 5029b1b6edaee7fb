"""The handle of a command that has started."""

import asyncio
from collections.abc import Awaitable, Callable

from tandem.uninterrupted import uninterrupted
from tandem_tools.contract import Completed

from .process.child import Child

Conclude = Callable[[Completed, bool], Awaitable[Completed]]
"""Runs once the processes have ended. The flag says whether to keep what they wrote."""


class RunningCommand:
    """Implements `contract.Running`."""

    def __init__(self, child: Child, conclude: Conclude, is_outdated: Callable[[], bool]) -> None:
        self._child = child
        self._is_outdated = is_outdated
        self._stopping: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._keeps_writes = True
        self.ended = asyncio.create_task(self._follow(conclude))

    @property
    def outdated(self) -> bool:
        return self._is_outdated()

    async def new_output(self, seconds: float = 0) -> str:
        if seconds > 0:
            either: list[asyncio.Future[object]] = [self._child.has_unread, self.ended]  # pyright: ignore[reportAssignmentType]
            await asyncio.wait(either, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        return self._child.take_unread()

    async def wait(self, seconds: float | None = None) -> Completed | None:
        await asyncio.wait([self.ended], timeout=seconds)
        return self.ended.result() if self.ended.done() else None

    async def stop(self) -> Completed:
        self._ask_to_stop()
        return await asyncio.shield(self.ended)

    async def abandon(self) -> None:
        """End it, and keep nothing that it wrote."""
        self._keeps_writes = False
        self._ask_to_stop()
        await uninterrupted(asyncio.gather(self.ended, return_exceptions=True))

    async def finish(self, seconds: float) -> Completed:
        """Wait for it, and stop it if it takes longer. Cancelling this abandons it."""
        try:
            return await self.wait(seconds) or await self.stop()
        except asyncio.CancelledError:
            await self.abandon()
            raise

    def _ask_to_stop(self) -> None:
        if not self._stopping.done():
            self._stopping.set_result(None)

    async def _follow(self, conclude: Conclude) -> Completed:
        async def end() -> Completed:
            return await conclude(await self._child.end(), self._keeps_writes)

        try:
            either = [self._child.exited, self._stopping]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:  # the event loop is closing
            self._keeps_writes = False
        return await uninterrupted(end())
