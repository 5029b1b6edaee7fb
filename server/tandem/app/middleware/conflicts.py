"""Tells the model when the user has typed over one of its edits."""

from pathlib import Path

from tandem.core.middleware import CallTool, Middleware
from tandem.core.ports import Proposal
from tandem.wording import listed
from tandem.workspace.view import ProjectView
from tandem_tools.contract import Result, Writes


class ConflictCheck(Middleware):
    """Asks the model, once for each file, to redo an edit that the user has typed over."""

    def __init__(self, view: ProjectView) -> None:
        self._view = view
        self._asked: set[Path] = set()

    async def around_tool(self, call: Proposal, proceed: CallTool) -> Result:
        """An edit clears a file's conflict, so tell the model that there was one."""
        written = {effect.path for effect in call.effects if isinstance(effect, Writes)}
        staged = [path for path in written - self._asked if self._view.stage.get(path)]
        layers = await self._view.read_layers_of(staged) if staged else {}
        result = await proceed()
        if not result.ok or not (lost := [path for path, file in layers.items() if file.conflict]):
            return result
        return result.noting(f"[{self._conflict(lost)} Redo your earlier edit, if you have not.]")

    async def on_answer(self, answer: str) -> str | None:
        conflicts = [p for p in (await self._view.pending()).conflicts if p not in self._asked]
        if not conflicts:
            return None
        self._asked.update(conflicts)
        return (
            f"[{self._conflict(conflicts)} Read it, and redo your edit, move or deletion on top "
            "of it. Until you do, none of your change can be applied.]"
        )

    def _conflict(self, paths: list[Path]) -> str:
        names = listed([self._view.name_of(path) for path in paths])
        return f"Conflict: the user changed the same lines as you in {names}. Their text stays."


class ConflictRecheck(Middleware):
    """Checks an answer once more, since the user may type while hooks and `verify` run."""

    def __init__(self, check: ConflictCheck) -> None:
        self._check = check

    async def on_answer(self, answer: str) -> str | None:
        return await self._check.on_answer(answer)
