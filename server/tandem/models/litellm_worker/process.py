"""Starts the worker process on demand, and stops it when it is not needed.

Only the standard library is loaded here, so that a front end can start the worker first of all.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path

from tandem.core.messages import Message, Reply

from .pipes import WorkerPipes
from .protocol import Failed, Failure, Progress, Query, Report, Start, Window

_START_SECONDS = 120


class Worker:
    def __init__(self, log: Path | None = None, idle_seconds: float = 300) -> None:
        """The process writes its stderr to `log`, and retires after `idle_seconds`."""
        self._spawn = partial(WorkerPipes, log, idle_seconds)
        self._link: WorkerPipes | None = None
        self._jobs = count()

    def warm(self) -> None:
        """Start the process unless it is running. Returns at once, and needs no event loop."""
        with suppress(Failed):  # `ask` tries again, and has someone to tell
            self._running()

    async def close(self) -> None:
        link, self._link = self._link, None
        if link is not None:
            link.kill()
            await asyncio.to_thread(link.wait)

    async def ask(
        self,
        run: object,
        query: Query,
        messages: tuple[Message, ...],
        stall_seconds: float,
        notify: Callable[[Progress | Window], None],
    ) -> Reply:
        """Make one request, or raise `Failed`. The worker keeps `messages` until `forget(run)`."""
        link, job = self._running(), next(self._jobs)
        loop, reports = asyncio.get_running_loop(), asyncio.Queue[Report]()

        def deliver(report: Report) -> None:
            loop.call_soon_threadsafe(reports.put_nowait, report)

        link.listen(job, deliver)
        try:
            link.send(Start(job, query, *link.mirror.extend(run, messages)))
            # The worker reports as soon as it has the job, so its start-up is not a stall.
            report = await _next_within(reports, _START_SECONDS)
            if report is None:
                link.kill()
                raise Failed(Failure("The model worker does not respond."))
            while isinstance(report, Progress | Window):
                notify(report)
                report = await _next_within(reports, stall_seconds)
        finally:
            link.end(job)
        if isinstance(report, Reply):
            return report
        raise Failed(report or Failure(f"The reply stalled for {stall_seconds:g} seconds."))

    def forget(self, run: object) -> None:
        if self._link is not None:
            self._link.mirror.release(run)

    def _running(self) -> WorkerPipes:
        if self._link is None or not self._link.keep_alive():
            try:
                self._link = self._spawn()
            except OSError as error:
                raise Failed(Failure(f"The model worker cannot be started: {error}")) from error
        return self._link


async def _next_within(reports: asyncio.Queue[Report], seconds: float) -> Report | None:
    try:
        async with asyncio.timeout(seconds):
            return await reports.get()
    except TimeoutError:
        return None
