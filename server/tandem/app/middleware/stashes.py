"""Ends the stashes that commands left, so that hooks and `verify` see the edits."""

from collections.abc import Callable

from tandem.core.middleware import Middleware
from tandem.sandbox.project_shell import ProjectShell


class EndStashes(Middleware):
    def __init__(self, shell: ProjectShell, warn: Callable[[str], None]) -> None:
        self._shell, self._warn = shell, warn

    async def on_answer(self, answer: str) -> str | None:
        for warning in await self._shell.end_stashes():
            self._warn(warning)
        return None
