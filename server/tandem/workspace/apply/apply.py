"""Applies the stage to the user's files: all or nothing, as far as possible."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Generator
from contextlib import contextmanager, suppress
from dataclasses import field, replace
from itertools import takewhile
from pathlib import Path

from tandem.frozen import Frozen

from ..disk.names import respell_folders
from ..disk.replace import Changed, remove_if_empty, replace_file, state_at
from ..file_layers import FileLayers
from ..folders import Folders
from ..merge.moves import respellings
from ..stage import Change
from ..view import ProjectView
from .plan import (
    ClosedFiles,
    CreateFile,
    DeleteFile,
    EditFile,
    Editor,
    Operation,
    Refusal,
    Route,
    check,
    rename_routes,
    route,
)
from .via_editor import send

__all__ = ["Applied", "CreateFile", "DeleteFile", "EditFile", "Editor", "Operation", "apply"]

CONFIRM_SECONDS = 3.0
_TRIES = 8
HELD_BACK = "it was held back, since another file could not be applied"


class Applied(Frozen):
    done: list[Change] = field(default_factory=list[Change])
    """From what the user had to what they have now."""
    conflicts: list[Path] = field(default_factory=list[Path])
    refused: dict[Path, str] = field(default_factory=dict[Path, str])
    """Why each of these is still staged."""


async def apply(
    view: ProjectView,
    paths: Collection[Path] | None,
    *,
    editor: Editor | None,
    closed_files: ClosedFiles,
    record: Callable[[list[Change]], Awaitable[None]],
    removable: Callable[[Path], bool] = lambda _: True,
    records: Path,
    confirm_seconds: float = CONFIRM_SECONDS,
) -> Applied:
    """Apply the staged `paths`, or all of them, and drop from the stage what has landed.

    Every file is checked, and the plan recorded, before the first write. A failure after that
    stops the rest. Applying again finishes the job, since a change that has landed merges away.
    `removable` says whether a folder that a deletion has emptied may go too. It runs in a thread.
    `records` is the folder from which a write that was killed is repaired: see `replace_file`.
    `record` is called again for a file that changed meanwhile, and had to be merged anew.
    """
    chosen = [entry.path for entry in view.stage.changes() if paths is None or entry.path in paths]
    disk = _Disk(view.folders, records, removable)
    delivery = _Delivery(view, editor, closed_files, disk, record, confirm_seconds)
    routes = await delivery.plan(chosen)
    if not delivery.stopped:
        await delivery.deliver(routes)
    delivery.applied.done.sort(key=lambda change: str(change.path))
    return delivery.applied


class _Disk(Frozen):
    folders: Folders
    records: Path
    removable: Callable[[Path], bool]

    def write(self, now: FileLayers, *, is_respelled: bool) -> None:
        replace_file(now.path, now.disk, now.state, self.records)
        if is_respelled:
            respell_folders(now.path, self.folders.project_of(now.path))
        if now.state is None:
            remove_if_empty(takewhile(self._may_remove, now.path.parents))

    def chmod(self, path: Path, mode: int) -> None:
        found = state_at(path)  # the editor may have saved it just now
        if found is None or found.link:
            raise Refusal("it is no longer a file")
        replace_file(path, found, replace(found, mode=mode), self.records)

    def _may_remove(self, folder: Path) -> bool:
        return self.folders.project_of(folder) in folder.parents and self.removable(folder)


class _Delivery:
    def __init__(
        self,
        view: ProjectView,
        editor: Editor | None,
        closed_files: ClosedFiles,
        disk: _Disk,
        record: Callable[[list[Change]], Awaitable[None]],
        confirm_seconds: float,
    ) -> None:
        self.applied = Applied()
        self._view = view
        self._editor = editor
        self._closed_files: ClosedFiles = closed_files
        self._disk = disk
        self._record = record
        self._confirm_seconds = confirm_seconds
        self._respelled = respellings(view.stage.changes())

    @property
    def stopped(self) -> bool:
        return bool(self.applied.conflicts or self.applied.refused)

    async def plan(self, paths: list[Path]) -> list[Route]:
        """Merge each file with the user's current text, choose its route, and record the plan."""
        readers = {path: self._view.layers_reader(path) for path in paths}
        found, settled, routes = Applied(), list[FileLayers](), list[Route]()

        def plan_each() -> None:
            files: dict[Path, FileLayers] = {}
            for path, read in readers.items():
                with _noting_refusal(found, path):
                    files[path] = read()
            renames = rename_routes(files, self._editor, self._closed_files)
            for path, now in files.items():
                with _noting_refusal(found, path):
                    closed_files = "disk" if path in self._respelled else self._closed_files
                    if now.conflict:
                        found.conflicts.append(path)
                    elif planned := renames.get(path) or route(now, self._editor, closed_files):
                        routes.append(planned)
                    else:
                        settled.append(now)
            deleted = {each.path for each in routes if each.layers.state is None}
            for each in routes:
                with _noting_refusal(found, each.path):
                    check(each, deleted, is_respelled=self._respelled.get(each.path) in deleted)

        await asyncio.to_thread(plan_each)
        self.applied.conflicts.extend(found.conflicts)
        self.applied.refused.update(found.refused)
        if not self.stopped:
            for now in settled:
                self._unstage(now)
            if routes:
                await self._record([each.change for each in routes])
        return routes

    async def deliver(self, routes: list[Route]) -> None:
        atomic = bool(self._editor and self._editor.atomic)
        for batch in _batches(routes, set(self._respelled.values()), atomic=atomic):
            if self.stopped:
                self._refuse(batch, HELD_BACK)
            else:
                await self._deliver_batch(batch)

    async def _deliver_batch(self, routes: list[Route]) -> None:
        for _ in range(_TRIES):
            stale = await self._attempt(routes)
            if not stale:
                return
            routes = await self.plan([each.path for each in stale])
            if self.stopped:
                break
        self._refuse(routes, HELD_BACK if self.stopped else "its text kept changing")

    async def _attempt(self, routes: list[Route]) -> list[Route]:
        """Returns the routes whose file has changed since they were planned."""
        if any(self._view.buffers.get(each.path) is not each.layers.opened for each in routes):
            return routes
        sent = [each for each in routes if each.operations]
        if sent and await asyncio.to_thread(_changed_on_disk, sent):
            return routes
        stale = await self._send(sent, self._editor) if sent and self._editor else []
        for each in (each for each in routes if not each.operations):
            with _noting_refusal(self.applied, each.path):
                try:
                    await asyncio.to_thread(
                        self._disk.write, each.layers, is_respelled=each.path in self._respelled
                    )
                except Changed:
                    stale.append(each)
                else:
                    self._finish(each, each.change)
        return stale

    async def _send(self, routes: list[Route], editor: Editor) -> list[Route]:
        for folder in {each.renamed_to.parent for each in routes if each.renamed_to}:
            with suppress(OSError):  # Helix would not make it. If this fails, so does the rename
                await asyncio.to_thread(folder.mkdir, parents=True, exist_ok=True)
        answer = await send(routes, editor, self._view, self._confirm_seconds)
        for each, change in answer.landed:
            with _noting_refusal(self.applied, each.path):
                if each.chmod is not None:
                    await asyncio.to_thread(self._disk.chmod, each.path, each.chmod)
                self._finish(each, change)
        self._refuse(answer.refused, answer.why)
        return answer.stale

    def _finish(self, planned: Route, change: Change) -> None:
        self.applied.done.append(change)
        if planned.layers.buffer and not planned.edits_buffer:
            self._view.buffers.outdate(planned.layers.buffer)
        self._unstage(planned.layers)

    def _unstage(self, now: FileLayers) -> None:
        if self._view.stage.get(now.path) is now.entry:
            self._view.stage.drop([now.path])

    def _refuse(self, routes: list[Route], why: str) -> None:
        for each in routes:
            self.applied.refused.setdefault(each.path, why)


def _batches(routes: list[Route], old_spellings: set[Path], *, atomic: bool) -> list[list[Route]]:
    """What is likeliest to be declined goes first. Deletions go last, so a move loses nothing."""
    written = {each.path for each in routes if each.layers.state}
    folders = {parent for path in written for parent in path.parents}
    in_the_way, sent, to_disk, deletions = [list[Route]() for _ in range(4)]
    for each in routes:
        if each.layers.state or each.renamed_to:
            (sent if each.operations else to_disk).append(each)
        elif (
            each.path in old_spellings
            or each.path in folders
            or not written.isdisjoint(each.path.parents)
        ):
            in_the_way.append(each)
        else:
            deletions.append(each)
    if not atomic:
        requests: dict[Path, list[Route]] = {}
        for each in (*in_the_way, *sent, *to_disk, *deletions):
            requests.setdefault(each.renamed_to or each.path, []).append(each)
        return list(requests.values())
    sent_deletions = [each for each in deletions if each.operations]
    singles = [[each] for each in (*to_disk, *deletions) if not each.operations]
    if not to_disk:
        sent, sent_deletions = sent + sent_deletions, []
    batches = [*([each] for each in in_the_way), sent, *singles, sent_deletions]
    return [batch for batch in batches if batch]


def _changed_on_disk(routes: list[Route]) -> bool:
    """An editor deletes a file, or edits a closed one, without checking what it holds."""
    try:
        return any(
            state_at(planned.path) != planned.layers.disk
            for planned in routes
            if not planned.edits_buffer
        )
    except OSError:
        return True  # planning again names the cause


@contextmanager
def _noting_refusal(applied: Applied, path: Path) -> Generator[None]:
    try:
        yield
    except Refusal as refusal:
        applied.refused[path] = str(refusal)
    except OSError as error:
        applied.refused[path] = error.strerror or str(error)
