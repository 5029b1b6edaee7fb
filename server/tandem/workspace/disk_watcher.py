"""Watches the disk for changes. It is only a hint: correctness never depends on it.

Watching a whole tree means scanning it. So this watches the folders nearest the root, up to a
fixed number, and beyond those the folder of every file that has been read.
"""

import asyncio
import os
import threading
from collections import deque
from collections.abc import Callable, Set
from contextlib import suppress
from itertools import islice
from pathlib import Path

from .search.gitignore import Ignores
from .view import ProjectView

_MOST_FOLDERS = 16
"""Few, since the kernel reports even the opening of a watched file, which slows a search."""
_ENTRIES_PER_FOLDER = 125
_HEAD_START_SECONDS = 0.03
_STEP_MS = 20
_DEBOUNCE_MS = 200
_CLOCK_SLACK_NS = 20_000_000


async def watch(
    view: ProjectView,
    on_change: Callable[[set[Path]], None],
    warn: Callable[[str], None],
    most_folders: int = _MOST_FOLDERS,
) -> None:
    """Report changed files until cancelled. If watching fails, warn once and return."""
    # Setting up holds the GIL, so it is left until the run is waiting for its first reply.
    await asyncio.sleep(_HEAD_START_SECONDS)
    loop = asyncio.get_running_loop()
    changes: asyncio.Queue[set[Path] | Exception] = asyncio.Queue()

    def notify(item: set[Path] | Exception) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(changes.put_nowait, item)

    watcher = _Watcher(view, notify, most_folders)
    threading.Thread(target=watcher.run, name="tandem-watch").start()
    try:
        while not isinstance(item := await changes.get(), Exception):
            view.noticed(path for path in item if not view.is_ignored(path))
            on_change(item)
        warn(f"Outside changes will be seen only when a file is read again: {item}")
    finally:
        watcher.stopped = True


class _Watcher:
    def __init__(
        self, view: ProjectView, notify: Callable[[set[Path] | Exception], None], most_folders: int
    ) -> None:
        self.stopped = False
        self._most_folders = most_folders
        self._view = view
        self._notify = notify
        self._watched: set[Path] = set()
        self._needs_restart = False
        self._files_read = 0
        self._reported: dict[Path, int] = {}

    def run(self) -> None:
        try:
            while not self._should_stop():
                self._watch_until_restart()
        except Exception as error:
            self._notify(error)

    def is_set(self) -> bool:
        """Tells watchfiles when to stop. It asks at every step."""
        if len(self._view.read_at) != self._files_read:
            self._needs_restart |= bool(self._folders_read(self._files_read, self._watched))
        return self._needs_restart or self._should_stop()

    def _should_stop(self) -> bool:
        return self.stopped or not threading.main_thread().is_alive()

    def _watch_until_restart(self) -> None:
        from watchfiles import watch

        self._needs_restart = False
        self._watched = self._folders_read().union(*map(self._nearest_folders, self._view.folders))
        batches = watch(
            *self._view.folders,
            *(folder for folder in self._watched if os.access(folder, os.R_OK)),
            watch_filter=None,
            recursive=False,
            stop_event=self,
            step=_STEP_MS,
            debounce=_DEBOUNCE_MS,
            rust_timeout=_STEP_MS,
            yield_on_timeout=True,
            ignore_permission_denied=False,  # it would hide every other failure too
        )
        try:
            for count, batch in enumerate(batches):
                missed = self._missed() if count == 0 else []
                if missed or batch:
                    self._report([*missed, *(Path(name) for _, name in batch)])
        except FileNotFoundError:
            if all(map(os.path.isdir, self._watched)) or not all(
                map(os.path.isdir, self._view.folders)
            ):
                raise  # otherwise a folder went just as it was about to be watched

    def _nearest_folders(self, top: Path) -> list[Path]:
        ignores = Ignores(top, self._view.stage)
        found, ahead, budget = [""], deque([""]), _ENTRIES_PER_FOLDER * self._most_folders
        while ahead and budget and len(found) < self._most_folders:
            entries = list(islice(ignores.children(ahead.popleft()), budget))
            budget -= len(entries)
            folders = [name for name, entry in entries if entry.is_dir(follow_symlinks=False)]
            found += folders
            ahead += folders
        return [top / name for name in found[1 : self._most_folders]]

    def _folders_read(self, skipped: int = 0, besides: Set[Path] = frozenset()) -> set[Path]:
        paths = list(self._view.read_at)
        self._files_read = len(paths)
        folders = self._visible({path.parent for path in paths[skipped:]} - besides)
        return {folder for folder in folders if folder.is_dir()}

    def _missed(self) -> list[Path]:
        """The files that changed after they were read, while nothing was watching."""
        missed: list[Path] = []
        for path, read_at in self._view.read_at.copy().items():
            try:
                changed_at = os.lstat(path).st_ctime_ns
            except OSError:
                changed_at = read_at
            if changed_at > read_at - _CLOCK_SLACK_NS and self._reported.get(path) != changed_at:
                self._reported[path] = changed_at
                missed.append(path)
        return missed

    def _report(self, paths: list[Path]) -> None:
        folders = {path for path in paths if os.path.isdir(path) and not os.path.islink(path)}
        # A folder that has appeared needs a watch, even if another had its name before.
        appeared = self._visible(folders)
        self._needs_restart |= bool(appeared)
        # An ignored file in a watched folder counts, since it may be a new secret.
        watched = {*self._view.folders, *self._watched}
        files = {path for path in set(paths) - folders if path.parent in watched}
        if changed := appeared | files:
            self._notify(changed)

    def _visible(self, folders: Set[Path]) -> set[Path]:
        if not folders:
            return set()
        return {
            path
            for top in self._view.folders
            for ignores in [Ignores(top, self._view.stage)]
            for path in folders
            if top in path.parents
            and not ignores.hides(path.relative_to(top).as_posix(), folder=True)
        }
