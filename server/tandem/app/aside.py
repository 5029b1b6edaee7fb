"""Work that the user asks of a chat between runs, such as a compaction. Other work waits for it."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from tandem.errors import Refused

T = TypeVar("T")


class Aside:
    def __init__(self) -> None:
        self._task: asyncio.Task[Any] | None = None
        self._name = ""

    @property
    def is_going(self) -> bool:
        return bool(self._task and not self._task.done())

    async def do(self, name: str, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        if self.is_going:
            raise Refused(f"The {self._name} is going already.")
        task = asyncio.create_task(work())
        self._task, self._name = task, name
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()
        if task.cancelled():
            raise Refused(f"The {name} was stopped.")
        return task.result()

    def cancel(self) -> None:
        if self._task:
            self._task.cancel()

    async def let_finish(self) -> None:
        """Not under the session's lock: it may wait for a job that needs that lock."""
        if self._task and self._task is not asyncio.current_task():
            await asyncio.wait([self._task])
