"""Every tool call passes through here: validate, authorize, record, execute."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from pydantic import BaseModel

from tandem.frozen import Frozen
from tandem.wording import well_formed
from tandem_tools.contract import (
    Connects,
    Context,
    Delegates,
    Effect,
    Json,
    Nests,
    Reads,
    Remembers,
    Result,
    Runs,
    Tool,
    ToolError,
    View,
    Writes,
    clip,
)

from ..deps import RunDeps
from ..events import CallKind, Event, Judged, ToolEnded, ToolStarted
from ..ports import Proposal, RecordingFailed, Ruling, Stop
from .toolbox import as_meant, unknown_arguments, validate

log = logging.getLogger(__name__)

_OUTPUT_BYTES = 2_000


class Denied(ToolError):
    def __init__(self, ruling: Ruling) -> None:
        super().__init__("\n".join([ruling.why, *ruling.notes]))
        self.by_user, self.said = ruling.by_user, ruling.said


class ValidCall(Frozen):
    """A call whose tool exists and whose arguments fit its schema."""

    tool: Tool[Any]
    args: BaseModel
    proposal: Proposal

    @property
    def title(self) -> str:
        return well_formed(self.tool.title(self.args))

    @property
    def unknown(self) -> str:
        """A note on the arguments that the tool does not take."""
        return unknown_arguments(self.tool, self.proposal.arguments)


class AuthorizedCall(Frozen):
    valid: ValidCall
    ruling: Ruling


class _Rehearsal:
    """All the context that a tool needs if it only stages. Its caller knows every file."""

    def __init__(self, view: View) -> None:
        self.view, self.seen = view, self

    def knows(self, path: Path, text: str) -> bool:
        return True

    def wrote(self, path: Path, text: str) -> None:
        pass

    def edited(self, path: Path, before: str, after: str) -> None:
        pass


class Gate:
    """Each method raises `ToolError` for a call that may not go further."""

    def __init__(self, deps: RunDeps, *, on_record: bool = False) -> None:
        """`on_record`: the calls are in the journal already, as part of the model's reply."""
        self._deps, self._on_record = deps, on_record

    def validate(self, call: str, name: str, arguments: Json) -> ValidCall:
        tool = self._deps.toolbox.find(name)
        arguments = as_meant(tool, arguments)
        args = validate(tool, arguments)

        def revise(other: Json) -> Proposal:
            return self.validate(call, name, other).proposal

        effects = tuple(tool.effects(args, self._deps.view))

        def rehearse(view: View) -> Awaitable[Result]:
            return tool.run(args, cast(Context, _Rehearsal(view)))

        rehearsals = (rehearse,) if tool.traits.only_stages else ()
        return ValidCall(tool, args, Proposal(call, name, arguments, effects, revise, rehearsals))

    async def authorize(self, valid: ValidCall, after: Sequence[ValidCall] = ()) -> AuthorizedCall:
        """`after` are the calls that will run first, and have not yet."""
        asked = valid.proposal
        if after and asked.rehearsals:
            earlier = [each for call in after for each in call.proposal.rehearsals]
            asked = replace(asked, rehearsals=(*earlier, *asked.rehearsals))
        ruling = await _deny_on_error(asked, partial(self._deps.authorizer.authorize, asked))
        if ruling.proposal is not asked:
            valid = self.validate(asked.call, asked.tool, ruling.proposal.arguments)
        await self._record(valid, ruling)
        return AuthorizedCall(valid, ruling)

    def effects_now(self, valid: ValidCall, view: View | None = None) -> tuple[Effect, ...]:
        return tuple(valid.tool.effects(valid.args, view or self._deps.view))

    async def confirm(self, authorized: AuthorizedCall, effects: tuple[Effect, ...]) -> None:
        """Judge a call again: an earlier one may have turned its path into a link."""
        earlier = authorized.ruling
        judge = partial(self._deps.authorizer.confirm, earlier, effects)
        ruling = await _deny_on_error(earlier.proposal, judge)
        if ruling is not earlier:
            await self._record(authorized.valid, ruling)

    async def execute(
        self, authorized: AuthorizedCall, effects: tuple[Effect, ...], context: Context
    ) -> Result:
        """`effects` are those that the call has now."""
        valid = authorized.valid
        await self.confirm(authorized, effects)
        call = replace(valid.proposal, effects=effects)
        run = partial(as_result, partial(self._run, valid, context))
        result = await self._deps.middleware.around_tool(call, run)
        result = result.noting(valid.unknown, *authorized.ruling.notes)
        redact = self._deps.redact
        return replace(result, text=redact(result.text), notes=tuple(map(redact, result.notes)))

    async def _run(self, valid: ValidCall, context: Context) -> Result:
        tool = valid.tool
        seconds = None if tool.traits.own_timeout else self._deps.budget.limits.tool_seconds
        clock = asyncio.timeout(seconds)
        waiting = self._deps.budget.clock_stopped if tool.traits.asks_user else nullcontext
        try:
            async with clock:
                with waiting():
                    return await tool.run(valid.args, context)
        except TimeoutError:
            if not clock.expired():
                raise
            raise ToolError(f"{tool.name} timed out after {seconds:g} seconds.") from None

    async def _record(self, valid: ValidCall, ruling: Ruling) -> None:
        call, allowed = valid.proposal, ruling.allowed is True
        about = paths_of(call.effects), call.arguments
        verdict = Judged(
            call.call, call.tool, valid.title, allowed, ruling.rule, ruling.why, *about
        )
        # A read has no effect until its result is recorded, so its verdict can go with that.
        if allowed and self._on_record and only_reads(call.effects):
            self._deps.recorder.trace_with_next(verdict)
        else:
            await self._deps.recorder.trace(verdict)
        if not allowed:
            raise Denied(ruling)


async def as_result(attempt: Callable[[], Awaitable[Result]]) -> Result:
    try:
        return await attempt()
    except Exception as error:
        return failure(error)


def failure(error: Exception) -> Result:
    """A call's failure is a result, unless it has to end the run."""
    if isinstance(error, Stop | RecordingFailed):
        raise error
    if isinstance(error, Denied):
        return Result(str(error), ok=False, said=error.said, denied=True)
    if isinstance(error, ToolError):
        return Result(str(error), ok=False)
    log.error("a call failed", exc_info=error)
    return Result(f"The call failed: {type(error).__name__}: {error}", ok=False)


async def _deny_on_error(proposal: Proposal, judge: Callable[[], Awaitable[Ruling]]) -> Ruling:
    """A broken authorizer denies."""
    try:
        return await judge()
    except (Stop, RecordingFailed):
        raise
    except Exception as error:
        log.exception("the authorizer failed")
        why = f"Denied, because authorization failed: {type(error).__name__}: {error}"
        return Ruling(False, proposal, "fail closed", why)


class CallEvents:
    """The two events of a tool call.

    `parent` is the call that made this one, if the model did not.
    """

    def __init__(self, deps: RunDeps, call: str, tool: str, parent: str | None = None) -> None:
        self._deps, self._call, self._tool, self._parent = deps, call, tool, parent
        self.title = ""
        self.effects: Sequence[Effect] = ()
        self._began: float | None = None
        self._ms: int | None = None

    @property
    def has_started(self) -> bool:
        return self._began is not None

    def start(self) -> None:
        self._began = time.monotonic()
        kind, paths = kind_of(self.effects), paths_of(self.effects)
        started = ToolStarted(self._call, self._tool, self.title, kind, paths, parent=self._parent)
        self._deps.emit(started)

    def stop_clock(self) -> None:
        """For a call that has finished, but whose result must wait for earlier ones."""
        if self._ms is None and self._began is not None:
            self._ms = round((time.monotonic() - self._began) * 1000)

    async def end(
        self, result: Result, record: Callable[[Event], Awaitable[None]] | None = None
    ) -> None:
        """Record the end, and only then show it. A call that never ran gets its start too.

        `record` is for a caller that has more to write in the same transaction.
        """
        self.stop_clock()
        ended = ToolEnded(
            self._call,
            self._tool,
            self.title,
            result.ok,
            self._ms or 0,
            clip(result.text, _OUTPUT_BYTES),
            kind_of(self.effects),
            paths_of(self.effects),
            result.denied,
            parent=self._parent,
        )
        if not self.has_started:
            self.start()
        await (record or self._deps.recorder.trace)(ended)
        self._deps.emit(ended)


def kind_of(effects: Sequence[Effect]) -> CallKind:
    """What a call does and to which files, for front ends that show an icon or follow along."""
    kinds: dict[type, CallKind] = {
        Nests: "other",
        Runs: "execute",
        Writes: "edit",
        Connects: "fetch",
        Reads: "read",
    }
    found = {type(effect) for effect in effects}
    for effect, kind in kinds.items():
        if effect in found:
            return kind
    return "other"


def paths_of(effects: Sequence[Effect]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(str(e.path) for e in effects if isinstance(e, Reads | Writes)))


def collide(these: Sequence[Effect], those: Sequence[Effect]) -> bool:
    """Whether two calls may not run side by side."""
    return any(_collide(this, that) for this in these for that in those)


def only_reads(effects: Sequence[Effect]) -> bool:
    return bool(effects) and all(isinstance(effect, Reads) for effect in effects)


def _collide(this: Effect, that: Effect) -> bool:
    match this, that:
        case (Reads(), Reads()) | (Delegates(), Delegates()):
            return False
        case (Reads(a) | Writes(a), Reads(b) | Writes(b)):
            # Folded, since on some file systems `A` and `a` are one file.
            pairs = zip(a.parts, b.parts, strict=False)
            return all(x.casefold() == y.casefold() for x, y in pairs)
        case (Remembers(), Remembers()):
            return True
        case _:
            # The others may do anything, even start the server that a later call connects to.
            narrow = Reads | Writes | Connects | Remembers
            return not (isinstance(this, narrow) and isinstance(that, narrow))
