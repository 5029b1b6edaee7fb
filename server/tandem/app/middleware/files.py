"""Middleware that tells the model about files: conflicts, outside changes and instructions."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from tandem.core.history.read_ledger import ReadLedger, lines_key, text_key
from tandem.core.messages import Message, Request, ToolOutput, User
from tandem.core.middleware import CallTool, Middleware
from tandem.core.ports import Proposal
from tandem.customizations.instructions import Instructions
from tandem.wording import listed
from tandem.workspace.amend import hidden_text
from tandem.workspace.file_layers import FileLayers
from tandem.workspace.view import ProjectView
from tandem_tools.contract import Reads, Result, Runs, ToolError, Writes
from tandem_tools.notebook import as_shown

from ..prompt.system import instruction_texts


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


class ExternalChanges(Middleware):
    """Tells the model when a file that it has read is changed by someone else.

    Only a hint: reads, edits and merges compare content, whether or not this notices.
    """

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


class FolderInstructions(Middleware):
    """Tells the model a subfolder's instructions once it works there.

    The history says what is known already, so a child run is told too, and so is a model
    whose history has been compacted.
    """

    def __init__(
        self,
        instructions: Instructions,
        root: Path,
        room: int,
        warn: Callable[[str], None],
        sources: Callable[[Iterable[Path]], tuple[str, ...]],
    ) -> None:
        self._sources = sources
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

    def after_calls(self, history: Sequence[Message]) -> User | None:
        """For the files of the step that has just ended."""
        latest = takewhile(lambda message: isinstance(message, ToolOutput), reversed(history))
        ids = tuple(f"{message.call}." for message in latest if isinstance(message, ToolOutput))
        # The id of a call that a tool made starts with that tool's.
        calls = [call for call in self._touched if f"{call}.".startswith(ids)]
        return self.for_paths([p for call in calls for p in self._touched.pop(call)], history)

    def for_paths(self, paths: Iterable[Path], history: Sequence[Message]) -> User | None:
        findings = self._instructions.findings
        known = len(findings)
        sections = {each: None for path in paths for each in self._instructions.for_path(path)}
        for finding in findings[known:]:
            if finding.status == "problem":
                self._warn_once(finding.described(self._root))
        due = {
            text: section.path
            for section in sections
            for text in instruction_texts([section], self._root, self._room, self._warn_once)
            if not any(isinstance(each, User) and text in each.text for each in history)
        }
        return User("\n\n".join(due), sources=self._sources(due.values())) if due else None

    def _warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._warn(text)
