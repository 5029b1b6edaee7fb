"""Applying, discarding, undoing and restoring a chat's edits. No decision is final."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tandem.core.events import Emit, Notice
from tandem.errors import Refused
from tandem.journal.chat import Chat
from tandem.journal.decisions import ApplyRecord, Decisions
from tandem.journal.questions_and_queue import Mailbox
from tandem.sandbox.unsandboxed.write_out import project_lock
from tandem.wording import listed
from tandem.workspace.apply.apply import Applied, apply
from tandem.workspace.editor.port import Editor
from tandem.workspace.merge import hunks
from tandem.workspace.merge.moves import find_moves, with_other_halves
from tandem.workspace.stage import Change, Stage
from tandem.workspace.view import ProjectView
from tandem.workspace.view_fingerprint import still_matches

from ..events import Action, Decided
from ..project import Project
from .outcome import PAST_TENSE, describe
from .restage import restore
from .undo import Undo

Record = Callable[[list[Change]], Awaitable[None]]
_ALL, _A_HUNK = "the edits to", "a hunk of"


@dataclass(frozen=True)
class Review:
    """Whoever changes a chat through this must hold the chat's lock."""

    project: Project
    chat: Chat
    view: ProjectView
    emit: Emit
    editor: Editor | None = None
    closed_files: Literal["disk", "editor"] = "disk"

    async def verified(self) -> bool:
        """Whether `verify` passed on the files as they are now. Once it has lapsed, it stays so."""
        passed_on = await self.chat.verified()
        holds = passed_on is not None and await still_matches(self.view, passed_on)
        if passed_on and not holds:
            await self.chat.set_verified(None)
        return holds

    async def apply(self, paths: Collection[Path] | None = None, note: str = "") -> Decided:
        result = await self._apply_and_record(self.view.stage, await self._chosen(paths))
        return await self._conclude("apply", result, note=note if result.done else "")

    async def apply_hunk(self, path: Path, hunk: str) -> Decided:
        whole = await self._change_with_hunk(path, hunk)
        if len(await self._chosen([path])) > 1:
            return await self.apply([path])
        part = hunks.only(whole, hunk)
        result = await self._apply_and_record(Stage([part]), [path])
        if not (result.conflicts or result.refused):
            self.view.stage.put(Change(path, part.new, whole.new))
            await self.chat.save_stage(self.view.stage)
        return await self._conclude("apply", result, what=_A_HUNK)

    async def discard(self, paths: Collection[Path] | None = None) -> Decided:
        chosen = await self._chosen(paths)
        dropped = [change for change in self.view.stage.changes() if change.path in chosen]
        self.view.stage.drop(chosen)
        return await self._record_discard(dropped, _ALL)

    async def discard_hunk(self, path: Path, hunk: str) -> Decided:
        whole = await self._change_with_hunk(path, hunk)
        if len(await self._chosen([path])) > 1:
            return await self.discard([path])
        rest = hunks.without(whole, hunk)
        self.view.stage.put(rest)
        return await self._record_discard([Change(path, rest.new, whole.new)], _A_HUNK)

    async def undo(self, paths: Collection[Path] | None = None) -> Decided:
        async def write(stage: Stage, paths: Collection[Path], made: Collection[Path]) -> Applied:
            return await self._write(stage, paths, _unrecorded, made.__contains__)

        undo = Undo(self.chat, write, paths)
        await undo.run()
        note = ""
        if undo.result == Applied():
            names = listed(sorted({self.view.name_of(path) for path in undo.absent}), 5)
            note = (
                f"Nothing was undone: the last edits are not in {names} now. "
                "They can be undone when they are back, say on their own branch."
            )
        return await self._conclude("undo", undo.result, note=note)

    async def restore(self) -> Decided:
        self.project.check_exists()
        result = await restore(self.chat, self.view)
        if result == Applied():
            raise Refused(f"Chat {self.chat.id} has lost nothing that could be restored.")
        note = "They are staged again." if result.done else ""
        return await self._conclude("restore", result, note=note)

    async def _apply_and_record(self, stage: Stage, paths: Collection[Path]) -> Applied:
        record = ApplyRecord(Decisions(self.chat), await self._moves())
        result = await self._write(stage, paths, record.planned)
        await self.chat.database.write(
            *record.done(result.done), *self.chat.stage_updates(self.view.stage)
        )
        return result

    async def _write(
        self,
        stage: Stage,
        paths: Collection[Path],
        record: Record,
        removable: Callable[[Path], bool] = lambda folder: True,
    ) -> Applied:
        self.project.check_exists()
        view = self.view
        async with project_lock(self.project.folder) as repairs:
            for text in repairs:
                self.emit(Notice(text))
            return await apply(
                view if stage is view.stage else ProjectView(view.root, view.buffers, stage),
                set(paths),
                editor=self.editor,
                closed_files=self.closed_files,
                record=record,
                removable=removable,
                records=self.project.folder,
            )

    async def _record_discard(self, dropped: list[Change], what: str) -> Decided:
        if dropped:
            updates = self.chat.stage_updates(self.view.stage)
            await Decisions(self.chat).record("discard", dropped, *updates)
        return await self._conclude("discard", Applied(dropped), what=what)

    async def _conclude(
        self, action: Action, result: Applied, *, note: str = "", what: str = _ALL
    ) -> Decided:
        unsaved = await self._unsaved(result) if action in ("apply", "undo") else []
        decided = describe(action, result, self.view, unsaved=unsaved, note=note, what=what)
        if decided.files:
            await self.chat.set_verified(None)
            # The chat's next run must not assume that its edits are where it left them.
            verb = PAST_TENSE[action].lower()
            edits = "your edits to" if what == _ALL else "a part of your edits to"
            await Mailbox(self.chat).post(f"[The user {verb} {edits} {listed(decided.files)}.]")
        return decided

    async def _unsaved(self, result: Applied) -> list[Path]:
        users = ProjectView(self.view.root, self.view.buffers, Stage())
        layers = await users.read_layers_of(
            c.path for c in result.done if users.buffers.get(c.path)
        )
        return await asyncio.to_thread(
            lambda: [path for path, now in layers.items() if now.differs_from_disk()]
        )

    async def _change_with_hunk(self, path: Path, hunk: str) -> Change:
        pending = await self.view.pending()
        for change in pending.changes:
            if change.path == path and path not in pending.conflicts:
                found = await asyncio.to_thread(hunks.hunks, change)
                if any(each.id == hunk for each in found):
                    return change
        raise Refused(f"That part of {self.view.name_of(path)} has changed since it was shown.")

    async def _chosen(self, paths: Collection[Path] | None) -> set[Path]:
        """The staged paths that `paths` select, with both halves of each move."""
        if paths is None:
            return {change.path for change in self.view.stage}
        if unknown := [self.view.name_of(path) for path in paths if not self.view.stage.get(path)]:
            raise Refused(f"Nothing is staged for {listed(sorted(unknown), 5)}.")
        return with_other_halves(paths, await self._moves())

    async def _moves(self) -> dict[Path, Path]:
        return await asyncio.to_thread(find_moves, self.view.stage.changes())


async def _unrecorded(plan: list[Change]) -> None:
    """An undo that is interrupted is finished by undoing again."""
