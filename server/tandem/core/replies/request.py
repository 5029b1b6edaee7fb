"""Gets one reply from the model, making room in its window as needed."""

import json
import math
import time

from ..calls.repetition import RepetitionGuard
from ..deps import RunDeps
from ..ending import Stop
from ..events import Compacted, Emit, ModelCalled
from ..history.compaction import Gauge, compact
from ..history.history import History
from ..history.read_ledger import ReadLedger
from ..messages import Reply, Request, System, ToolOutput
from ..ports import ContextOverflow
from .stream_filter import StreamFilter


class ModelRequester:
    def __init__(
        self, deps: RunDeps, history: History, ledger: ReadLedger, repetition: RepetitionGuard
    ) -> None:
        self._deps, self._history, self._ledger, self._repetition = (
            deps,
            history,
            ledger,
            repetition,
        )
        self._stream_filter = StreamFilter(deps.emit)
        specs = deps.toolbox.specs
        self._gauge = Gauge(sum(len(s.description) + len(json.dumps(s.schema)) for s in specs))
        self._fell_back = False

    async def next_reply(self, allowance: int) -> Reply:
        deps, history = self._deps, self._history
        if history.size > self._gauge.limit(deps.model.window):
            await self.compact()
        while True:
            messages = tuple(history.messages)
            request = Request(messages, deps.toolbox.specs, deps.output_schema, allowance)
            try:
                reply = await self.ask(request, self._stream_filter.on_event)
            except ContextOverflow as overflow:
                await self._make_room(overflow)
            else:
                self._stream_filter.finish(reply)
                self._gauge.measured(history.size, reply.usage.input_tokens)
                return reply

    async def ask(self, request: Request, emit: Emit) -> Reply:
        """Send one request through the middleware, report it and charge it to the budget."""
        deps = self._deps

        async def send(final: Request) -> Reply:
            if final.messages is not request.messages:
                self._forget_rewritten_reads(request, final)
            self._ledger.delivered()
            began = time.monotonic()
            reply = await deps.model.complete(final, emit)
            deps.budget.spend(reply, deps.emit)
            called = ModelCalled(reply.model, round((time.monotonic() - began) * 1000), reply.usage)
            deps.emit(called)
            return reply

        prepared = await deps.middleware.before_model(request)
        reply = await deps.middleware.around_model(prepared, send)
        return await deps.middleware.after_model(reply)

    def _forget_rewritten_reads(self, built: Request, sent: Request) -> None:
        reads = {m for m in built.messages if isinstance(m, ToolOutput) and m.read is not None}
        intact = [m for m in sent.messages if isinstance(m, ToolOutput) and m in reads]
        if len(intact) < len(reads):
            self._ledger.keep_only(intact)

    async def _make_room(self, overflow: ContextOverflow) -> None:
        self._gauge.overflowed(self._history.size)
        if await self.compact():
            return
        if self._fell_back or not self._deps.model.fall_back(str(overflow), self._deps.emit):
            raise Stop("overflow", f"Stopped: the model's window is too small. {overflow}")
        self._fell_back = True
        self._gauge.model_changed()

    async def compact(self, most: float = math.inf) -> bool:
        """Make the history fit the window, and `most` characters. False if it cannot shrink."""
        deps, history = self._deps, self._history
        before, limit = history.size, min(self._gauge.limit(deps.model.window), most)
        messages = [*history.system, *(m for m in history.messages if not isinstance(m, System))]
        compacted = compact(
            messages,
            history.prompt,
            limit,
            lambda: f"{history.reminder}\n{deps.situation()}".strip(),
        )
        if compacted is None:
            return False
        await history.restart(compacted)
        self._ledger.keep_only(compacted)
        self._repetition.forget_results()
        deps.emit(Compacted(before, history.size))
        return True
