"""Keeps a job's files in step with the view.

Each change is written where the job itself would write it, so that its file watchers fire.
"""

import asyncio
import logging
import os
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from tandem.core.ports import RecordingFailed
from tandem.uninterrupted import in_thread
from tandem.workspace.disk.files import MAX_FILE_BYTES, DiskChange, FileState, read_state
from tandem.workspace.disk_watcher import watch
from tandem.workspace.search.gitignore import Ignores
from tandem.workspace.snapshots import files_on_disk
from tandem.workspace.stage import Stage
from tandem.workspace.view import ProjectView

from . import fs, shared_folder
from .command import ChatView, Launch
from .layers.staged import Files, Snapshot
from .layers.writes import StartState

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.04
_MOST_FOLDERS = 2_000
_MOST_VERSIONS = 16


class LiveFiles:
    """Serves one job. A file that the job has changed is left to it, and merged when it ends."""

    def __init__(
        self, chat: ChatView, launch: Launch, start: StartState, may_read: Callable[[Path], bool]
    ) -> None:
        self._written: dict[Path, FileState | None] = {}
        """What the job was given after its start."""
        self._earlier: dict[Path, list[FileState]] = {}
        self._overtaken: set[Path] = set()
        self.given = ChainMap(self._written, dict(start.files))
        self._chat, self._launch, self._start, self._may_read = chat, launch, start, may_read
        self._folders = chat.view.folders
        self._files: Files = start.files
        """Where the view last differed from the disk."""
        self._on_disk: set[Path] = set()
        self._task: asyncio.Task[None] | None = None
        self._has_ended = self._began_late = False
        self._changes: dict[Path, DiskChange] = {}
        self._waiting: list[asyncio.Future[None]] = []

    def begin(self, *, late: bool = False) -> Callable[[], bool]:
        """`late`: the command has run for a while, and nothing has watched the disk for it."""
        self._began_late = late
        if not self._has_ended:
            self._task = asyncio.create_task(self._follow())
        return self._chat.watch()

    async def end(self) -> None:
        self._has_ended = True
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def catch_up(self) -> dict[Path, DiskChange]:
        """Wait until the job has the view as it is now. Returns what is new since the last call."""
        assert self._task
        self._waiting.append(done := asyncio.get_running_loop().create_future())
        await asyncio.wait([done, self._task], return_when=asyncio.FIRST_COMPLETED)
        changes, self._changes = self._changes, {}
        return changes

    def start_state(self) -> StartState:
        """What the job's own writes are changes from."""
        return replace(
            self._start,
            files=dict(self.given),
            followed=self._written.keys(),
            earlier=self._earlier,
            overtaken=self._overtaken,
        )

    async def _follow(self) -> None:
        view = self._chat.view
        disk = ProjectView(view.root, view.buffers, Stage(), added=self._folders.added)
        watching = watch(disk, self._on_disk.update, log.warning, most_folders=_MOST_FOLDERS)
        with ExitStack() as opened:
            opened.callback(asyncio.create_task(watching).cancel)
            while (tops := self._open_tops(opened)) is None:  # noqa: ASYNC110
                await asyncio.sleep(_POLL_SECONDS)
            if self._began_late:
                self._on_disk.update(await in_thread(partial(self._saved_since_start, disk)))
            snapshot, shown = Snapshot(view), None
            while True:
                waiting, self._waiting = self._waiting, []
                with suppress(RecordingFailed):  # the journal may be back at the next try
                    if (latest := await self._chat.latest()) is not view:
                        view, snapshot = latest, Snapshot(latest)
                version = view, view.stage.revision, view.buffers_revision
                if version != shown or self._on_disk:
                    shown, on_disk = version, list(self._on_disk)
                    self._on_disk.clear()
                    update = partial(self._update, tops, view, snapshot.reader(), on_disk)
                    for path, change in (await in_thread(update)).items():
                        if change != "changed" or path not in self._changes:
                            self._changes[path] = change
                for each in waiting:
                    each.set_result(None)
                await asyncio.sleep(_POLL_SECONDS)

    def _open_tops(self, opened: ExitStack) -> dict[Path, int] | None:
        """None until the sandbox is set up."""
        tops: dict[Path, int] = {}
        with ExitStack() as trying:
            for top in self._folders:
                if (handle := self._launch.open_folder(top)) is None:
                    return None
                trying.callback(os.close, handle)
                tops[top] = handle
            opened.push(trying.pop_all())
        return tops

    def _update(
        self,
        tops: dict[Path, int],
        view: ProjectView,
        read_files: Callable[[], Files],
        on_disk: Iterable[Path],
    ) -> dict[Path, DiskChange]:
        before, files = self._files, read_files()
        self._files = files
        paths = {path for path in files if path not in before or before[path] != files[path]}
        paths |= (before.keys() - files.keys()) | {*_files_at(on_disk, view)}
        states: dict[Path, FileState | None] = {}
        for path in filter(self._may_show, paths):
            with suppress(OSError):
                states[path] = files[path] if path in files else _on_disk(path)
        changes: dict[Path, DiskChange] = {}
        # Deletions go first, to make room where a file and a folder change places.
        for path in sorted(states, key=lambda path: (states[path] is not None, path)):
            if top := self._folders.top_of(path):
                try:
                    if change := self._give(tops[top], top, path, states[path]):
                        changes[path] = change
                except OSError as error:
                    log.info("a job could not be given %s: %s", path, error)
        return changes

    def _may_show(self, path: Path) -> bool:
        """By the job's own rules, and by those that have come since."""
        is_closed = path in self._start.masked or ".git" in path.parts
        return not is_closed and self._may_read(path) and self._chat.access.may_read(path)

    def _give(
        self, handle: int, top: Path, path: Path, state: FileState | None
    ) -> DiskChange | None:
        name = path.relative_to(top)
        if path in self.given and self.given[path] == state:
            return None
        with ExitStack() as opened:
            folders = shared_folder.open_folders(handle, name, opened)
            if self._launch.has_written(top, name) and (
                path not in self._written
                or not shared_folder.holds(folders[-1], name.name, self._written[path])
            ):
                shared_folder.remove_empty(folders, name)
                self._keep_base(path)
                return None
            if old := shared_folder.read(folders[-1], name.name):
                (versions := self._earlier.setdefault(path, [])).append(old)
                del versions[1:-_MOST_VERSIONS]
                if path not in self.given and old == state:  # an overlay shows a save by itself
                    self._overtaken.add(path)
            try:
                shared_folder.write(folders[-1], name.name, state)
                self._written[path] = state
            finally:
                if state is None:
                    shared_folder.remove_empty(folders, name)
        return "deleted" if state is None else "changed" if old else "created"

    def _keep_base(self, path: Path) -> None:
        """The job's write is merged from the disk's text, which an Apply or a save may replace."""
        found = None if path in self.given else fs.status(path)
        if found and found.st_ctime_ns <= self._start.time_ns and (state := _on_disk(path)):
            self.given.maps[-1][path] = state

    def _saved_since_start(self, view: ProjectView) -> list[Path]:
        return [
            top / name
            for top in self._folders
            for name, found in files_on_disk(Ignores(top, view.stage))
            if found.st_ctime_ns > self._start.time_ns
        ]


def _on_disk(path: Path) -> FileState | None:
    found = fs.status(path)
    if found and found.st_size > MAX_FILE_BYTES:
        raise OSError("it is too large")
    return read_state(path) if found and not fs.is_folder(found) else None


def _files_at(paths: Iterable[Path], view: ProjectView) -> Iterator[Path]:
    for path in paths:
        is_folder = fs.is_folder(fs.status(path))
        if not view.is_ignored(path, folder=is_folder):
            inside = map(path.joinpath, fs.names_in(path))
            yield from _files_at(inside, view) if is_folder else [path]
