"""Around a command on the real disk: an apply, the command, and then an exact undo or nothing."""

import asyncio
import os
import stat
from collections.abc import AsyncGenerator, Callable, Collection
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from tandem.uninterrupted import in_thread, uninterrupted
from tandem.workspace.apply.apply import apply
from tandem.workspace.buffers import Buffers
from tandem.workspace.disk.files import FileState
from tandem.workspace.disk.syscalls import Metadata, read_metadata
from tandem.workspace.file_layers import FileLayers, kind_on_disk
from tandem.workspace.folders import Folders
from tandem.workspace.search.safe_git import repository_of
from tandem.workspace.stage import Change, Stage
from tandem.workspace.view import ProjectView
from tandem_tools.contract import ToolError

from ..git.index import Git, IndexChanges, make_changes
from .write_out_record import PYTHON_CACHE, Entry, Record, remove_compiled

_TAKEN_BACK = "Your edits were on the disk for this command only, and are still staged."


class Owner(Protocol):
    """The run that starts the commands."""

    folder: Path
    """The project's private folder."""
    chat: str | None
    """As in `Record`."""

    def lock(self) -> AbstractAsyncContextManager[object]: ...

    def warn(self, text: str) -> None: ...

    async def permit(self, edits: Collection[Path], unsaved: Collection[Path]) -> None:
        """Raises `ToolError` unless those edits, and that unsaved typing, may go on the disk."""
        ...

    async def index_changes(self, notes: list[str]) -> dict[str, IndexChanges]:
        """What commands in the sandbox have done to each repository's index."""
        ...

    async def count_as_applied(self, record: Record) -> list[str]:
        """Returns notes for the model."""
        ...

    def watching(self, but: Collection[Path]) -> AbstractAsyncContextManager[None]:
        """Entered while the disk is the user's. It finds what became of the other files."""
        ...


@asynccontextmanager
async def written_out(
    view: ProjectView,
    owner: Owner,
    *,
    is_trial: bool,
    state_of: Callable[[FileLayers], FileState | None],
) -> AsyncGenerator[list[str]]:
    """The stage is on disk inside this block. The notes are complete when it is left."""
    notes, asked = list[str](), set[Path]()
    while True:
        async with owner.lock():
            layers = await view.read_layers_of(entry.path for entry in view.stage)
            entries = await asyncio.to_thread(_entries, layers.values(), state_of)
            edits = [entry.path for entry in entries if entry.written != entry.before]
            typed = {entry.path for entry in entries if entry.typed != entry.before} & {*edits}
            if typed <= asked:
                await owner.permit(edits, [])
                index = {} if is_trial else await owner.index_changes(notes)
                if not (entries or index):
                    break
                record = Record(
                    owner.folder, None if is_trial else owner.chat, entries, index=index
                )
                async with (
                    owner.watching(but=edits),
                    _on_disk(record, view, owner, notes, is_trial),
                ):
                    yield notes
                return
        await owner.permit(edits, typed)  # outside the lock, since an answer can take minutes
        asked |= typed
    async with owner.watching(but=[]):
        yield notes


@asynccontextmanager
async def _on_disk(
    record: Record, view: ProjectView, owner: Owner, notes: list[str], is_trial: bool
) -> AsyncGenerator[None]:
    async def conclude() -> None:
        if has_run and record.chat and not await asyncio.to_thread(record.is_untouched):
            notes.extend(await owner.count_as_applied(record))
            await asyncio.to_thread(record.remove)
            return
        left = list(zip(record.entries, await asyncio.to_thread(record.as_left), strict=True))
        if not has_run:  # whatever differs is the user's
            record.entries = [entry for entry, now in left if now == entry.written]
        try:
            notices = await asyncio.to_thread(record.take_back)
        except (ToolError, OSError) as error:
            notices = [str(error)]
        view.reloads.on_disk.clear()
        for entry, now in left if has_run and not is_trial else ():
            try:
                await view.stage_command_write(entry.path, entry.written, now)
            except ToolError as error:
                notes.append(str(error))
        for notice in notices:
            owner.warn(notice)
        is_edited = any(entry.written != entry.before for entry in record.entries)
        notes.extend(notices or ([_TAKEN_BACK] if is_edited else []))

    has_run = False
    try:
        await uninterrupted(_put_out(record, view))
        has_run = True
        yield
    finally:
        try:
            await uninterrupted(conclude())
        finally:
            view.reloads.on_disk.clear()


def _entries(
    files: Collection[FileLayers], state_of: Callable[[FileLayers], FileState | None]
) -> list[Entry]:
    return [Entry(now.path, now.disk, now.user, state_of(now), _metadata(now)) for now in files]


async def _put_out(record: Record, view: ProjectView) -> None:
    planned, record.entries = {entry.path: entry for entry in record.entries}, []

    async def save(plan: list[Change]) -> None:
        for change in plan:
            entry = planned[change.path]
            if change.base != entry.before:
                raise ToolError(f"{view.name_of(change.path)} changed just now. Try again.")
            planned[change.path] = replace(entry, written=change.new)
            view.reloads.expect(change.path, change.new)
            view.reloads.on_disk[change.path] = Change(change.path, entry.typed, change.new)
        record.entries = list(planned.values())
        await in_thread(lambda: _begin(record, view.folders))

    stage = Stage(Change(each.path, each.before, each.written) for each in planned.values())
    stage.drop(entry.path for entry in planned.values() if entry.before == entry.written)
    on_disk = view.with_stage(stage, Buffers())
    try:
        if not stage:
            await save([])
        result = await apply(
            on_disk, None, editor=None, closed_files="disk", record=save, records=record.folder
        )
    except OSError as error:
        raise ToolError(f"The staged edits could not be written out: {error}") from error
    for path, why in (
        dict.fromkeys(result.conflicts, "it changed just now") | result.refused
    ).items():
        raise ToolError(
            f"The staged edits to {view.name_of(path)} could not be written out: {why}."
        )
    await asyncio.to_thread(lambda: [remove_compiled(change.path) for change in result.done])


def _begin(record: Record, view: Folders) -> None:
    """Complete the record and save it, and then change the index."""
    paths = [entry.path for entry in record.entries]
    around = {parent for path in paths for parent in path.parents if view.holds(parent)}
    around |= {
        Path(name) for path in paths if not path.is_symlink() for name, _, _ in os.walk(path)
    }
    caches = {path.with_name(PYTHON_CACHE) for path in paths if path.suffix == ".py"}
    record.made = [folder for folder in around | caches if kind_on_disk(folder) != "folder"]
    record.removed = [
        (folder, stat.S_IMODE(folder.stat().st_mode), read_metadata(folder))
        for folder in around.difference(record.made)
    ]
    if record.index:
        record.save()
        for top, changes in record.index.items():
            make_changes(changes, Git(Path(top)))
    # Each of the view's folders counts even if it is no repository yet.
    folders = {view.root, *view, *(path.parent for path in paths)}
    tops = {repository_of(folder) or view.project_of(folder) for folder in folders}
    record.git = {top: Git(Path(top)).state() for top in {*map(str, tops), *record.index}}
    record.save()


def _metadata(now: FileLayers) -> Metadata | None:
    with suppress(OSError):
        return read_metadata(now.path) if now.disk and not now.disk.link else None
