"""The model's Memory notes share the fate of the edits that they came with."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tandem.core.events import Emit, Notice
from tandem.journal.chat import Chat
from tandem.journal.decisions import Decisions
from tandem.journal.notes import NoteChange, NotesOfRun, notes_by_run
from tandem.wording import listed
from tandem.workspace.folders import path_named
from tandem_tools.contract import ToolError

from .events import Decided
from .present.status_lines import brief
from .run.memory_file import MemoryFile


class ChatNotes:
    """The notes of a run that staged nothing go only with a rewind."""

    def __init__(self, chat: Chat, file: Path, emit: Emit) -> None:
        self._chat, self._emit, self._file = chat, emit, MemoryFile(file, emit)

    async def with_the_edits(self) -> str:
        """For the review: what a Discard would take back. Empty if there is nothing."""
        changes: list[NoteChange] = []
        for run in await notes_by_run(self._chat):
            if await self._is_staged(run) and not await self._decided(run, "apply"):
                withdrawn = self._file.withdrawn()
                changes += [each for each in run.changes if each.id not in withdrawn]
        if not changes:
            return ""
        return f"Memory has changed too, which Discard takes back: {_described(changes)}."

    async def follow(self, decided: Decided) -> Decided:
        """Notes go once all of their run's edits are discarded, and return with any of them."""
        if decided.action == "undo":
            return decided
        if decided.action != "discard":
            said = await self.keep_with(decided.files)
        else:
            files, changes = self._paths(decided.files), list[NoteChange]()
            for run in await notes_by_run(self._chat):
                is_over = run.files & files and not await self._is_staged(run)
                if is_over and not await self._decided(run, "apply"):
                    changes += run.changes
            said = await self._switch(changes, in_force=False)
        return replace(decided, text=f"{decided.text} {said}") if said else decided

    async def keep_with(self, names: Sequence[str]) -> str:
        """Put back the notes that came with edits to these files. Returns what to tell the user."""
        files, changes = self._paths(names), list[NoteChange]()
        for run in await notes_by_run(self._chat):
            if run.files & files - await self._decided(run, "discard"):
                changes += run.changes
        return await self._switch(changes, in_force=True)

    async def keep_run(self, run: int) -> None:
        """The attempt that has won is that run now."""
        for each in await notes_by_run(self._chat):
            if each.run == run:
                await self._switch(each.changes, in_force=True)

    async def rewind_to(self, copy: Chat) -> str:
        """Withdraw the notes that the chat's rewound copy lacks. Returns what to tell the user."""
        kept = {each.id for run in await notes_by_run(copy) for each in run.changes}
        changes = [each for run in await notes_by_run(self._chat) for each in run.changes]
        return await self._switch([each for each in changes if each.id not in kept], in_force=False)

    async def _switch(self, changes: Sequence[NoteChange], *, in_force: bool) -> str:
        if not changes:
            return ""
        try:
            done = await (self._file.put_back if in_force else self._file.withdraw)(changes)
        except ToolError as error:  # the decision on the edits stands
            self._emit(Notice(f"Memory could not be changed. {error}"))
            return ""
        verb = "Put back" if in_force else "Taken back"
        return f"{verb} in Memory: {_described(done)}." if done else ""

    async def _is_staged(self, run: NotesOfRun) -> bool:
        return not run.files.isdisjoint(await self._chat.staged_paths())

    async def _decided(self, run: NotesOfRun, kind: str) -> set[Path]:
        """The run's files that have had such a decision since, unless it was taken back."""
        return {
            path
            for each in await Decisions(self._chat).all()
            if each.kind == kind and each.run >= run.run and not each.restored
            for path, status in each.files.items()
            if path in run.files and status != "undone"
        }

    def _paths(self, names: Sequence[str]) -> set[Path]:
        return {path_named(self._chat.root, name) for name in names}


def _described(changes: Sequence[NoteChange]) -> str:
    parts: list[str] = []
    for change in changes:
        parts += [f"added “{brief(line.removeprefix('- '))}”" for line in change.added]
        parts += [f"removed “{brief(line.removeprefix('- '))}”" for _, line in change.removed]
    return listed(parts, 5)
