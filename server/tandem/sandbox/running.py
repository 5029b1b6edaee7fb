"""The handle of a command that has started."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

from tandem.uninterrupted import uninterrupted
from tandem_tools.contract import Completed, ToolError

from .process.child import Child

Conclude = Callable[[Completed, bool], Awaitable[Completed]]
"""Runs once the processes have ended. The flag says whether to keep what they wrote."""

_STOP_SECONDS = 10


class RunningCommand:
    """Implements `contract.Running`."""

    def __init__(
        self,
        child: Child,
        conclude: Conclude,
        is_outdated: Callable[[], bool],
        check_access: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """`check_access` is awaited before any output is given out. It may call `revoke`."""
        self.opened_masks: list[Path] = []
        """Once an isolated command has ended: the masked files that it opened."""
        self._child = child
        self._check_access = check_access
        self._revoked = ""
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
        output = self._child.take_unread()
        if self._check_access and not self.ended.done():
            await self._check_access()
        if self._revoked:
            await asyncio.wait([self.ended])
            return ""
        return output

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

    async def revoke(self, why: str) -> None:
        """End it with an error, and give out nothing more that it printed or wrote."""
        self._revoked = why
        self._ask_to_stop()
        await asyncio.wait([self._child.exited], timeout=_STOP_SECONDS)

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
            done = await self._child.end()
            if self._check_access and not self._revoked:
                await self._check_access()
            done = await conclude(done, self._keeps_writes and not self._revoked)
            if self._revoked:
                raise ToolError(self._revoked)
            return done

        try:
            either = [self._child.exited, self._stopping]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:  # the event loop is closing
            self._keeps_writes = False
        return await uninterrupted(end())
