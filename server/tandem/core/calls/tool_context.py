"""What a running tool can ask of the loop. Its nested calls go through the gate too."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import count
from pathlib import Path
from typing import Any, cast
from uuid import uuid4

from tandem.frozen import Frozen
from tandem_tools.contract import Effect, Json, Reads, Result, Role, Seen, Tool, ToolError, View

from ..deps import RunDeps
from ..events import inside
from ..history.read_ledger import text_key
from .gate import AuthorizedCall, CallEvents, Gate, ValidCall, as_result, failure

Spawn = Callable[[str, str, Role | None, set[Path]], Awaitable[Result]]
"""Runs a child for (call id, prompt, role, the files that the call has read)."""

OUT_OF_CALLS = "Not run: the run's budget of tool calls is spent."


class ProgramSeen:
    """What a calling program knows. Nothing that it reads counts as seen by the model."""

    def __init__(self, model: Seen) -> None:
        self._model = model
        self._texts: dict[Path, int] = {}

    def knows(self, path: Path, text: str) -> bool:
        mine = self._texts.get(path) == text_key(text)
        return mine or self._model.knows(path, text)

    def wrote(self, path: Path, text: str) -> None:
        self._texts[path] = text_key(text)

    def edited(self, path: Path, before: str, after: str) -> None:
        if self.knows(path, before):
            self.wrote(path, after)


class ProgramCalls:
    """Calls that no model made: a tool's, or those of the command that a prompt names."""

    def __init__(self, deps: RunDeps, seen: Seen, spawn: Spawn, parent: str | None) -> None:
        self._deps, self._spawn, self._parent = deps, spawn, parent
        self._seen = ProgramSeen(seen)
        self._prefix = parent or f"prompt-{uuid4().hex[:8]}"
        self._numbers = count(1)
        self.sources: set[Path] = set()
        """The files that the results so far came from."""

    async def call(self, tool: str, arguments: Json) -> Result:
        self._deps.budget.check_calls()
        nested = self._nested(tool, arguments)

        async def attempt() -> Result:
            await self._deps.budget.expect_calls(1)
            valid = nested.validate()
            nested.events.start()
            return await nested.execute(await nested.gate.authorize(valid), self._seen)

        result = self._note_reading(await as_result(attempt))
        await nested.events.end(result)
        return result

    async def call_all(self, calls: Sequence[tuple[str, Json]], seen: Seen) -> list[Result]:
        await self._deps.budget.expect_calls(len(calls))
        allowed: list[tuple[_NestedCall, AuthorizedCall]] = []
        for nested in (self._nested(tool, arguments) for tool, arguments in calls):
            try:
                earlier = [authorized.valid for _, authorized in allowed]
                allowed.append((nested, await nested.gate.authorize(nested.validate(), earlier)))
            except ToolError as error:
                await nested.events.end(failure(error))
                raise
        results: list[Result] = []
        for nested, authorized in allowed:
            nested.events.start()
            result = await as_result(partial(nested.execute, authorized, seen))
            await nested.events.end(result)
            if not result.ok:
                raise ToolError("\n".join([result.text, *result.notes]))
            results.append(result)
        return results

    def _nested(self, tool: str, arguments: Json) -> "_NestedCall":
        deps = replace(
            self._deps,
            toolbox=self._deps.toolbox.where(lambda traits: traits.for_programs),
            emit=inside(self._parent, self._deps.emit) if self._parent else self._deps.emit,
        )
        call = f"{self._prefix}.{next(self._numbers)}"
        events = CallEvents(deps, call, tool, parent=self._parent)
        return _NestedCall(deps, call, tool, arguments, events, self._spawn, self.sources)

    def _note_reading(self, result: Result) -> Result:
        excerpt = result.faithful_excerpt
        if excerpt and len(excerpt.window) == len(excerpt.lines):
            self._seen.wrote(excerpt.path, "\n".join(excerpt.lines) + "\n")
        return replace(result, excerpt=excerpt)


class _PinnedView:
    """A view in which each name leads where it led when the call was judged.

    A job can turn a link at any moment, and the tool would then open a file that nobody allowed.
    """

    def __init__(self, view: View) -> None:
        self._view = view

    @cached_property
    def locate(self) -> object:
        return cache(self._view.locate)

    @cached_property
    def locate_destination(self) -> object:
        return cache(self._view.locate_destination)

    def __getattr__(self, name: str) -> object:
        return getattr(self._view, name)


@dataclass
class CallContext:
    deps: RunDeps
    authorized: AuthorizedCall
    seen: Seen
    room: int | None
    spawn: Spawn

    def __post_init__(self) -> None:
        self._id = self.authorized.valid.proposal.call
        self._calls = ProgramCalls(self.deps, self.seen, self.spawn, self._id)
        self._view = cast(View, _PinnedView(self.deps.view))

    async def execute(self, gate: Gate) -> Result:
        """Run the call. Its result names all its sources, those of its nested calls too."""
        effects = gate.effects_now(self.authorized.valid, self.view)
        result = await gate.execute(self.authorized, effects, self)
        read = {effect.path for effect in effects if isinstance(effect, Reads)}
        return replace(
            result, sources=tuple(sorted({*result.sources, *self._calls.sources, *read}))
        )

    @property
    def view(self) -> View:
        return self._view

    @property
    def callable_tools(self) -> Sequence[Tool[Any]]:
        return list(self.deps.toolbox.where(lambda traits: traits.for_programs))

    async def delegate(self, prompt: str, role: Role | None = None) -> Result:
        return await self.spawn(self._id, prompt, role, self._calls.sources)

    async def require(self, effect: Effect) -> None:
        await Gate(self.deps).confirm(self.authorized, (effect,))
        if isinstance(effect, Reads):
            self._calls.sources.add(effect.path)

    async def call(self, tool: str, arguments: Json) -> Result:
        return await self._calls.call(tool, arguments)

    async def call_all(self, calls: Sequence[tuple[str, Json]]) -> list[Result]:
        return await self._calls.call_all(calls, self.seen)


class _NestedCall(Frozen):
    deps: RunDeps
    id: str
    tool: str
    arguments: Json
    events: CallEvents
    spawn: Spawn
    sources: set[Path]
    """Its caller's, to which it adds."""

    @property
    def gate(self) -> Gate:
        return Gate(self.deps)

    def validate(self) -> ValidCall:
        if not self.deps.budget.take_call():
            raise ToolError(OUT_OF_CALLS)
        valid = self.gate.validate(self.id, self.tool, self.arguments)
        self.events.title, self.events.effects = valid.title, valid.proposal.effects
        return valid

    async def execute(self, authorized: AuthorizedCall, seen: Seen) -> Result:
        result = await CallContext(self.deps, authorized, seen, None, self.spawn).execute(self.gate)
        self.sources.update(result.sources)
        return result
