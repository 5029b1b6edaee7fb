"""Runs one step's calls concurrently, with the same effect as running them in order."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from tandem.uninterrupted import uninterrupted
from tandem.wording import well_formed
from tandem_tools.contract import Effect, Result, ToolError, clip

from ..deps import RunDeps
from ..history.history import History
from ..history.read_ledger import SENT_WHOLE_BELOW, SHORT_RANGE, ReadLedger
from ..messages import Assistant, ToolOutput
from ..ports import RecordingFailed
from ..reply import RepairedCall
from .gate import AuthorizedCall, CallEvents, Denied, Gate, ValidCall, collide, failure, only_reads
from .repetition import RepetitionGuard
from .tool_context import OUT_OF_CALLS, CallContext, Spawn

AT_ONCE = 8
CALLS_PER_STEP = 128
MIN_RESULT_BYTES = 4_000

_INTERRUPTED = "Interrupted, outcome unknown: the run ended while this call was running."
_STEP_IMAGES, _STEP_IMAGE_BYTES = 20, 12_000_000
"""Providers refuse a request of over 20 or 32 MB, and compaction keeps the latest step whole."""
_NO_ROOM = "Not shown: this step's images fill a request. Ask for it again in a later step."
_OVERRULED = "Not run, since the user has told you what to do instead of an earlier call."
_NEVER_RAN = "Not run: the run ended first."


@dataclass
class _PendingCall:
    """One call on its way through the batch."""

    repaired: RepairedCall
    max_bytes: int
    identity: str
    events: CallEvents
    effects: tuple[Effect, ...] = ()
    valid: ValidCall | None = None
    """None if the call is not to run."""
    authorized: AuthorizedCall | None = None
    result: Result | None = None
    may_be_repeating: bool = True
    recorded: bool = False
    finished: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def may_change_files(self) -> bool:
        return bool(self.valid and self.effects) and not only_reads(self.effects)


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
        self._gate = Gate(deps, on_record=True)

    async def run(self, reply: Assistant, calls: Sequence[RepairedCall]) -> bool:
        """Record a reply, then give each call a result, however this ends. True if all succeed."""
        max_bytes = self._max_result_bytes(len(calls))
        batch = [self._pending(each, max_bytes) for each in calls]
        tasks: list[asyncio.Task[None]] = []
        try:
            await self._history.append(reply)
            await self._deps.budget.expect_calls(len(batch))
            for index, pending in enumerate(batch):
                self._admit(pending, batch[: min(index, CALLS_PER_STEP)])
            await self._dispatch(batch, tasks)
        except RecordingFailed:
            await uninterrupted(_stop(tasks))
            raise
        except BaseException:  # the user may cancel while a limit is ending the run
            await uninterrupted(self._abandon(batch, tasks))
            raise
        return all(pending.result and pending.result.ok for pending in batch)

    async def _abandon(self, batch: list[_PendingCall], tasks: list[asyncio.Task[None]]) -> None:
        await _stop(tasks)
        for pending in (pending for pending in batch if not pending.recorded):
            why = _INTERRUPTED if pending.events.has_started else _NEVER_RAN
            await self._record_result(pending, pending.result or Result(why, ok=False))

    def _pending(self, repaired: RepairedCall, max_bytes: int) -> _PendingCall:
        call = repaired.call
        events = CallEvents(self._deps, call.id, call.tool)
        return _PendingCall(repaired, max_bytes, call.tool + call.arguments, events)

    def _max_result_bytes(self, calls: int) -> int:
        """A step's results together must leave room in a small window."""
        model = self._deps.model
        share = max(3 * model.window // (2 * calls), MIN_RESULT_BYTES) if model.window else None
        return min(model.result_bytes, share or model.result_bytes)

    def _admit(self, pending: _PendingCall, earlier: list[_PendingCall]) -> None:
        call = pending.repaired.call
        try:
            self._check_counts(call.tool, earlier)
            if pending.repaired.fault:
                raise ToolError(pending.repaired.fault)
            valid = self._gate.validate(call.id, call.tool, pending.repaired.arguments)
            pending.events.title, pending.effects = valid.title, valid.proposal.effects
            pending.identity = call.tool + valid.args.model_dump_json()
            after_a_change = any(other.may_change_files for other in earlier)
            if not after_a_change and (
                blocked := self._repetition.block(*self._repetition_key(pending))
            ):
                pending.result, pending.may_be_repeating = blocked, False
            else:
                pending.valid = valid
        except Exception as error:
            self._fail(pending, error)

    async def _authorize(self, pending: _PendingCall, valid: ValidCall) -> None:
        try:
            valid = replace(valid, proposal=replace(valid.proposal, effects=pending.effects))
            pending.authorized = await self._gate.authorize(valid)
            pending.valid = pending.authorized.valid
            pending.events.title = pending.valid.title
        except Exception as error:
            pending.valid = None
            self._fail(pending, error)

    def _check_counts(self, tool: str, earlier: list[_PendingCall]) -> None:
        if not self._deps.budget.take_call():
            raise ToolError(OUT_OF_CALLS)
        if len(earlier) >= CALLS_PER_STEP:
            raise ToolError(f"Not run: a step may make {CALLS_PER_STEP} calls at most.")
        most = self._deps.toolbox.traits(tool).per_step
        if most is not None and sum(other.repaired.call.tool == tool for other in earlier) >= most:
            raise ToolError(f"Not run: a step may call {tool} {most} times at most.")

    async def _dispatch(self, batch: list[_PendingCall], tasks: list[asyncio.Task[None]]) -> None:
        running: dict[asyncio.Task[None], _PendingCall] = {}

        async def finish_one() -> None:
            done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                del running[task]
                task.result()

        async def until_due(pending: _PendingCall) -> None:
            while len(running) >= AT_ONCE or self._must_wait(pending, list(running.values())):
                await finish_one()

        for index, pending in enumerate(batch):
            # A call is judged when it is due, so the user decides on what earlier calls have done.
            await until_due(pending)
            if pending.valid and _is_overruled(batch[:index]) and not only_reads(pending.effects):
                pending.valid, pending.may_be_repeating = None, False
                pending.result = Result(_OVERRULED, ok=False)
            if pending.valid:
                await self._authorize(pending, pending.valid)
                await until_due(pending)  # a hook may have rewritten it
            tasks.append(asyncio.create_task(self._perform(pending, batch[:index])))
            running[tasks[-1]] = pending
        while running:
            await finish_one()

    def _must_wait(self, pending: _PendingCall, running: list[_PendingCall]) -> bool:
        if pending.valid is None:
            return False
        try:
            pending.effects = self._gate.effects_now(pending.valid)
        except Exception:
            return bool(running)  # it runs once the others finish, and reports the error then
        return any(
            other.authorized and collide(pending.effects, other.effects) for other in running
        )

    async def _perform(self, pending: _PendingCall, earlier: list[_PendingCall]) -> None:
        duplicate = _earlier_duplicate(pending, earlier)
        if pending.authorized and not duplicate:
            await self._execute(pending, pending.authorized)
        if earlier:
            await earlier[-1].finished.wait()
        if duplicate and duplicate.result:
            pending.result = _repeated_result(duplicate.result)
        assert pending.result is not None
        result = pending.result = _if_images_fit(pending.result, earlier)
        if pending.may_be_repeating and all(
            other.identity != pending.identity for other in earlier
        ):
            result = self._repetition.observe(*self._repetition_key(pending), result)
        await self._record_result(pending, await self._with_full_text(result, pending.max_bytes))
        pending.finished.set()

    async def _execute(self, pending: _PendingCall, authorized: AuthorizedCall) -> None:
        pending.events.effects = pending.effects
        pending.events.start()
        context = CallContext(self._deps, authorized, self._ledger, pending.max_bytes, self._spawn)
        try:
            pending.result = await context.execute(self._gate)
        except Exception as error:
            self._fail(pending, error)
        finally:
            pending.events.stop_clock()

    async def _with_full_text(self, result: Result, max_bytes: int) -> Result:
        """If the result will be cut, keep all of it, and say where."""
        keep = self._deps.keep_output
        if (
            keep
            and not result.excerpt
            and _fitted(result.text, result.notes, max_bytes) != result.text
        ):
            return result.noting(await keep(result.text))
        return result

    async def _record_result(self, pending: _PendingCall, result: Result) -> None:
        """Record a result, and only then show it."""
        call, max_bytes = pending.repaired.call, pending.max_bytes
        notes = [clip(note, max_bytes // 4) for note in result.notes]
        if excerpt := result.faithful_excerpt:
            read, body = self._ledger.send(excerpt)
        else:
            read, body = None, _fitted(result.text, notes, max_bytes)
        text = well_formed("\n".join([body, *notes])).rstrip("\n")
        text = text if text.strip() else "(no output)"

        pending.recorded = True
        sources = tuple(map(str, result.sources))
        files = self._ledger.take_changes()
        message = ToolOutput(
            call.id, call.tool, text, result.ok, read, sources, result.images, files
        )
        if result.said or result.keeps:
            message = replace(message, said=tuple(filter(None, [result.said])), keeps=result.keeps)
        pending.events.effects = pending.effects
        await pending.events.end(replace(result, text=text), partial(self._history.append, message))

    @staticmethod
    def _repetition_key(pending: _PendingCall) -> tuple[str, str, tuple[Effect, ...]]:
        return pending.identity, pending.repaired.call.tool, pending.effects

    @staticmethod
    def _fail(pending: _PendingCall, error: Exception) -> None:
        pending.result = failure(error)
        pending.may_be_repeating = not (isinstance(error, Denied) and error.by_user)


def _is_overruled(earlier: list[_PendingCall]) -> bool:
    return any(each.result and each.result.denied and each.result.said for each in earlier)


def _fitted(text: str, notes: Sequence[str], max_bytes: int) -> str:
    spare = max_bytes - sum(len(note.encode(errors="replace")) + 1 for note in notes)
    return clip(text, max(spare, max_bytes // 4))


def _if_images_fit(result: Result, earlier: list[_PendingCall]) -> Result:
    if not result.images:
        return result
    shown = [image for each in earlier if each.result for image in each.result.images]
    sizes = [len(image.data) for image in (*shown, *result.images)]
    fits = len(sizes) <= _STEP_IMAGES and sum(sizes) <= _STEP_IMAGE_BYTES
    if fits or not shown:
        return result
    return replace(result, images=()).noting(f"[{_NO_ROOM}]")


def _earlier_duplicate(pending: _PendingCall, earlier: list[_PendingCall]) -> _PendingCall | None:
    """An identical read earlier in the step, with nothing since that could change its result."""
    if pending.authorized is None or not only_reads(pending.effects):
        return None
    for other in reversed(earlier):
        if other.authorized is None:
            continue
        if collide(pending.effects, other.effects):
            return None
        mine, theirs = pending.authorized.valid, other.authorized.valid
        if mine.tool is theirs.tool and mine.args == theirs.args and mine.unknown == theirs.unknown:
            return other
    return None


def _repeated_result(result: Result) -> Result:
    """The result for a duplicate call. The read ledger shortens a long excerpt itself."""
    is_long = result.excerpt and len(result.excerpt.window) >= SHORT_RANGE
    if is_long or (len(result.text) < SENT_WHOLE_BELOW and not result.images):
        return result
    return Result("The same as the identical call above.", ok=result.ok)


async def _stop(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
