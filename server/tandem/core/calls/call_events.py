"""The two events of a tool call."""

import time
from collections.abc import Awaitable, Callable, Sequence

from tandem_tools.contract import Effect, clip

from ..deps import RunDeps
from ..events import Event, ToolEnded, ToolStarted
from .kinds import kind_of, paths_of

_OUTPUT_BYTES = 2_000


class CallEvents:
    """`parent` is the call that made this one, if the model did not."""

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
        self, ok: bool, output: str, record: Callable[[Event], Awaitable[None]] | None = None
    ) -> None:
        """Record the end, and only then show it. A call that never ran gets its start too.

        `record` is for a caller that has more to write in the same transaction.
        """
        self.stop_clock()
        ended = ToolEnded(
            self._call,
            self._tool,
            self.title,
            ok,
            self._ms or 0,
            clip(output, _OUTPUT_BYTES),
            kind_of(self.effects),
            paths_of(self.effects),
            parent=self._parent,
        )
        if not self.has_started:
            self.start()
        await (record or self._deps.recorder.trace)(ended)
        self._deps.emit(ended)
