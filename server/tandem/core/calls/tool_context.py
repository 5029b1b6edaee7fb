"""What a running tool can ask of the loop. Its nested calls go through the gate too."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

from tandem_tools.contract import Effect, Json, Result, Seen, Tool, ToolError, View

from ..deps import RunDeps
from ..events import inside
from ..history.seen_lines import text_key
from .call_events import CallEvents
from .gate import AuthorizedCall, Gate, as_result

Spawn = Callable[[str, str], Awaitable[Result]]
"""Runs a child for (call id, prompt)."""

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


@dataclass
class CallContext:
    deps: RunDeps
    authorized: AuthorizedCall
    seen: Seen
    room: int | None
    spawn: Spawn
    _numbers: "count[int]" = field(init=False, default_factory=lambda: count(1))

    def __post_init__(self) -> None:
        self._program_seen = ProgramSeen(self.seen)

    @property
    def view(self) -> View:
        return self.deps.view

    @property
    def callable_tools(self) -> Sequence[Tool[Any]]:
        return list(self.deps.toolbox.where(lambda traits: traits.for_programs))

    async def delegate(self, prompt: str) -> Result:
        return await self.spawn(self._id, prompt)

    async def require(self, effect: Effect) -> None:
        await Gate(self.deps).confirm(self.authorized, (effect,))

    async def call(self, tool: str, arguments: Json) -> Result:
        self.deps.budget.check_calls()
        deps = replace(
            self.deps,
            toolbox=self.deps.toolbox.where(lambda traits: traits.for_programs),
            emit=inside(self._id, self.deps.emit),
        )
        gate, call = Gate(deps), f"{self._id}.{next(self._numbers)}"
        events = CallEvents(deps, call, tool, parent=self._id)

        async def attempt() -> Result:
            if not deps.budget.take_call():
                raise ToolError(OUT_OF_CALLS)
            valid = gate.validate(call, tool, arguments)
            events.title, events.effects = valid.title, valid.proposal.effects
            events.start()
            authorized = await gate.authorize(valid)
            context = CallContext(deps, authorized, self._program_seen, None, self.spawn)
            return await gate.execute(authorized, context)

        result = self._note_reading(await as_result(attempt))
        await events.end(result.ok, result.text)
        return result

    def _note_reading(self, result: Result) -> Result:
        excerpt = result.faithful_excerpt
        if excerpt and len(excerpt.window) == len(excerpt.lines):
            self._program_seen.wrote(excerpt.path, "\n".join(excerpt.lines) + "\n")
        return replace(result, excerpt=excerpt)

    @property
    def _id(self) -> str:
        return self.authorized.valid.proposal.call
