"""Tells the model a subfolder's instructions once it works there."""

from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from pathlib import Path

from tandem.core.messages import Message, ToolOutput, User
from tandem.core.middleware import CallTool, Middleware
from tandem.core.ports import Proposal
from tandem.customizations.instructions import Instructions
from tandem_tools.contract import Reads, Result, Writes

from ..prompt.instructions import instruction_texts


class FolderInstructions(Middleware):
    """The history says what is known already, so a child run is told too, and so is a model
    whose history has been compacted."""

    def __init__(
        self, instructions: Instructions, root: Path, room: int, warn: Callable[[str], None]
    ) -> None:
        self._instructions, self._root, self._room, self._warn = instructions, root, room, warn
        self._touched: dict[str, list[Path]] = {}
        self._warned: set[str] = set()

    async def around_tool(self, call: Proposal, proceed: CallTool) -> Result:
        paths = [each.path for each in call.effects if isinstance(each, Reads | Writes)]
        if isinstance(folder := call.arguments.get("workdir"), str) and folder.isprintable():
            paths.append((self._root / folder).resolve())
        if paths:
            self._touched.setdefault(call.call, []).extend(paths)
        return await proceed()

    def after_calls(self, history: Sequence[Message]) -> str:
        """For the files of the step that has just ended."""
        latest = takewhile(lambda message: isinstance(message, ToolOutput), reversed(history))
        ids = tuple(f"{message.call}." for message in latest if isinstance(message, ToolOutput))
        # The id of a call that a tool made starts with that tool's.
        calls = [call for call in self._touched if f"{call}.".startswith(ids)]
        return self.for_paths([p for call in calls for p in self._touched.pop(call)], history)

    def for_paths(self, paths: Iterable[Path], history: Sequence[Message]) -> str:
        findings = self._instructions.findings
        known = len(findings)
        sections = {each: None for path in paths for each in self._instructions.for_path(path)}
        for finding in findings[known:]:
            if finding.status == "problem":
                self._warn_once(finding.described(self._root))
        return "\n\n".join(
            text
            for section in sections
            for text in instruction_texts([section], self._root, self._room, self._warn_once)
            if not any(isinstance(each, User) and text in each.text for each in history)
        )

    def _warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._warn(text)
