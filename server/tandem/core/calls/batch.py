"""Runs one step's calls side by side, so that they take effect as if in order."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from tandem_tools.contract import Effect, Reads, Result, ToolError, clip

from ..deps import RunDeps
from ..events import ToolEnded, ToolStarted
from ..history.history import History
from ..history.read_ledger import SENT_WHOLE_BELOW, ReadLedger
from ..messages import Assistant, ToolOutput
from ..ports import RecordingFailed
from ..replies.repair import RepairedCall, well_formed
from .collisions import collide, only_reads
from .gate import AuthorizedCall, Denied, Gate, failure
from .repetition import RepetitionGuard
from .tool_context import EVENT_OUTPUT_BYTES, OUT_OF_CALLS, CallContext, Spawn

AT_ONCE = 8
CALLS_PER_STEP = 128
LEAST_ROOM = 4_000

_INTERRUPTED = "Interrupted, outcome unknown: the run ended while this call was running."
_NEVER_RAN = "Not run: the run ended first."


@dataclass
class _PendingCall:
    """One call on its way through the batch."""

    mended: RepairedCall
    room: int
    identity: str
    title: str = ""
    effects: tuple[Effect, ...] = ()
    admitted: AuthorizedCall | None = None
    result: Result | None = None
    may_be_spinning: bool = True
    began: float | None = None
    ms: int = 0
    folded: bool = False
    finished: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def may_change_files(self) -> bool:
        return bool(self.admitted and self.effects) and not only_reads(self.effects)


class BatchRunner:
    def __init__(
        self,
        deps: RunDeps,
        history: History,
        ledger: ReadLedger,
        repetition: RepetitionGuard,
        spawn: Spawn,
    ) -> None:
        self._deps, self._history, self._ledger = deps, history, ledger
        self._repetition, self._spawn = repetition, spawn
        self._gate = Gate(deps)

    async def run(self, reply: Assistant, calls: Sequence[RepairedCall]) -> bool:
        """Record a reply, then give each call a result, however this ends. True if all succeed."""
        room = self._room(len(calls))
        slots = [_PendingCall(each, room, each.call.tool + each.call.arguments) for each in calls]
        tasks: list[asyncio.Task[None]] = []
        try:
            await self._history.append(reply)
            for index, slot in enumerate(slots):
                await self._admit(slot, slots[: min(index, CALLS_PER_STEP)])
            await self._dispatch(slots, tasks)
        except RecordingFailed:
            await _stop(tasks)
            raise
        except BaseException:
            await _stop(tasks)
            for slot in (slot for slot in slots if not slot.folded):
                why = _NEVER_RAN if slot.began is None else _INTERRUPTED
                await self._fold(slot, slot.result or Result(why, ok=False))
            raise
        return all(slot.result and slot.result.ok for slot in slots)

    def _room(self, calls: int) -> int:
        """A step's results together must leave room in a small window."""
        model = self._deps.model
        share = max(3 * model.window // (2 * calls), LEAST_ROOM) if model.window else None
        return min(model.result_bytes, share or model.result_bytes)

    async def _admit(self, slot: _PendingCall, earlier: list[_PendingCall]) -> None:
        call = slot.mended.call
        try:
            self._check_counts(call.tool, earlier)
            if slot.mended.fault:
                raise ToolError(slot.mended.fault)
            ticket = self._gate.validate(call.id, call.tool, slot.mended.arguments)
            slot.title, slot.effects = ticket.title, ticket.proposal.effects
            slot.identity = call.tool + ticket.args.model_dump_json()
            after_a_change = any(other.may_change_files for other in earlier)
            if not after_a_change and (blocked := self._repetition.block(*self._known_as(slot))):
                slot.result, slot.may_be_spinning = blocked, False
            else:
                slot.admitted = await self._gate.authorize(ticket)
                slot.title = slot.admitted.ticket.title
        except Exception as error:
            self._fail(slot, error)

    def _check_counts(self, tool: str, earlier: list[_PendingCall]) -> None:
        if not self._deps.budget.take_call():
            raise ToolError(OUT_OF_CALLS)
        if len(earlier) >= CALLS_PER_STEP:
            raise ToolError(f"Not run: a step may make {CALLS_PER_STEP} calls at most.")
        most = self._deps.toolbox.traits(tool).per_step
        if most is not None and sum(s.mended.call.tool == tool for s in earlier) >= most:
            raise ToolError(f"Not run: a step may call {tool} {most} times at most.")

    async def _dispatch(self, slots: list[_PendingCall], tasks: list[asyncio.Task[None]]) -> None:
        running: dict[asyncio.Task[None], _PendingCall] = {}

        async def finish_one() -> None:
            done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                del running[task]
                task.result()

        for index, slot in enumerate(slots):
            while len(running) >= AT_ONCE or self._must_wait(slot, list(running.values())):
                await finish_one()
            tasks.append(asyncio.create_task(self._perform(slot, slots[:index])))
            running[tasks[-1]] = slot
        while running:
            await finish_one()

    def _must_wait(self, slot: _PendingCall, running: list[_PendingCall]) -> bool:
        if slot.admitted is None:
            return False
        try:
            slot.effects = self._gate.effects_now(slot.admitted.ticket)
        except Exception:
            return bool(running)  # it will fail in its turn, and say why
        return any(other.admitted and collide(slot.effects, other.effects) for other in running)

    async def _perform(self, slot: _PendingCall, earlier: list[_PendingCall]) -> None:
        twin = _twin(slot, earlier)
        if slot.admitted and not twin:
            await self._execute(slot, slot.admitted)
        if earlier:
            await earlier[-1].finished.wait()
        if twin and twin.result:
            slot.result = _again(twin.result)
        assert slot.result is not None
        result = slot.result
        if slot.may_be_spinning and all(other.identity != slot.identity for other in earlier):
            result = self._repetition.observe(*self._known_as(slot), result)
        await self._fold(slot, result)
        slot.finished.set()

    async def _execute(self, slot: _PendingCall, admitted: AuthorizedCall) -> None:
        self._announce(slot)
        began = slot.began = time.monotonic()
        context = CallContext(self._deps, admitted, self._ledger, slot.room, self._spawn)
        try:
            slot.result = await self._gate.execute(admitted, context)
        except Exception as error:
            self._fail(slot, error)
        finally:
            slot.ms = round((time.monotonic() - began) * 1000)

    async def _fold(self, slot: _PendingCall, result: Result) -> None:
        """Record a result, and only then show it."""
        call, room = slot.mended.call, slot.room
        notes = [clip(note, room // 4) for note in result.notes]
        if excerpt := result.faithful_excerpt:
            read, body = self._ledger.send(excerpt)
        else:
            spare = room - sum(len(note.encode(errors="replace")) + 1 for note in notes)
            read, body = None, clip(result.text, max(spare, room // 4))
        text = well_formed("\n".join([body, *notes])).rstrip("\n")
        text = text if text.strip() else "(no output)"

        slot.folded = True
        sources = tuple(str(e.path) for e in slot.effects if isinstance(e, Reads))
        await self._history.append(ToolOutput(call.id, call.tool, text, result.ok, read, sources))
        output = clip(text, EVENT_OUTPUT_BYTES)
        ended = ToolEnded(call.id, call.tool, slot.title, result.ok, slot.ms, output)
        await self._deps.recorder.trace(ended)
        if slot.began is None:
            self._announce(slot)
        self._deps.emit(ended)

    def _announce(self, slot: _PendingCall) -> None:
        self._deps.emit(ToolStarted(slot.mended.call.id, slot.mended.call.tool, slot.title))

    @staticmethod
    def _known_as(slot: _PendingCall) -> tuple[str, str, tuple[Effect, ...]]:
        return slot.identity, slot.mended.call.tool, slot.effects

    @staticmethod
    def _fail(slot: _PendingCall, error: Exception) -> None:
        slot.result = failure(error)
        slot.may_be_spinning = not (isinstance(error, Denied) and error.by_user)


def _twin(slot: _PendingCall, earlier: list[_PendingCall]) -> _PendingCall | None:
    """An identical read earlier in the step, with nothing since that could change its result."""
    if slot.admitted is None or not only_reads(slot.effects):
        return None
    for other in reversed(earlier):
        if other.admitted is None:
            continue
        if collide(slot.effects, other.effects):
            return None
        mine, theirs = slot.admitted.ticket, other.admitted.ticket
        if mine.tool is theirs.tool and mine.args == theirs.args:
            return other
    return None


def _again(result: Result) -> Result:
    """An excerpt is left to the ledger, which knows what to leave out."""
    if result.excerpt or len(result.text) < SENT_WHOLE_BELOW:
        return result
    return Result("The same as the identical call above.", ok=result.ok)


async def _stop(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
