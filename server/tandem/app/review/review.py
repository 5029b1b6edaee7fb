"""Carries out the user's decisions on a chat's staged edits, and says what came of each."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from tandem.core.events import Emit, Notice
from tandem.errors import Refused
from tandem.frozen import Frozen
from tandem.journal.chat import Chat, TestRun
from tandem.journal.decisions import ApplyRecord, Decisions
from tandem.journal.questions_and_queue import Mailbox
from tandem.sandbox.git.repositories import forget_index_changes
from tandem.sandbox.layers.ignored import ignored_layers
from tandem.wording import listed
from tandem.workspace.amend import split_conflicts
from tandem.workspace.apply.apply import Applied, apply
from tandem.workspace.apply.plan import Editor
from tandem.workspace.disk.files import mode_for_new_files
from tandem.workspace.disk.names import diverted
from tandem.workspace.file_layers import FileLayers
from tandem.workspace.merge import hunks
from tandem.workspace.merge.moves import find_moves, with_other_halves
from tandem.workspace.merge.three_way import merge
from tandem.workspace.snapshots import still_matches
from tandem.workspace.stage import Change, Stage
from tandem.workspace.view import ProjectView

from ..events import Action, Decided
from ..frontend import Resolution
from ..present.status_lines import conflict_in
from ..project import Project
from .ignored import Taken
from .restage import reopen_conflicts, restore, sides_of, stage_reversal
from .undo import Undo

Record = Callable[[list[Change]], Awaitable[None]]
_ALL, _A_HUNK = "the edits to", "a hunk of"
PAST_TENSE = {"apply": "Applied", "discard": "Discarded", "undo": "Undid", "restore": "Restored"}
_MOST_NAMED = 5
_OF_PACKAGES = frozenset({"node_modules", "vendor", ".venv", "venv"})


class Review(Frozen):
    """Whoever changes a chat through this must hold the chat's lock."""

    project: Project
    chat: Chat
    view: ProjectView
    emit: Emit
    editor: Editor | None = None
    closed_files: Literal["disk", "editor"] = "disk"

    async def verified(self, *, record_lapse: bool = True) -> bool:
        """Whether `verify` passed on the files as they are now. Once it has lapsed, it stays so.

        An editor that only watches a terminal's chat turns `record_lapse` off: it has unsaved text
        that the terminal's Apply would not use.
        """
        passed_on = await self.chat.verified()
        holds = passed_on is not None and await still_matches(self.view, passed_on)
        if passed_on and not holds and record_lapse:
            await self.chat.lapse_verified(passed_on)
        return holds

    async def test_run(self) -> TestRun | None:
        """The chat's latest, if that was on the files as they are now."""
        last = await self.chat.test_run()
        return last if last and last.stamp and await still_matches(self.view, last.stamp) else None

    async def apply(self, paths: Collection[Path] | None = None, note: str = "") -> Decided:
        await self.view.follow_moves()
        staged = await self._entries(paths)
        result, id = await self._apply_and_record(staged, staged)
        return await self._conclude("apply", result, id, note=note if result.done else "")

    async def apply_with_ignored(
        self, paths: Collection[Path], ignored: Taken, note: str = ""
    ) -> Decided:
        """Apply staged `paths` and ignored files as one decision."""
        await self.view.follow_moves()
        staged = await self._entries(paths)
        result, id = await self._apply_and_record([*staged, *ignored.changes], staged)
        folders = [] if result.conflicts or result.refused else ignored.empty_folders
        if made := await asyncio.to_thread(_make_folders, folders, result.refused):
            id = await Decisions(self.chat).record_folders(id, made)
        if made and not result.done:
            note = f"Made the folder {self._named(made)}. {note}".rstrip()
        return await self._conclude("apply", result, id, note=note)

    async def apply_hunk(self, path: Path, hunk: str) -> Decided:
        whole, conflicting = await self._change_with_hunk(path, hunk)
        if len(await self._chosen([path])) > 1:
            return await self.apply([path])
        part = hunks.only(whole, hunk)
        result, id = await self._apply_and_record([part], [])
        # A conflicting entry stays as it is: the applied hunk merges away.
        if not (result.conflicts or result.refused or conflicting):
            self.view.stage.put(Change(path, part.new, whole.new))
            await self.chat.save_stage(self.view.stage)
        return await self._conclude("apply", result, id, what=_A_HUNK)

    async def discard(self, paths: Collection[Path] | None = None) -> Decided:
        chosen = await self._chosen(paths)
        dropped = [change for change in self.view.stage.changes() if change.path in chosen]
        self.view.stage.drop(chosen)
        return await self._record_discard(dropped, _ALL)

    async def discard_hunk(self, path: Path, hunk: str) -> Decided:
        whole, conflicting = await self._change_with_hunk(path, hunk)
        if len(await self._chosen([path])) > 1:
            return await self.discard([path])
        rest = hunks.without(whole, hunk)
        dropped = Change(path, rest.new, whole.new)
        if conflicting:
            without = await asyncio.to_thread(merge, whole.new, rest.new, conflicting.new, path)
            if without.conflict:
                raise Refused(f"Settle the conflict in {self.view.name_of(path)} first.")
            rest = replace(conflicting, new=without.state)
        self.view.stage.put(rest)
        return await self._record_discard([dropped], _A_HUNK)

    async def resolve(self, path: Path, choice: Resolution, hunk: str | None = None) -> Decided:
        """`mine` discards the staged lines that conflict. The other choices apply the file.

        With a `hunk`, the rest of the file's edits and conflicts stay staged.
        """
        await self.view.follow_moves()
        name, chosen = self.view.name_of(path), await self._chosen([path])
        files = await self.view.read_layers_of(chosen)
        if len(files) < len(chosen):
            raise Refused(f"{name} cannot be read.")
        if not any(now.conflict for now in files.values()):
            raise Refused(f"{name} has no conflict.")
        rest = None
        if hunk and len(files) == 1:
            files[path], rest = await asyncio.to_thread(self._one_conflict, files[path], hunk)
        sides = await asyncio.to_thread(sides_of, list(files.values()))
        try:
            states = [each.resolved(choice) for each in sides]
        except ValueError as error:
            raise Refused(f"{name} cannot be merged by hand: {error}.") from error
        entries = await self._entries([path])
        settled = [Change(s.path, s.user, state) for s, state in zip(sides, states, strict=True)]
        if choice == "mine":
            for change in [rest] if rest else settled:
                self.view.stage.put(change)
            dropped = [Change(s.path, s.mine, s.theirs) for s in sides if s.mine != s.theirs]
            what = "a conflicting hunk of" if rest else "the conflicting edits to"
            return await self._record_discard(dropped, what, "Your changes stay.", entries)
        result, id = await self._apply_and_record(settled, entries, rest)
        note = "Both sides are marked." if choice == "markers" and result.done else ""
        return await self._conclude("apply", result, id, note=note, what=_A_HUNK if rest else _ALL)

    def _one_conflict(self, now: FileLayers, hunk: str) -> tuple[FileLayers, Change | None]:
        """The file with only that hunk staged, and its entry without it, if there is more."""
        [sides] = sides_of([now])
        if (lines := hunks.old_lines(Change(now.path, sides.user, sides.theirs), hunk)) is None:
            raise self._stale(now.path)
        if not (parts := split_conflicts(now, lines)):
            return now, None
        rest = now.with_entry(parts[1])
        if rest.state == now.user and not rest.conflict:
            return now, None
        return now.with_entry(parts[0]), parts[1]

    async def undo(self, paths: Collection[Path] | None = None, only: int | None = None) -> Decided:
        async def write(stage: Stage, paths: Collection[Path], made: Collection[Path]) -> Applied:
            return await self._write(stage, paths, _unrecorded, made.__contains__)

        undo = Undo(self.chat, write, paths, only)
        await undo.run()
        id = undo.recorded[0] if len(undo.recorded) == 1 else None
        note = self._undo_note(undo)
        if reopened := await reopen_conflicts(self.view, undo.entries):
            await self.chat.save_stage(self.view.stage)
            names = self._named(entry.path for entry in reopened)
            note = f"{note} The conflict in {names} is staged again.".strip()
        if undo.result.conflicts:
            note = f"{note} `undo --stage` stages it, for you to settle.".strip()
        return replace(await self._conclude("undo", undo.result, id, note=note), undoing=only)

    async def stage_undo(self, paths: Collection[Path] | None, only: int | None) -> Decided:
        """Stage what an undo would do, so that its conflicts are settled like any others."""
        result = await stage_reversal(self.chat, self.view, paths, only)
        decided = describe("restore", replace(result, done=[]), self.view)
        if not result.done:
            return decided
        await self.chat.set_verified(None)
        files = sorted(self.view.name_of(change.path) for change in result.done)
        await Mailbox(self.chat).post(
            f"[The user staged an undo of your edits to {listed(files)}.]"
        )
        text = f"Staged the undo of the edits to {listed(files, _MOST_NAMED)}."
        return replace(decided, files=files, text=text if decided.ok else f"{text} {decided.text}")

    async def restore(self, only: int | None = None) -> Decided:
        self.project.check_exists()
        result = await restore(self.chat, self.view, only)
        if result == Applied():
            raise Refused(f"Chat {self.chat.id} has lost nothing that could be restored.")
        note = "They are staged again." if result.done else ""
        return await self._conclude("restore", result, None, note=note)

    def _undo_note(self, undo: Undo) -> str:
        if kept := [folder for folder, is_gone in undo.folders.items() if not is_gone]:
            return f"The folder {self._named(kept)} is no longer empty, so it stays."
        if undo.result != Applied():
            return ""
        if undo.folders:
            return f"Removed the folder {self._named(undo.folders)}."
        return (
            f"Nothing was undone: the last edits are not in {self._named(undo.absent)} now. "
            "They can be undone when they are back, say on their own branch."
        )

    def _named(self, paths: Iterable[Path]) -> str:
        return listed(sorted(set(map(self.view.name_of, paths))), 5)

    async def _apply_and_record(
        self, changes: Sequence[Change], entries: Sequence[Change], rest: Change | None = None
    ) -> tuple[Applied, int | None]:
        """Write `changes`. Once its file has landed, each of `entries` goes, or becomes `rest`."""
        moves = await self._moves()
        left = Stage(_under_umask(changes, moves))
        record = ApplyRecord(self.chat, entries, moves)
        paths = [change.path for change in changes]
        result = await self._write(left, paths, record.planned, self._may_remove)
        # A move leaves whole. With only its deletion staged, an undo and an apply would lose it.
        staying = with_other_halves((change.path for change in left), moves)
        taken = [entry.path for entry in entries if entry.path not in staying]
        self.view.stage.drop(taken)
        if rest and rest.path in taken:
            self.view.stage.put(rest)
        await record.finish(result.done, taken, *self.chat.stage_updates(self.view.stage))
        return result, record.id

    @property
    def _scratch(self) -> Path:
        return self.project.user_paths.for_sandbox(self.chat.id)

    def _may_remove(self, folder: Path) -> bool:
        """A folder that deletions empty goes too, unless a command left it standing."""
        top = self.view.folders.top_of(folder)
        layer = top and ignored_layers(self._scratch, self.view.folders)[top]
        return not (layer and layer.shows_folder(folder.relative_to(layer.root)))

    async def _write(
        self,
        stage: Stage,
        paths: Collection[Path],
        record: Record,
        removable: Callable[[Path], bool],
    ) -> Applied:
        self.project.check_exists()
        view = self.view
        async with self.project.lock() as repairs:
            for text in repairs:
                self.emit(Notice(text))
            return await apply(
                view.with_stage(stage),
                set(paths),
                editor=self.editor,
                closed_files=self.closed_files,
                record=record,
                removable=removable,
                records=self.project.folder,
            )

    async def _record_discard(
        self, dropped: list[Change], what: str, note: str = "", entries: Sequence[Change] = ()
    ) -> Decided:
        id, updates = None, self.chat.stage_updates(self.view.stage)
        if dropped:
            id = await Decisions(self.chat).record("discard", dropped, *updates, entries=entries)
        else:
            await self.chat.database.write(*updates)
        return await self._conclude("discard", Applied(dropped), id, note=note, what=what)

    async def _conclude(
        self, action: Action, result: Applied, id: int | None, *, note: str = "", what: str = _ALL
    ) -> Decided:
        unsaved = await self._unsaved(result) if action in ("apply", "undo") else []
        decided = describe(action, result, self.view, unsaved=unsaved, note=note, what=what)
        if decided.files:
            await self.chat.set_verified(None)
            if action in ("discard", "undo"):
                paths = [change.path for change in result.done]
                await asyncio.to_thread(forget_index_changes, self.view.root, self._scratch, paths)
            # The chat's next run must not assume that its edits are where it left them.
            verb = PAST_TENSE[action].lower()
            edits = "your edits to" if what == _ALL else "a part of your edits to"
            names = listed(_in_short(decided.files))
            await Mailbox(self.chat).post(f"[The user {verb} {edits} {names}.]")
        return replace(decided, decision=id if decided.files else None)

    async def _unsaved(self, result: Applied) -> list[Path]:
        users = self.view.with_stage(Stage())
        layers = await users.read_layers_of(
            c.path for c in result.done if users.buffers.get(c.path)
        )
        return await asyncio.to_thread(
            lambda: [path for path, now in layers.items() if now.differs_from_disk()]
        )

    async def _change_with_hunk(self, path: Path, hunk: str) -> tuple[Change, Change | None]:
        """The part of the file's change that merges cleanly, and its entry if the rest does not."""
        await self.view.follow_moves()
        now = (await self.view.read_layers_of([path])).get(path)
        if now and now.entry:
            change = Change(path, now.user, now.state, now.entry.moved_from)
            if any(each.id == hunk for each in await asyncio.to_thread(hunks.hunks, change)):
                return change, now.entry if now.conflict else None
        raise self._stale(path)

    def _stale(self, path: Path) -> Refused:
        return Refused(f"That part of {self.view.name_of(path)} has changed since it was shown.")

    async def _chosen(self, paths: Collection[Path] | None) -> set[Path]:
        """The staged paths that `paths` select, with both halves of each move."""
        if paths is None:
            return {change.path for change in self.view.stage}
        if unknown := [self.view.name_of(path) for path in paths if not self.view.stage.get(path)]:
            raise Refused(f"Nothing is staged for {listed(sorted(unknown), 5)}.")
        return with_other_halves(paths, await self._moves())

    async def _entries(self, paths: Collection[Path] | None) -> list[Change]:
        return list(filter(None, map(self.view.stage.get, await self._chosen(paths))))

    async def _moves(self) -> dict[Path, Path]:
        return await asyncio.to_thread(find_moves, self.view.stage.changes())


def _under_umask(changes: Iterable[Change], moved: Collection[Path]) -> Iterator[Change]:
    """A new file whose mode nobody chose gets the one that this process gives new files."""
    mode = mode_for_new_files()
    for change in changes:
        if change.new and change.new.default_mode and not change.base and change.path not in moved:
            yield replace(change, new=replace(change.new, mode=mode, default_mode=False))
        else:
            yield change


def _make_folders(folders: Iterable[Path], refused: dict[Path, str]) -> list[Path]:
    """Returns those that were made, parents included. Failures are added to `refused`."""
    made: list[Path] = []
    for folder in (folder for folder in folders if not diverted(folder)):
        try:
            for missing in [each for each in (folder, *folder.parents) if not each.is_dir()][::-1]:
                missing.mkdir()
                made.append(missing)
        except OSError as error:
            refused[folder] = error.strerror or str(error)
    return made


async def _unrecorded(plan: list[Change]) -> None:
    """An undo that is interrupted is finished by undoing again."""


def _in_short(names: Iterable[str]) -> list[str]:
    """A folder of packages is named once, and last, so that it hides no other file."""
    own, packages = list[str](), dict[str, None]()
    for name in names:
        parts = name.split("/")
        depth = next((n for n, part in enumerate(parts, 1) if part in _OF_PACKAGES), None)
        if depth:
            packages["/".join(parts[:depth])] = None
        else:
            own.append(name)
    return [*own, *packages]


def describe(
    action: Action,
    result: Applied,
    view: ProjectView,
    *,
    unsaved: Iterable[Path] = (),
    note: str = "",
    what: str = "the edits to",
) -> Decided:
    def names(paths: Iterable[Path]) -> list[str]:
        return sorted({view.name_of(path) for path in paths})

    files, conflicts = names(change.path for change in result.done), names(result.conflicts)
    refused = {view.name_of(path): why for path, why in result.refused.items()}
    ok, named = not conflicts and not refused, listed(_in_short(files), _MOST_NAMED)
    parts = [f"{PAST_TENSE[action]} {what} {named}."] if files else []
    if conflicts:
        parts.append(conflict_in(conflicts))
    parts += [f"Not changed: {name} ({why})." for name, why in refused.items()][:_MOST_NAMED]
    if not ok and action == "apply":
        parts.append("The rest stays staged." if files else "The edits stay staged.")
    text = " ".join(filter(None, [*parts, note])) or "There was nothing to change."
    return Decided(action, ok, text, files, conflicts, refused, names(unsaved))
