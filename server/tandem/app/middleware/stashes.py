"""Ends the stashes that commands left, so that hooks and `verify` see the edits."""

from tandem.core.middleware import Middleware
from tandem.sandbox.shell import ChatShell


class EndStashes(Middleware):
    def __init__(self, shell: ChatShell) -> None:
        self._shell = shell

    async def on_answer(self, answer: str) -> str | None:
        self._shell.end_stashes()
        return None
