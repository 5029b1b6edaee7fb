"""Keeps attempts apart on a machine whose sandbox cannot.

There a command can see another attempt's ports, and without a sandbox it puts its own edits on the
disk that the others read. So one attempt works at a time, while the rest wait for their models.
"""

import asyncio
from collections.abc import Callable

from tandem.core.messages import Reply, Request
from tandem.core.middleware import CallModel, CallTool, Middleware
from tandem.core.ports import Ending, Proposal
from tandem_tools.contract import Result


class Turn(Middleware):
    """One attempt's hold on the lock that all share. `has_jobs`: whether a command is running."""

    def __init__(self, lock: asyncio.Lock, has_jobs: Callable[[], bool]) -> None:
        self._lock, self._has_jobs = lock, has_jobs
        self._is_held = False
        self._running_calls = 0

    async def take(self) -> None:
        if not self._is_held:
            self._is_held = await self._lock.acquire()

    def release(self) -> None:
        if self._is_held:
            self._is_held = False
            self._lock.release()

    async def around_model(self, request: Request, proceed: CallModel) -> Reply:
        if self._running_calls or self._has_jobs():  # the former is a child run's request
            return await proceed(request)
        self.release()
        try:
            return await proceed(request)
        finally:
            await self.take()

    async def around_tool(self, call: Proposal, proceed: CallTool) -> Result:
        self._running_calls += 1
        try:
            return await proceed()
        finally:
            self._running_calls -= 1

    async def after_run(self, ending: Ending) -> Ending:
        await self.take()  # the run may have been cancelled while it waited
        return ending
