"""Tells the model when a file that it has read is changed by someone else."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tandem.core.history.seen_lines import lines_key, text_key
from tandem.core.middleware import CallTool, Middleware
from tandem.core.ports import Proposal
from tandem.wording import listed
from tandem.workspace.view import ProjectView
from tandem_tools.contract import Result, ToolError, Writes


class ExternalChanges(Middleware):
    """Only a hint: reads, edits and merges compare content, whether or not this notices."""

    def __init__(self, view: ProjectView) -> None:
        self._view = view
        self._expected: dict[Path, int | None] = {}
        self._maybe_changed: set[Path] = set()
        self._versions = self._buffer_versions()

    def noticed(self, paths: Iterable[Path]) -> None:
        self._maybe_changed.update(path for path in paths if path in self._expected)

    async def around_tool(self, call: Proposal, proceed: CallTool) -> Result:
        result = await proceed()
        if result.excerpt:
            self._expected[result.excerpt.path] = lines_key(result.excerpt.lines)
        for effect in call.effects:
            if result.ok and isinstance(effect, Writes) and effect.path in self._expected:
                self._expected[effect.path] = await self._current_key(effect.path)
        return result

    async def change_notice(self) -> str | None:
        before, self._versions = self._versions, self._buffer_versions()
        self.noticed(path for path, _ in before ^ self._versions)
        maybe_changed, self._maybe_changed = sorted(self._maybe_changed), set()
        changed = [p for p in maybe_changed if await self._current_key(p) != self._expected.get(p)]
        for path in changed:
            self._expected.pop(path, None)  # once is enough, until it reads the file again
        if not changed:
            return None
        names = listed([self._view.name_of(path) for path in changed])
        return f"[Changed since you read it: {names}. Read again before you rely on it.]"

    def _buffer_versions(self) -> set[tuple[Path, int]]:
        return {(buffer.path, buffer.version) for buffer in self._view.buffers}

    async def _current_key(self, path: Path) -> int | None:
        with suppress(ToolError):
            return text_key(await self._view.read(path))
        return None
