"""Tells the model when the user has typed over one of its edits."""

import asyncio
from collections.abc import Iterable
from pathlib import Path

from tandem.core.middleware import CallTool, Middleware
from tandem.core.ports import Proposal
from tandem.wording import listed
from tandem.workspace.amend import hidden_text
from tandem.workspace.file_layers import FileLayers
from tandem.workspace.view import ProjectView
from tandem_tools.contract import Result, Writes


class ConflictCheck(Middleware):
    """Asks the model, once for each file, to redo an edit that the user has typed over."""

    def __init__(self, view: ProjectView) -> None:
        self._view = view
        self._asked: set[Path] = set()

    async def around_tool(self, call: Proposal, proceed: CallTool) -> Result:
        """After a write to a file with a conflict, say what has become of the conflicting edit."""
        written = {effect.path for effect in call.effects if isinstance(effect, Writes)}
        before = await self._conflicting(written)
        result = await proceed()
        if not (result.ok and before):
            return result
        after = await self._conflicting(before)
        for path, file in before.items():
            if path in after:
                outcome = "Your earlier edit is still not in the file, so redo it."
            else:
                outcome = "This takes the place of your earlier edit, so add what is missing of it."
            hidden = await asyncio.to_thread(hidden_text, after.get(path, file))
            result = result.noting(f"[{self._conflict([path])} {outcome}{hidden}]")
        return result

    async def on_answer(self, answer: str) -> str | None:
        conflicts = [p for p in (await self._view.pending()).conflicts if p not in self._asked]
        if not conflicts:
            return None
        self._asked.update(conflicts)
        return (
            f"[{self._conflict(conflicts)} Their text stays. Read it, and redo your edit, "
            "move or deletion on top of it. Until you do, none of your change can be applied.]"
        )

    async def _conflicting(self, paths: Iterable[Path]) -> dict[Path, FileLayers]:
        staged = [path for path in paths if self._view.stage.get(path)]
        layers = await self._view.read_layers_of(staged) if staged else {}
        return {path: file for path, file in layers.items() if file.conflict}

    def _conflict(self, paths: list[Path]) -> str:
        names = listed([self._view.name_of(path) for path in paths])
        return f"Conflict: the user changed the same lines as you in {names}."


class ConflictRecheck(Middleware):
    """Checks an answer once more, since the user may type while hooks and `verify` run."""

    def __init__(self, check: ConflictCheck) -> None:
        self._check = check

    async def on_answer(self, answer: str) -> str | None:
        return await self._check.on_answer(answer)
