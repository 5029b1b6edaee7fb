"""Work that must not be left half done."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")


async def uninterrupted(work: Awaitable[T]) -> T:
    """Await `work` to its end. A cancel that comes meanwhile is raised afterwards."""
    task = asyncio.ensure_future(work)
    cancel: asyncio.CancelledError | None = None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancel = error
    if cancel:
        raise cancel from task.exception()
    return task.result()


async def in_thread(work: Callable[[], T]) -> T:
    return await uninterrupted(asyncio.get_running_loop().run_in_executor(None, work))
