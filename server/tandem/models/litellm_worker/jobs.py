"""Carries out the server's commands: a task for each request."""

import asyncio
import pickle
from dataclasses import replace
from functools import partial
from typing import IO

from tandem.core.messages import Assistant, Call, Message, ToolOutput

from ..formats.json_values import mended
from .exchange import exchange
from .failures import failure_of
from .protocol import Command, End, Forget, Progress, Query, Report, Start
from .streams import rehearse


class Jobs:
    def __init__(self, sink: IO[bytes]) -> None:
        self._sink = sink
        self._histories: dict[int, tuple[Message, ...]] = {}
        self._tasks: dict[int, asyncio.Task[None]] = {}

    async def serve(self, commands: asyncio.Queue[Command]) -> None:
        if commands.empty():
            await rehearse()
        while True:
            match await commands.get():
                case Start(job, query, number, added):
                    history = (*self._histories.get(number, ()), *map(_encodable, added))
                    self._histories[number] = history
                    self._tasks[job] = asyncio.create_task(self._run(job, query, history))
                case End(job) if job in self._tasks:
                    self._tasks.pop(job).cancel()
                case Forget(number):
                    self._histories.pop(number, None)
                case _:
                    pass

    async def _run(self, job: int, query: Query, history: tuple[Message, ...]) -> None:
        report = partial(self._report, job)
        report(Progress())
        try:
            report(await exchange(query, history, report))
        except Exception as error:
            report(failure_of(error))

    def _report(self, job: int, report: Report) -> None:
        self._sink.write(pickle.dumps((job, report)))
        self._sink.flush()


def _encodable(message: Message) -> Message:
    message = replace(message, text=mended(message.text))
    if isinstance(message, Assistant):
        calls = (Call(*mended([call.id, call.tool, call.arguments])) for call in message.calls)
        return replace(message, calls=tuple(calls))
    if isinstance(message, ToolOutput):
        return replace(message, call=mended(message.call))
    return message
