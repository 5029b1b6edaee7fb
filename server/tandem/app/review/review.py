"""Taking, dropping and taking back a chat's edits. No decision is final."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Literal

from tandem.errors import Refused
from tandem.journal.chat import Chat
from tandem.journal.decisions import ApplyRecord, Decision, Decisions
from tandem.journal.mailbox import Mailbox
from tandem.sandbox.unsandboxed.write_out import project_lock
from tandem.wording import listed
from tandem.workspace.apply.apply import HELD_BACK, Applied, Editor, apply
from tandem.workspace.fingerprint import still_matches
from tandem.workspace.merge import hunks
from tandem.workspace.merge.moves import find_moves, with_other_halves
from tandem.workspace.stage import Change, Stage
from tandem.workspace.view import ProjectView

from ..project import Project

log = logging.getLogger(__name__)

Record = Callable[[list[Change]], Awaitable[None]]
Verb = Literal["Applied", "Discarded", "Undid"]


@dataclass(frozen=True)
class Outcome:
    """Files are named relative to the project."""

    verb: Verb
    files: list[str]
    conflicts: list[str] = field(default_factory=list[str])
    refused: dict[str, str] = field(default_factory=dict[str, str])
    note: str = ""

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
        return " ".join(filter(None, [*parts, self.note])) or "There was nothing to change."


@dataclass(frozen=True)
class Review:
    """Whoever changes a chat through this holds the chat's lock."""

    project: Project
    chat: Chat
    view: ProjectView
    editor: Editor | None = None
    closed_files: Literal["disk", "editor"] = "disk"

    async def verified(self) -> bool:
        """Whether `verify` passed on the files as they are now. Once it has lapsed, it stays so."""
        passed_on = await self.chat.verified()
        holds = passed_on is not None and await still_matches(self.view, passed_on)
        if passed_on and not holds:
            await self.chat.set_verified(None)
        return holds

    def must_be(self, fingerprint: str) -> None:
        """A yes to one change is no yes to what a later run made of it."""
        if self.view.stage.fingerprint() != fingerprint:
            raise Refused("The staged edits have changed since they were shown.")

    async def apply(self, paths: Collection[Path] | None = None) -> Outcome:
        return await self._take(self.view, await self._chosen(paths))

    async def apply_hunk(self, path: Path, hunk: str) -> Outcome:
        whole = await self._with_hunk(path, hunk)
        if len(await self._chosen([path])) > 1:
            return await self.apply([path])
        part = hunks.only(whole, hunk)
        outcome = await self._take(self._view_of([part]), [path])
        if outcome.ok:
            self.view.stage.put(Change(path, part.new, whole.new))
            await self.chat.save_stage(self.view.stage)
        return outcome

    async def discard(self, paths: Collection[Path] | None = None) -> Outcome:
        chosen = await self._chosen(paths)
        dropped = [change for change in self.view.stage.changes() if change.path in chosen]
        self.view.stage.drop(chosen)
        return await self._discarded(dropped)

    async def discard_hunk(self, path: Path, hunk: str) -> Outcome:
        whole = await self._with_hunk(path, hunk)
        if len(await self._chosen([path])) > 1:
            return await self.discard([path])
        rest = hunks.without(whole, hunk)
        self.view.stage.put(rest)
        return await self._discarded([Change(path, rest.new, whole.new)])

    async def undo(self, paths: Collection[Path] | None = None) -> Outcome:
        """Reverse what was applied of the latest run. It is a merge, so later typing survives."""
        decisions = Decisions(self.chat)
        applies = [each for each in await decisions.all() if _undoable(each, paths)]
        if not applies:
            raise Refused(f"Chat {self.chat.id} has applied nothing that could be undone.")
        result, absent = Applied(), list[Path]()
        for _, of_one_run in groupby(applies, lambda each: each.run):
            is_news = False
            for decision in of_one_run:  # a file that was taken in parts comes back in parts
                absent = await self._undo_apply(decision, paths, result)
                is_news |= any(decision.files[path] != "absent" for path in absent)
            if result.done or result.conflicts or result.refused or is_news:
                break
        outcome = self._outcome("Undid", result)
        if absent and outcome.ok and not outcome.files:
            note = (
                f"Nothing was undone: the last edits are not in {listed(self._names(absent), 5)} "
                "now. They can be undone when they are back, say on their own branch."
            )
            outcome = replace(outcome, note=note)
        return await self._told(outcome)

    async def _undo_apply(
        self, decision: Decision, paths: Collection[Path] | None, total: Applied
    ) -> list[Path]:
        """Adds what it does to `total`. Returns the files that do not hold the change."""
        decisions = Decisions(self.chat)
        changes = [
            c for c in await decisions.changes(decision) if decision.files[c.path] != "undone"
        ]
        moves = {change.path: change.moved_from for change in changes if change.moved_from}
        wanted = with_other_halves(decision.files if paths is None else paths, moves)
        view = self._view_of(change.reversed() for change in changes if change.path in wanted)
        blocked, done = {*total.conflicts, *total.refused}, list[Change]()
        while True:  # an apply is all or nothing, so leave out each file that stops it
            held_back = with_other_halves(blocked, moves)
            left = [change.path for change in view.stage if change.path not in held_back]
            result = await self._write(view, left, _unrecorded, decision.new_folders.__contains__)
            done += result.done
            stopped_by = {path: why for path, why in result.refused.items() if why != HELD_BACK}
            total.conflicts.extend(result.conflicts)
            total.refused.update(stopped_by)
            if not (result.conflicts or stopped_by):
                break
            blocked |= {*result.conflicts, *stopped_by}
        for change in view.stage:
            if change.path not in blocked:
                total.refused[change.path] = "the other half of its move cannot be undone"
        undone = {change.path for change in done}
        absent = [
            change.path
            for change in changes
            if change.path in wanted - undone and not view.stage.get(change.path)
        ]
        marks = [
            *decisions.mark_files(decision.id, undone, "undone"),
            *decisions.mark_files(decision.id, absent, "absent"),
        ]
        total.done.extend(done)
        if done:
            edits = [replace(c.reversed(), moved_from=moves.get(c.path)) for c in done]
            await decisions.record("undo", edits, *marks)
        else:
            await self.chat.database.write(*marks)
        return absent

    async def _take(self, view: ProjectView, paths: Collection[Path]) -> Outcome:
        record = ApplyRecord(Decisions(self.chat), await self._moves())
        result = await self._write(view, paths, record.planned)
        await self.chat.database.write(
            *record.done(result.done), *self.chat.stage_updates(self.view.stage)
        )
        if result.done:
            await self.chat.set_verified(None)
        return await self._told(self._outcome("Applied", result))

    async def _write(
        self,
        view: ProjectView,
        paths: Collection[Path],
        record: Record,
        removable: Callable[[Path], bool] = lambda folder: True,
    ) -> Applied:
        check_root(self.view.root)
        async with project_lock(self.project.folder) as repairs:
            for notice in repairs:
                log.warning("%s", notice)
            return await apply(
                view,
                set(paths),
                editor=self.editor,
                closed_files=self.closed_files,
                record=record,
                removable=removable,
                records=self.project.folder,
            )

    async def _discarded(self, dropped: list[Change]) -> Outcome:
        updates = self.chat.stage_updates(self.view.stage)
        if dropped:
            await Decisions(self.chat).record("discard", dropped, *updates)
            await self.chat.set_verified(None)
        return await self._told(Outcome("Discarded", self._names(c.path for c in dropped)))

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

    async def _chosen(self, paths: Collection[Path] | None) -> set[Path]:
        """The staged paths that `paths` stand for: a move goes whole."""
        if paths is None:
            return {change.path for change in self.view.stage}
        if unknown := [path for path in paths if not self.view.stage.get(path)]:
            raise Refused(f"Nothing is staged for {listed(self._names(unknown), 5)}.")
        return with_other_halves(paths, await self._moves())

    async def _moves(self) -> dict[Path, Path]:
        return await asyncio.to_thread(find_moves, self.view.stage.changes())

    def _view_of(self, changes: Iterable[Change]) -> ProjectView:
        return ProjectView(self.view.root, self.view.buffers, Stage(changes))

    def _outcome(self, verb: Verb, result: Applied) -> Outcome:
        files = self._names(change.path for change in result.done)
        refused = {self.view.name_of(path): why for path, why in result.refused.items()}
        return Outcome(verb, files, self._names(result.conflicts), refused)

    def _names(self, paths: Iterable[Path]) -> list[str]:
        return sorted({self.view.name_of(path) for path in paths})


def check_root(root: Path) -> None:
    if not root.is_dir():
        raise Refused(
            f"The project's folder {root} is gone. If it has moved, run this at its new place: "
            f"tandem chats --moved-from {root}"
        )


def _undoable(decision: Decision, paths: Collection[Path] | None) -> bool:
    return decision.kind == "apply" and any(
        status != "undone" and (paths is None or path in paths)
        for path, status in decision.files.items()
    )


async def _unrecorded(plan: list[Change]) -> None:
    """An undo is recorded afterwards: the apply's record already has the bytes that it removes."""
