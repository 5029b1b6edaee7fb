"""Outside the sandbox, the stage is on the disk for the length of one command."""

import asyncio
import os
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tandem.workspace.disk.files import FileState
from tandem.workspace.disk.metadata import read_metadata
from tandem.workspace.disk.replace import recover, state_at
from tandem.workspace.disk.write_record import unfinished
from tandem.workspace.stage import Change
from tandem.workspace.text.file_text import FileText
from tandem.workspace.view import ProjectView
from tandem_tools.contract import ToolError

from ..layers import overlayfs
from ..process.uninterrupted import uninterrupted
from ..result_notes import listing
from ..shared.mtimes import later_than
from .write_and_restore import put_back, put_out, record_of
from .write_out_record import FILE, Entry, Record, RecordError

if TYPE_CHECKING:
    from filelock import BaseFileLock

_POLL_SECONDS = 0.05
_NOT_TAKEN_BACK = "Staged edits that were written out could not be taken back"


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

    @asynccontextmanager
    async def staged(self, trial: ProjectView | None = None) -> AsyncGenerator[list[str]]:
        """The stage is on disk inside this block. The notes are complete when it is left.

        With `trial`, that view's stage is, and nothing that happens to it is staged.
        """
        # With nothing to write, another chat's edits must still leave the disk first.
        while trial or self._view.stage or os.path.exists(self._folder / FILE):  # noqa: ASYNC240
            async with project_lock(self._folder) as notes:
                for notice in notes:
                    self._warn(notice)
                record = await self._plan(trial or self._view)
                if not (record.entries or trial):
                    break
                typed = {e.path for e in record.entries if e.typed != e.before} - self._consented
                if not typed:
                    ran, reached = False, list[Entry]()
                    try:
                        await uninterrupted(self._put_out(record, reached))
                        ran = True
                        yield notes
                    finally:
                        record = replace(record, entries=reached)
                        notes += await uninterrupted(self._put_back(record, ran, trial))
                    return
            await self._ask(sorted(typed))  # outside the lock: an answer can take minutes
        yield []

    async def _plan(self, view: ProjectView) -> Record:
        layers = await view.read_layers_of(entry.path for entry in view.stage.changes())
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
        # The cause may be `git stash` or a save by the user, so these edits stay staged.
        still_staged = [entry.path for entry in reverted if entry.before is not None]
        notes = [
            template.format(listing(paths, self._view.name_of))
            for template, paths in [
                ("Staged the command's changes to {}.", [*restored.displaced, *removed]),
                ("Your edits to {} are still staged; only an edit can revert them.", still_staged),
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


@asynccontextmanager
async def project_lock(record: Path) -> AsyncGenerator[list[str]]:
    """Allows one write-out or apply at a time in a project, across processes.

    First restores any files that a dead process left written out, and yields notices about them.
    """
    with ExitStack() as held:
        try:
            lock = await asyncio.to_thread(_lock_of, record)
            while not _try_acquire(lock):  # noqa: ASYNC110 - a file lock has nothing to wait on
                await asyncio.sleep(_POLL_SECONDS)
            held.callback(lock.release)
            notices = await uninterrupted(asyncio.to_thread(_repair, record))
        except (RecordError, OSError) as error:
            raise ToolError(f"The project's files cannot be changed now: {error}") from error
        yield notices


def repair(record: Path) -> list[str]:
    """Put back what a dead process left written out, and return notices for the user."""
    if not os.path.exists(record / FILE) and not unfinished(record):
        return []
    lock = _lock_of(record)
    if not _try_acquire(lock):
        return []  # its owner is alive
    try:
        return _repair(record)
    except (RecordError, OSError) as error:
        return [f"The project's files could not be repaired after an interruption: {error}"]
    finally:
        lock.release()


def _repair(folder: Path) -> list[str]:
    if not (folder / FILE).exists():
        return recover(folder)
    record = Record.load(folder)
    # Nobody saw who changed a file since, so every change counts as the user's.
    restored = put_back(record, folder, by_user=lambda path, state: True)
    if restored.failed:
        # Whatever was applied or written out on top of these would be undone by a later repair.
        remedy = f"To leave the files as they are, delete {folder / FILE}."
        raise RecordError(" ".join([*restored.notices, remedy]))
    names = listing([entry.path for entry in record.entries], lambda path: path.name)
    return [f"Took staged edits off the disk after an interruption: {names}.", *restored.notices]


def _lock_of(folder: Path) -> "BaseFileLock":
    from filelock import FileLock

    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    return FileLock(folder / "turn.lock", thread_local=False)


def _try_acquire(lock: "BaseFileLock") -> bool:
    with suppress(TimeoutError):
        lock.acquire(blocking=False)
    return lock.is_locked
