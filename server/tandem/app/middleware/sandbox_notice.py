"""Tells a user, once, that commands run in a sandbox."""

import asyncio
from pathlib import Path

from tandem.core.events import Emit, Notice
from tandem.core.middleware import CallTool, Middleware
from tandem.core.ports import Proposal
from tandem_tools.contract import Result, Runs

_TEXT = (
    "Commands run in a sandbox, without asking: they have no network or home folder, and what "
    "they write is staged. To let one out, add a rule such as `unsandboxed(docker ps *)`, or set "
    '`sandbox = "off"`.'
)


class SandboxNotice(Middleware):
    def __init__(self, state: Path, emit: Emit) -> None:
        self._marker, self._emit = state / "told-of-sandbox", emit

    async def around_tool(self, call: Proposal, proceed: CallTool) -> Result:
        confined = any(isinstance(each, Runs) and not each.unsandboxed for each in call.effects)
        if confined and await asyncio.to_thread(self._is_first):
            self._emit(Notice(_TEXT, "info"))
        return await proceed()

    def _is_first(self) -> bool:
        try:
            self._marker.touch(exist_ok=False)
        except OSError:
            return False
        return True
