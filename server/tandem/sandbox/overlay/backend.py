"""Runs a command in the sandbox: mounts the view, runs it, and stages what it wrote."""

import asyncio
import os
import subprocess
import time
from collections.abc import AsyncGenerator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from tandem.workspace.view import ProjectView
from tandem_tools.contract import Completed, ToolError

from ..environment import sandbox_environment
from ..process.child import find_bash
from ..process.uninterrupted import uninterrupted
from ..result_notes import advice, dropped_notes, listing
from ..shared.disk_space import has_room
from ..shared.view_snapshot import Snapshot
from . import overlayfs
from .bubblewrap import Bubblewrap, namespaces
from .command_dirs import CommandDirs
from .layer_stack import LayerStack
from .read_upper import MAX_BYTES, MAX_FILES, Collector, StartState, TooManyChanges

T = TypeVar("T")

# Past this many changes on disk, it is cheaper to check every folder's change time.
_MAX_TRACKED_CHANGES = 5_000
_TOO_MANY_CHANGES = (
    f"Dropped the command's changes: one command can stage {MAX_FILES:,} files and "
    f"{MAX_BYTES // 10**6} MB at most. If they are build output, add them to .gitignore."
)
_DISK_FULL = (
    "Dropped the command's changes: the disk that holds Tandem's state has no room for them. "
    "Earlier edits are still staged. Write less, or ask the user to free some space."
)
# A staged file is in the journal, in the journal's log, and in the layer that commands see.
_COPIES = 3


@dataclass(frozen=True)
class Access:
    readable: Sequence[Path]
    hidden: Sequence[Path]
    may_read: Callable[[Path], bool]
    may_write: Callable[[Path], bool]


class Sandbox:
    def __init__(self, view: ProjectView, bwrap: Path, scratch: Path, access: Access) -> None:
        self._view = view
        self._bwrap = bwrap
        self._scratch = scratch
        self._access = access
        self._shell = find_bash() or "/bin/sh"
        self._environment = sandbox_environment()
        self._snapshot = Snapshot(view)
        self._layers: LayerStack | None = None
        self._lock = asyncio.Lock()
        self._changed: set[Path] | None = None
        """What has changed on disk since the last command; None if anything may have."""

    def noticed(self, paths: Iterable[Path] | None) -> None:
        if paths is not None and self._changed is not None:
            self._changed.update(path for path in paths if self._view.root in path.parents)
        if paths is None or len(self._changed or ()) > _MAX_TRACKED_CHANGES:
            self._changed = None

    def close(self) -> None:
        if self._layers:
            self._layers.close()
        self._layers, self._changed = None, None

    async def run(
        self, command: str, seconds: float, *, network: bool, feed: str | None, limit: int
    ) -> Completed:
        sandbox = Bubblewrap(self._bwrap)
        program = ["--chdir", str(self._view.root), self._shell, "-c", command]
        try:
            async with self._command_dirs() as (layers, dirs):
                start, mounts = await self._set_up(layers, dirs)
                try:
                    done = await sandbox.run(
                        [*namespaces(network=network), *mounts, *program],
                        seconds,
                        env=self._environment,
                        limit=limit,
                        feed=feed,
                    )
                except asyncio.CancelledError:
                    await uninterrupted(sandbox.wait_until_empty())
                    raise
                notes = advice(done, network=network)
                if overlayfs.names_in(dirs.upper):
                    await sandbox.wait_until_empty()
                    notes += await uninterrupted(self._collect(layers, dirs, start))
        except (OSError, subprocess.SubprocessError) as error:
            self._changed = None
            raise ToolError(f"The sandbox failed: {error}") from error
        return replace(done, notes=tuple(notes))

    @asynccontextmanager
    async def _command_dirs(self) -> AsyncGenerator[tuple[LayerStack, CommandDirs]]:
        async with self._lock:
            if self._layers is None:
                await _in_thread(self._make_layers)
        layers = self._layers
        assert layers
        dirs = layers.acquire_dirs()
        try:
            yield layers, dirs
        finally:
            is_full = not has_room(self._scratch)
            cleared = asyncio.get_running_loop().run_in_executor(None, layers.release_dirs, dirs)
            # Clean-up runs in the background, unless the journal needs the space.
            if is_full:
                await uninterrupted(cleared)

    async def _set_up(self, layers: LayerStack, dirs: CommandDirs) -> tuple[StartState, list[str]]:
        def set_up() -> tuple[StartState, list[str]]:
            layers.refresh(changed or (), everywhere=changed is None)
            time_ns, files = time.time_ns(), read_files()
            secrets = layers.secrets_among(files)
            masked = layers.secrets_layer.paths | secrets if secrets else layers.secrets_layer.paths
            start = StartState(self._view.root, time_ns, files, staged, masked, dirs.staged.covers)
            return start, layers.set_up(dirs, files, secrets)

        async with self._lock:
            read_files = self._snapshot.reader()
            staged = {change.path for change in self._view.stage}
            changed, self._changed = self._changed, set()
            return await _in_thread(set_up)

    def _make_layers(self) -> None:
        self._layers = LayerStack(
            self._view.root,
            self._bwrap,
            self._scratch,
            dict(os.environ),
            readable=self._access.readable,
            hidden=self._access.hidden,
            may_read=self._access.may_read,
        )

    async def _collect(self, layers: LayerStack, dirs: CommandDirs, start: StartState) -> list[str]:
        def is_ignored(path: Path, folder: bool) -> bool:
            if not self._view.is_ignored(path, folder=folder):
                return False
            return not os.path.lexists(path) or path not in layers.git.tracked_though_ignored

        # On a full disk any file may have been cut short, so none is staged.
        if not has_room(self._scratch):
            return [_DISK_FULL]
        staged: set[Path] = set()
        dropped: dict[Path, str] = {}
        notes: list[str] = []
        async with self._lock:
            for step in (Collector.collect_ignore_files, Collector.collect):
                found = Collector(
                    dirs.upper, start, layers.ignored_layer, is_ignored, self._access.may_write
                )
                try:
                    await asyncio.to_thread(step, found)
                except TooManyChanges:
                    notes.append(_TOO_MANY_CHANGES)
                    break
                if not has_room(self._scratch, _COPIES * sum(w.size for w in found.writes)):
                    notes.append(_DISK_FULL)
                    break
                dropped |= found.dropped
                # Deletions go first, to make room where a file and a folder change places.
                for write in sorted(found.writes, key=lambda write: write.now is not None):
                    if write.path in staged or write.path in dropped:
                        continue
                    try:
                        await self._view.stage_command_write(write.path, write.seen, write.now)
                    except ToolError as error:
                        dropped[write.path] = str(error).rstrip(".")
                        continue
                    staged.add(write.path)
                    if write.now:
                        layers.mtimes.note(write.path, write.now, write.modified)
        return notes + self._staged_notes(staged) + dropped_notes(dropped, self._view.name_of)

    def _staged_notes(self, staged: set[Path]) -> list[str]:
        deleted = {
            path for path in staged if (change := self._view.stage.get(path)) and not change.new
        }
        notes: list[str] = []
        for what, paths in (("Staged", staged - deleted), ("Staged the deletion of", deleted)):
            if paths:
                notes.append(f"{what} {listing(paths, self._view.name_of)}.")
        return notes


async def _in_thread(work: Callable[[], T]) -> T:
    return await uninterrupted(asyncio.get_running_loop().run_in_executor(None, work))
