"""The transport through litellm. Its process starts on demand, and stops when it is not needed."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path

from ..failure import Failed, Failure
from ..formats.json_values import Json
from ..transport import Post, Stream
from .pipes import WorkerPipes
from .protocol import Report, Start

_START_SECONDS = 120


class Worker:
    def __init__(self, log: Path | None = None, idle_seconds: float = 300) -> None:
        """The process writes its stderr to `log`, and retires after `idle_seconds`."""
        self._spawn = partial(WorkerPipes, log, idle_seconds)
        self._pipes: WorkerPipes | None = None
        self._jobs = count()

    def warm(self) -> None:
        """Start the process unless it is running. Returns at once, and needs no event loop."""
        with suppress(Failed):  # `open` tries again, and has someone to tell
            self._running()

    async def close(self) -> None:
        pipes, self._pipes = self._pipes, None
        if pipes is not None:
            pipes.kill()
            await asyncio.to_thread(pipes.wait)

    @asynccontextmanager
    async def open(self, post: Post, sending: Callable[[], None]) -> AsyncGenerator[Stream]:
        pipes, job = self._running(), next(self._jobs)
        loop, reports = asyncio.get_running_loop(), asyncio.Queue[Report]()

        def deliver(report: Report) -> None:
            loop.call_soon_threadsafe(reports.put_nowait, report)

        pipes.listen(job, deliver)
        try:
            pipes.send(Start(job, post))
            try:
                first = await asyncio.wait_for(reports.get(), _START_SECONDS)
            except TimeoutError:
                pipes.kill()
                raise Failed(Failure("The model worker does not respond.")) from None
            if isinstance(first, Failure):
                raise Failed(first)
            sending()
            yield Stream(_events(reports))
        finally:
            pipes.end(job)

    def _running(self) -> WorkerPipes:
        if self._pipes is None or not self._pipes.keep_alive():
            try:
                self._pipes = self._spawn()
            except OSError as error:
                raise Failed(Failure(f"The model worker cannot be started: {error}")) from error
        return self._pipes


async def _events(reports: asyncio.Queue[Report]) -> AsyncIterator[Json]:
    while isinstance(report := await reports.get(), dict):
        yield report
    if isinstance(report, Failure):
        raise Failed(report)
