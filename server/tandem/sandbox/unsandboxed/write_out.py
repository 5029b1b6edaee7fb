"""Outside the sandbox, the stage is on the disk for the length of one command."""

import asyncio
import os
import re
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import (
    AbstractAsyncContextManager,
    asynccontextmanager,
    nullcontext,
    suppress,
)
from dataclasses import replace
from pathlib import Path

from tandem.uninterrupted import uninterrupted
from tandem.workspace.disk.files import FileState
from tandem.workspace.disk.metadata import read_metadata
from tandem.workspace.disk.replace import state_at
from tandem.workspace.stage import Change
from tandem.workspace.text.file_text import FileText
from tandem.workspace.view import ProjectView
from tandem_tools.contract import ToolError

from ..layers import overlayfs
from ..result_notes import listing
from ..shared.mtimes import later_than
from .git_effects import GitEffects, GitWatch
from .project_lock import project_lock
from .write_and_restore import put_back, put_out, record_of
from .write_out_record import FILE, Entry, Record

_NOT_TAKEN_BACK = "Staged edits that were written out could not be taken back"
_STILL_STAGED = "Your edits to {} are still staged; only an edit can revert them."
_LEFT_IN_STASH = "A command left a git stash. It holds the edits to {}, which are still staged too."
_POPS = re.compile(r"\bgit\b.*\bstash\s+(pop|apply|branch)\b")

Around = Callable[[], AbstractAsyncContextManager[object]]


class WriteOut:
    """`record` is a private folder of this project. `consent` asks whether typing may be saved.

    `warn` tells the user what they must not miss, such as where a save was set aside.
    """

    def __init__(
        self,
        view: ProjectView,
        record: Path,
        *,
        allowed: bool,
        consent: Callable[[list[Path]], Awaitable[bool]],
        warn: Callable[[str], None] = lambda text: None,
    ) -> None:
        self._view = view
        self._folder = record
        self._allowed = allowed
        self._consent = consent
        self._warn = warn
        self._consented: set[Path] = set()
        self._mtimes: dict[Path, int] = {}
        self._stashed: dict[Path, FileState | None] = {}

    @asynccontextmanager
    async def staged(
        self, line: str = "", trial: ProjectView | None = None, around: Around = nullcontext
    ) -> AsyncGenerator[list[str]]:
        """The stage is on disk inside this block. The notes are complete when it is left.

        `line` is the command. With `trial`, that view's stage is written out, and nothing that
        happens to it is staged. `around` is entered while the disk is the user's, before and after.
        """
        view = trial or self._view
        await self.wait_for_clear_disk()
        while trial or view.stage:
            async with project_lock(self._folder) as notes:
                for notice in notes:
                    self._warn(notice)
                git = await asyncio.to_thread(GitWatch, [change.path for change in view.stage])
                stashed = [] if trial else await self._in_stash(git, line)
                record = await self._plan(view, but={entry.path for entry in stashed})
                if not (record.entries or stashed or trial):
                    break
                typed = {e.path for e in record.entries if e.typed != e.before} - self._consented
                if not typed:
                    async with around(), self._on_disk(record, stashed, git, notes, trial):
                        yield notes
                    return
            await self._ask(sorted(typed))  # outside the lock: an answer can take minutes
        async with around():
            yield []

    async def wait_for_clear_disk(self) -> None:
        """Until no staged edits are written out, by any chat."""
        if await asyncio.to_thread(os.path.exists, self._folder / FILE):
            async with project_lock(self._folder) as notices:
                for notice in notices:
                    self._warn(notice)

    def end_stashes(self) -> list[str]:
        """From now on, write out the edits that a stash holds too. Returns warnings."""
        paths, self._stashed = list(self._stashed), {}
        return [_LEFT_IN_STASH.format(listing(paths, self._view.name_of))] if paths else []

    @asynccontextmanager
    async def _on_disk(
        self,
        record: Record,
        stashed: list[Entry],
        git: GitWatch,
        notes: list[str],
        trial: ProjectView | None,
    ) -> AsyncGenerator[None]:
        ran, reached = False, list[Entry]()
        in_place_of_stashed = await asyncio.to_thread(_states_of, stashed)
        made = [*record.made, *(await asyncio.to_thread(record_of, stashed)).made]

        async def take_back() -> None:
            now = await asyncio.to_thread(_states_of, stashed)
            popped = [e for e in stashed if now.get(e.path) != in_place_of_stashed.get(e.path)]
            entries = [*reached, *popped]
            effects = await asyncio.to_thread(git.effects, entries if ran else [])
            gits = effects.paths
            rest = [entry for entry in entries if entry.path not in gits]
            notes.extend(await self._put_back(replace(record, entries=rest, made=made), ran, trial))
            if not trial:
                notes.extend(self._follow_git(effects, rest))

        try:
            await uninterrupted(self._put_out(record, reached))
            ran = True
            yield
        finally:
            await uninterrupted(take_back())

    async def _in_stash(self, git: GitWatch, line: str) -> list[Entry]:
        """The edits that stay off the disk, since git would refuse to pop over them."""
        pops = bool(_POPS.search(line))
        changes = [
            change
            for change in self._view.stage
            if pops or (change.path in self._stashed and self._stashed[change.path] == change.new)
        ]

        def held() -> list[Entry]:
            return [
                Entry(change.path, change.base, change.base, change.new, 0)
                for change in changes
                if git.is_stashed(change.path, change.new)
            ]

        entries = await asyncio.to_thread(held)
        self._stashed = {e.path: e.written for e in entries if e.path in self._stashed}
        return entries

    def _follow_git(self, effects: GitEffects, put_back: list[Entry]) -> list[str]:
        stage = self._view.stage
        for entry in put_back:
            self._stashed.pop(entry.path, None)
        for entry in effects.stashed:
            self._stashed[entry.path] = entry.written
            stage.put(Change(entry.path, entry.typed, entry.written))
        for entry in effects.committed:
            self._view.reloads.forget(entry.path)
            if (change := stage.get(entry.path)) and change.base == entry.written:
                continue  # a child run has edited it since
            stage.drop([entry.path])
        return [
            template.format(listing([entry.path for entry in entries], self._view.name_of))
            for template, entries in [
                ("Your edits to {} are committed, so they stay on disk.", effects.committed),
                ("Commands see {} without your edits until you pop the stash.", effects.stashed),
                (_STILL_STAGED, effects.replaced),
            ]
            if entries
        ]

    async def _plan(self, view: ProjectView, but: set[Path]) -> Record:
        layers = await view.read_layers_of(
            entry.path for entry in view.stage.changes() if entry.path not in but
        )
        changes = [
            Change(p, file.user, file.state)
            for p, file in layers.items()
            if file.user != file.state
        ]
        if changes and not self._allowed:
            raise ToolError(
                "Outside the sandbox a command needs the staged edits on disk, "
                'which apply = "never" forbids.'
            )
        try:
            return await asyncio.to_thread(self._record_of, changes)
        except OSError as error:
            raise ToolError(f"The staged edits cannot be written out: {error}") from error

    def _record_of(self, changes: list[Change]) -> Record:
        entries: list[Entry] = []
        for change in changes:
            found = overlayfs.status(change.path)
            mtime = later_than(self._mtimes.get(change.path, 0), found.st_mtime_ns if found else 0)
            self._mtimes[change.path] = mtime
            before = state_at(change.path)
            if before != change.new:
                metadata = read_metadata(change.path) if before and not before.link else None
                entries.append(Entry(change.path, before, change.base, change.new, mtime, metadata))
        return record_of(entries)

    async def _ask(self, paths: list[Path]) -> None:
        if not await self._consent(paths):
            raise ToolError(
                f"The command did not run: it needs {listing(paths, self._view.name_of)} on disk, "
                "and the user did not agree to saving their unsaved typing."
            )
        self._consented.update(paths)

    async def _put_out(self, record: Record, reached: list[Entry]) -> None:
        for entry in record.entries:
            self._view.reloads.expect(entry.path, entry.written)
        try:
            await asyncio.to_thread(put_out, record, self._folder, reached)
        except OSError as error:
            raise ToolError(f"The staged edits could not be written out: {error}") from error

    async def _put_back(self, record: Record, ran: bool, trial: ProjectView | None) -> list[str]:
        typing = {buffer.path: buffer.text for buffer in self._view.buffers}

        def by_user(path: Path, state: FileState | None) -> bool:
            text = typing.get(path)
            if state is None or text is None:
                return False
            # An editor may add the last line's end as it saves.
            return FileText(text).plain.rstrip() == FileText.decode(state.data, path).plain.rstrip()

        self._rebase(record)
        try:
            restored = await asyncio.to_thread(put_back, record, self._folder, by_user)
        except OSError as error:
            notice = f"{_NOT_TAKEN_BACK}: {error}. Tandem will try again."
            self._warn(notice)
            return [notice]
        for notice in restored.notices:
            self._warn(notice)
        self._rebase(record)
        for path, now in restored.displaced.items():
            self._view.reloads.expect(path, now)
        if trial:
            return restored.notices
        for entry in record.entries:
            if entry.path in restored.displaced:
                now = restored.displaced[entry.path]
                await self._view.stage_command_write(entry.path, entry.written, now)
        reverted = restored.untouched if ran else []
        removed = [entry.path for entry in reverted if entry.before is None]
        self._view.stage.drop(removed)
        # The cause may be a save by the user, so these edits stay staged.
        still_staged = [entry.path for entry in reverted if entry.before is not None]
        notes = [
            template.format(listing(paths, self._view.name_of))
            for template, paths in [
                ("Staged the command's changes to {}.", [*restored.displaced, *removed]),
                (_STILL_STAGED, still_staged),
            ]
            if paths
        ]
        return notes + restored.notices

    def _rebase(self, record: Record) -> None:
        """Correct the base of a child run's edits, which took written-out text for the user's."""
        for entry in record.entries:
            change = self._view.stage.get(entry.path)
            if change and change.base == entry.written:
                self._view.stage.put(Change(entry.path, entry.typed, change.new))


def _states_of(entries: list[Entry]) -> dict[Path, FileState | None]:
    states: dict[Path, FileState | None] = {}
    for entry in entries:
        with suppress(OSError):
            states[entry.path] = state_at(entry.path)
    return states
