"""Taking, dropping and taking back a chat's edits."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from tandem.journal.applies import ApplyRecord, forget_applied, last_applied
from tandem.journal.chat import Chat
from tandem.journal.mailbox import Mailbox
from tandem.sandbox.writeout import project_turn
from tandem.workspace import hunks
from tandem.workspace.apply import Applied, Editor, apply
from tandem.workspace.stage import Change, Stage
from tandem.workspace.view import ProjectView

from .checks import stamp
from .digest import listed
from .errors import Refused
from .project import Project

log = logging.getLogger(__name__)

Record = Callable[[list[Change]], Awaitable[None]]


@dataclass(frozen=True)
class Outcome:
    """Files are named relative to the project."""

    verb: Literal["Applied", "Discarded", "Undid"]
    files: list[str]
    conflicts: list[str] = field(default_factory=list[str])
    refused: dict[str, str] = field(default_factory=dict[str, str])

    @property
    def ok(self) -> bool:
        return not self.conflicts and not self.refused

    @property
    def summary(self) -> str:
        parts = [f"{self.verb} the edits to {listed(self.files, 5)}."] if self.files else []
        if self.conflicts:
            parts.append(f"Conflict: the same lines have changed in {listed(self.conflicts, 5)}.")
        parts += [f"Not changed: {name} ({why})." for name, why in list(self.refused.items())[:5]]
        if not self.ok and self.verb == "Applied":
            parts.append("The rest stays staged." if self.files else "The edits stay staged.")
        return " ".join(parts) or "There was nothing to change."


@dataclass(frozen=True)
class Review:
    """Whoever changes a chat through this holds the chat's lock."""

    project: Project
    chat: Chat
    view: ProjectView
    editor: Editor | None = None
    closed_files: Literal["disk", "editor"] = "disk"

    async def verified(self) -> bool:
        """Whether `verify` passed on the view as it is now. Once it has lapsed, it stays so."""
        passed_on = await self.chat.verified()
        holds = passed_on is not None and passed_on == await stamp(self.view)
        if passed_on and not holds:
            await self.chat.set_verified(None)
        return holds

    def must_be(self, fingerprint: str) -> None:
        """A yes to one change is no yes to what a later run made of it."""
        if self.view.stage.fingerprint() != fingerprint:
            raise Refused("The staged edits have changed since they were shown.")

    async def apply(self, paths: Collection[Path] | None = None) -> Outcome:
        self._must_be_staged(paths)
        return await self._take(self.view, paths)

    async def apply_hunk(self, path: Path, hunk: str) -> Outcome:
        whole = await self._with_hunk(path, hunk)
        part = hunks.only(whole, hunk)
        outcome = await self._take(self._view_of([part]), None)
        if outcome.ok:
            self.view.stage.put(Change(path, part.new, whole.new))
            await self.chat.save_stage(self.view.stage)
        return outcome

    async def discard(self, paths: Collection[Path] | None = None) -> Outcome:
        self._must_be_staged(paths)
        dropped = [change.path for change in self.view.stage] if paths is None else list(paths)
        self.view.stage.drop(dropped)
        return await self._discarded(dropped)

    async def discard_hunk(self, path: Path, hunk: str) -> Outcome:
        self.view.stage.put(hunks.without(await self._with_hunk(path, hunk), hunk))
        return await self._discarded([path])

    async def undo(self, paths: Collection[Path] | None = None) -> Outcome:
        """Reverse what was applied of the latest run. It is a merge, so later typing survives."""
        records = await last_applied(self.chat, paths)
        if not records:
            raise Refused(f"Chat {self.chat.id} has applied nothing that could be undone.")
        undone: list[Change] = []
        result = Applied([], [], {})
        while records and not (result.conflicts or result.refused):
            # A file that was taken in several goes comes back in as many, the newest first.
            newest = {change.path: id for id, change in reversed(records.items())}
            view = self._view_of(records[id].reversed() for id in newest.values())
            result = await self._write(view, None, _unrecorded)
            undone += result.done
            back = [id for path, id in newest.items() if not view.stage.get(path)]
            await forget_applied(self.chat, back)
            for id in newest.values():
                del records[id]
        return await self._told(
            self._outcome("Undid", Applied(undone, result.conflicts, result.refused))
        )

    async def _take(self, view: ProjectView, paths: Collection[Path] | None) -> Outcome:
        record = ApplyRecord(self.chat)
        result = await self._write(view, paths, record.planned)
        await record.landed(result.done, self.view.stage)
        if result.done:
            await self.chat.set_verified(None)
        return await self._told(self._outcome("Applied", result))

    async def _write(
        self, view: ProjectView, paths: Collection[Path] | None, record: Record
    ) -> Applied:
        async with project_turn(self.project.folder) as repairs:
            for notice in repairs:
                log.warning("%s", notice)
            editor, closed_files = self.editor, self.closed_files
            return await apply(view, paths, editor=editor, closed_files=closed_files, record=record)

    async def _discarded(self, paths: Iterable[Path]) -> Outcome:
        await self.chat.save_stage(self.view.stage)
        await self.chat.set_verified(None)
        return await self._told(Outcome("Discarded", self._names(paths)))

    async def _told(self, outcome: Outcome) -> Outcome:
        """The chat's next run must not take for granted what the user has done with its edits."""
        if outcome.files:
            news = f"[The user {outcome.verb.lower()} your edits to {listed(outcome.files)}.]"
            await Mailbox(self.chat).post(news)
        return outcome

    async def _with_hunk(self, path: Path, hunk: str) -> Change:
        pending = await self.view.pending()
        for change in pending.changes:
            if change.path == path and path not in pending.conflicts:
                found = await asyncio.to_thread(hunks.hunks, change)
                if any(each.id == hunk for each in found):
                    return change
        raise Refused(f"That part of {self.view.name_of(path)} has changed since it was shown.")

    def _must_be_staged(self, paths: Collection[Path] | None) -> None:
        if unknown := [path for path in paths or () if not self.view.stage.get(path)]:
            raise Refused(f"Nothing is staged for {listed(self._names(unknown), 5)}.")

    def _view_of(self, changes: Iterable[Change]) -> ProjectView:
        return ProjectView(self.view.root, self.view.buffers, Stage(changes))

    def _outcome(self, verb: Literal["Applied", "Undid"], result: Applied) -> Outcome:
        files = self._names(change.path for change in result.done)
        refused = {self.view.name_of(path): why for path, why in result.refused.items()}
        return Outcome(verb, files, self._names(result.conflicts), refused)

    def _names(self, paths: Iterable[Path]) -> list[str]:
        return sorted({self.view.name_of(path) for path in paths})


async def _unrecorded(plan: list[Change]) -> None:
    """An undo needs no record of its own: if it is interrupted, undoing again finishes it."""
