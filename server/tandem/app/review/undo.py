"""Taking back what was applied. It is a merge, so the user's later work survives."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

from tandem.errors import Refused
from tandem.journal.chat import Chat
from tandem.journal.decisions import Decision, Decisions
from tandem.workspace.apply.apply import HELD_BACK, Applied
from tandem.workspace.disk.replace import remove_if_empty
from tandem.workspace.merge.moves import with_other_halves
from tandem.workspace.stage import Change, Stage

WriteFiles = Callable[[Stage, Collection[Path], Collection[Path]], Awaitable[Applied]]
"""Applies the given paths of a stage. The last argument is the folders that it may remove."""

_WRITTEN = ("apply", "command")


def undoable_files(decisions: Sequence[Decision]) -> list[Path]:
    """What an undo would take back, for offering it. After an undo, it is not offered again."""
    taken = [each for each in decisions if each.kind != "discard"]
    if not taken or taken[0].kind == "undo":
        return []
    latest = (each for each in taken if each.kind == "apply" and each.run == taken[0].run)
    return sorted({p for each in latest for p, status in each.files.items() if status == "applied"})


def still_applied(decisions: Sequence[Decision]) -> set[Path]:
    applies = (each for each in decisions if each.kind in _WRITTEN)
    return {path for each in applies for path, status in each.files.items() if status != "undone"}


def reversible(decisions: Sequence[Decision]) -> tuple[int, ...]:
    """The applies that can still be undone, and the discards and undos that can be restored."""
    return tuple(
        each.id
        for each in decisions
        if (set(each.files.values()) != {"undone"} if each.kind == "apply" else not each.restored)
    )


class Undo:
    """Undoes the apply `only`, else those of the latest run that has something to undo."""

    def __init__(
        self, chat: Chat, write: WriteFiles, paths: Collection[Path] | None, only: int | None
    ) -> None:
        self._chat, self._write, self._only = chat, write, only
        self._paths = None if paths is None else set(paths)
        self._decisions = Decisions(chat)
        self.result = Applied()
        self.recorded: list[int] = []
        """The ids of the decisions that it became: one for each apply that it took back."""
        self.absent: list[Path] = []
        """The files that do not hold the edit now, as on another branch."""
        self.entries: list[Change] = []
        """What was staged before the applies, where the undone changes do not tell."""
        self.folders: dict[Path, bool] = {}
        """The empty folders that had been applied, and whether each is gone now."""

    async def run(self) -> None:
        every = await self._decisions.all(commands=self._paths is not None)
        applies = list(filter(self._has_something_left, every))
        if not applies and self._only is not None:
            raise Refused(f"Decision {self._only} is not an apply that can still be undone.")
        if not applies:
            raise Refused(f"Chat {self._chat.id} has applied nothing that could be undone.")
        result = self.result
        for run in dict.fromkeys(each.run for each in applies):
            newly_absent = False
            for decision, paths in await self._parts(run, every):
                absent = await self._undo_apply(decision, paths)
                newly_absent |= any(decision.files[path] != "absent" for path in absent)
                self.absent += absent
            # Go back another run only once the user has been told that this one changes nothing.
            if result.done or result.conflicts or result.refused or self.folders or newly_absent:
                return

    def _has_something_left(self, decision: Decision) -> bool:
        if self._only not in (None, decision.id):
            return False
        return decision.kind in _WRITTEN and any(
            status != "undone" and (self._paths is None or path in self._paths)
            for path, status in decision.files.items()
        )

    async def _parts(self, run: int, every: Sequence[Decision]) -> list[tuple[Decision, set[Path]]]:
        """The run's applies, newest first, and what to undo of each.

        A file may have been taken in parts, and a move split by an apply that failed.
        """
        applies = [each for each in every if each.kind in _WRITTEN and each.run == run]
        moves = await self._decisions.moves(run)
        named = {
            each.id: set(each.files) if self._paths is None else self._paths & each.files.keys()
            for each in applies
            if self._has_something_left(each)
        }
        chosen = set[Path]().union(*named.values())
        halves = with_other_halves(chosen, moves) - chosen
        parts = [
            (each, named.get(each.id, set()) | (halves & each.files.keys())) for each in applies
        ]
        return [(each, paths) for each, paths in parts if paths]

    async def _undo_apply(self, decision: Decision, paths: set[Path]) -> list[Path]:
        """Returns the files that do not hold the change."""
        decisions = self._decisions
        changes = [
            c for c in await decisions.changes(decision) if decision.files[c.path] != "undone"
        ]
        moves = {change.path: change.moved_from for change in changes if change.moved_from}
        wanted = with_other_halves(paths, moves)
        folders = {c.path for c in changes if c.path in wanted and not (c.base or c.new)}
        await asyncio.to_thread(self._remove_folders, folders, decision.new_folders)
        wanted -= folders
        back = {source: destination for destination, source in moves.items()}
        stage = Stage(
            replace(c.reversed(), moved_from=back.get(c.path)) for c in changes if c.path in wanted
        )
        done = await self._write_what_can_be(stage, moves, decision.new_folders)
        self.result.done.extend(done)

        undone = {change.path for change in done}
        left = wanted - undone
        absent = [c.path for c in changes if c.path in left and not stage.get(c.path)]
        marks = [
            *decisions.mark_files(decision.id, undone | folders, "undone"),
            *decisions.mark_files(decision.id, absent, "absent"),
        ]
        # Recorded afterwards, since the apply's record already has the bytes that were removed.
        if done:
            edits = [replace(c.reversed(), moved_from=moves.get(c.path)) for c in done]
            entries = [each for each in await decisions.entries(decision) if each.path in undone]
            self.entries += entries
            self.recorded.append(await decisions.record("undo", edits, *marks, entries=entries))
        else:
            await self._chat.database.write(*marks)
        return absent

    def _remove_folders(self, folders: set[Path], made: frozenset[Path]) -> None:
        remove_if_empty(folders | {p for folder in folders for p in folder.parents if p in made})
        self.folders |= {folder: not folder.exists() for folder in folders}

    async def _write_what_can_be(
        self, stage: Stage, moves: dict[Path, Path], removable: Collection[Path]
    ) -> list[Change]:
        """An apply is all or nothing, so each file that stops it is left out of the next try."""
        total, done = self.result, list[Change]()
        while True:
            blocked = {*total.conflicts, *total.refused}
            held_back = with_other_halves(blocked, moves)
            paths = [change.path for change in stage if change.path not in held_back]
            attempt = await self._write(stage, paths, removable)
            done += attempt.done
            refused = {path: why for path, why in attempt.refused.items() if why != HELD_BACK}
            if not (attempt.conflicts or refused):
                break
            total.conflicts.extend(attempt.conflicts)
            total.refused.update(refused)
        for change in stage:
            if change.path not in blocked:
                total.refused[change.path] = "the other half of its move cannot be undone"
        return done
