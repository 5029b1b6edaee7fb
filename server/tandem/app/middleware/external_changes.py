"""Tells the model when a file that it has read is changed by someone else."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from tandem.core.history.read_ledger import ReadLedger, lines_key, text_key
from tandem.core.messages import Request, User
from tandem.core.middleware import CallTool, Middleware
from tandem.core.ports import Proposal
from tandem.wording import listed
from tandem.workspace.view import ProjectView
from tandem_tools.contract import Result, Runs, ToolError, Writes
from tandem_tools.notebook.cells import as_shown


class ExternalChanges(Middleware):
    """Only a hint: reads, edits and merges compare content, whether or not this notices."""

    def __init__(self, view: ProjectView) -> None:
        self.model_is_asked = asyncio.Event()
        self._view = view
        self._expected: dict[Path, int | None] = {}
        self._maybe_changed: set[Path] = set()
        self._versions = self._buffer_versions()
        self._ledger: ReadLedger | None = None

    async def expect(self, ledger: ReadLedger, may_read: Callable[[Path], bool]) -> None:
        """Take over what the model read in earlier runs. A file that is gone misleads nobody."""
        self._ledger = ledger
        for path, key in ledger.last_seen.items():
            if may_read(path) and (now := await self._current_key(path)) is not None:
                self._expected[path] = key
                self.noticed([path] if now != key else [])

    def noticed(self, paths: Iterable[Path]) -> None:
        self._maybe_changed.update(path for path in paths if path in self._expected)

    async def before_model(self, request: Request) -> Request:
        self.model_is_asked.set()
        return request

    async def around_tool(self, call: Proposal, proceed: CallTool) -> Result:
        stage, may_write = self._view.stage, any(isinstance(e, Runs) for e in call.effects)
        before = {path: stage.get(path) for path in self._expected} if may_write else {}
        result = await proceed()
        if result.excerpt:
            self._expected[result.excerpt.path] = lines_key(result.excerpt.lines)
        written = [path for path, entry in before.items() if stage.get(path) is not entry]
        written += (e.path for e in call.effects if result.ok and isinstance(e, Writes))
        for path in filter(self._expected.__contains__, written):
            key = self._expected[path] = await self._current_key(path)
            if self._ledger and key is not None:
                self._ledger.left(path, key)
        return result

    async def change_notice(self) -> User | None:
        before, self._versions = self._versions, self._buffer_versions()
        self.noticed(path for path, _ in before ^ self._versions)
        maybe_changed, self._maybe_changed = sorted(self._maybe_changed), set()
        changed = [p for p in maybe_changed if await self._current_key(p) != self._expected.get(p)]
        for path in changed:
            self._expected.pop(path, None)  # once is enough, until it reads the file again
        if not changed:
            return None
        names = listed([self._view.name_of(path) for path in changed])
        text = f"[Changed since you read it: {names}. Read again before you rely on it.]"
        return User(text, outdates=tuple(map(str, changed)))

    def _buffer_versions(self) -> set[tuple[Path, int]]:
        return {(buffer.path, buffer.version) for buffer in self._view.buffers}

    async def _current_key(self, path: Path) -> int | None:
        with suppress(ToolError):
            return text_key(await asyncio.to_thread(as_shown, path, await self._view.read(path)))
        return None
