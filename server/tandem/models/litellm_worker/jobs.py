"""Carries out the server's commands: a task for each request."""

import asyncio
import pickle
from contextlib import aclosing
from typing import IO

from ..transport import Post
from .call import events_of
from .failures import failure_of
from .protocol import Accepted, Command, End, Finished, Report, Start


class Jobs:
    def __init__(self, sink: IO[bytes]) -> None:
        self._sink = sink
        self._tasks: dict[int, asyncio.Task[None]] = {}

    async def serve(self, commands: asyncio.Queue[Command]) -> None:
        while True:
            match await commands.get():
                case Start(job, post):
                    self._tasks[job] = asyncio.create_task(self._run(job, post))
                case End(job):
                    if task := self._tasks.pop(job, None):
                        task.cancel()

    async def _run(self, job: int, post: Post) -> None:
        self._report(job, Accepted())
        try:
            async with aclosing(events_of(post)) as events:
                async for event in events:
                    self._report(job, event)
        except Exception as error:
            self._report(job, failure_of(error, post.route))
        else:
            self._report(job, Finished())

    def _report(self, job: int, report: Report) -> None:
        self._sink.write(pickle.dumps((job, report)))
        self._sink.flush()
