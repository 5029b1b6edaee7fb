"""Detects a model that repeats itself: warns it, then blocks its calls, then stops the run."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from tandem_tools.contract import Effect, Reads, Result, Runs, View, Writes

from ..ports import Stop

REPEATS = 3
FAILED_EDITS = 6
BLOCKS = 3


@dataclass
class _Streak:
    outcome: int | None
    """A hash of the result; None for any failure."""
    length: int = 0

    @property
    def complaint(self) -> str:
        what = "failed" if self.outcome is None else "given the same result"
        return f"this same call has {what} {self.length} times"


class RepetitionGuard:
    """Every count starts again when the view changes, so real work is never stopped."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._revision = view.revision
        self._streaks: dict[Hashable, _Streak] = {}
        self._failed_edits = 0
        self._blocks: list[str] = []
        self._this_step: Literal["quiet", "warned", "blocked"] = "quiet"

    def block(self, call: Hashable, tool: str, effects: Sequence[Effect]) -> Result | None:
        """The result for a call that should not even run.

        Reads and staged edits are cheap and harmless, so they run and are judged by how it went.
        """
        self._follow_view()
        streak = self._streaks.get(call)
        if not streak or streak.length < REPEATS or _harmless(effects):
            return None
        return self._blocked(tool, streak.complaint)

    def observe(
        self, call: Hashable, tool: str, effects: Sequence[Effect], result: Result
    ) -> Result:
        self._follow_view()
        outcome = hash((result.text, result.images)) if result.ok else None
        streak = self._streaks.get(call)
        if result.ok and not streak and any(isinstance(effect, Runs) for effect in effects):
            # A new command may have installed what was missing, so failed calls may be retried.
            self._streaks = {key: s for key, s in self._streaks.items() if s.outcome is not None}
        if not streak or streak.outcome != outcome:
            streak = self._streaks[call] = _Streak(outcome)
        streak.length += 1
        count, limit, complaint = streak.length, REPEATS, streak.complaint

        if any(isinstance(effect, Writes) for effect in effects):
            self._failed_edits = 0 if result.ok else self._failed_edits + 1
            if self._failed_edits >= FAILED_EDITS and count <= limit:
                count, limit = self._failed_edits, FAILED_EDITS
                complaint = f"{count} edits in a row have failed"

        if count == limit:
            self._this_step = "warned" if self._this_step == "quiet" else self._this_step
            return result.noting(f"Warning: {complaint}. Try something else, or it is blocked.")
        if count > limit and self._this_step != "warned":
            blocked = self._blocked(tool, complaint)
            if result.ok:
                return blocked
            return replace(blocked, notes=(result.text,), sources=result.sources)
        return result

    def check(self) -> None:
        """Called between steps. Only one block counts per step, so the model can react to it."""
        self._follow_view()
        self._this_step = "quiet"
        if len(self._blocks) >= BLOCKS:
            raise Stop("stuck", f"Stopped, because the model is stuck. {self._blocks[-1]}.")

    def forget_results(self) -> None:
        """After compaction the model has good cause to ask for things again."""
        self._streaks = {call: s for call, s in self._streaks.items() if s.outcome is None}

    def _blocked(self, tool: str, complaint: str) -> Result:
        if self._this_step != "blocked":
            self._blocks.append(f"{tool}: {complaint}")
        self._this_step = "blocked"
        advice = "Use what you have, take another approach, or say what is in your way."
        return Result(f"Blocked: {complaint}, and nothing has changed. {advice}", ok=False)

    def _follow_view(self) -> None:
        if self._revision != self._view.revision:
            self._revision = self._view.revision
            self._streaks, self._failed_edits, self._blocks = {}, 0, []


def _harmless(effects: Sequence[Effect]) -> bool:
    return bool(effects) and all(isinstance(effect, Reads | Writes) for effect in effects)
