"""Commands on the view: lay it out, run, and stage what was written."""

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
from .read_upper import MAX_BYTES, MAX_FILES, Collector, Start, TooMuch

T = TypeVar("T")

# Past this many changes on disk, it is cheaper to look at every folder's time.
_MOST_NOTICED = 5_000
_TOO_MUCH = (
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
        self._scene: LayerStack | None = None
        self._lock = asyncio.Lock()
        self._changed: set[Path] | None = None
        """What has changed on disk since the last command; None if anything may have."""

    def noticed(self, paths: Iterable[Path] | None) -> None:
        if paths is not None and self._changed is not None:
            self._changed.update(path for path in paths if self._view.root in path.parents)
        if paths is None or len(self._changed or ()) > _MOST_NOTICED:
            self._changed = None

    def close(self) -> None:
        if self._scene:
            self._scene.close()
        self._scene, self._changed = None, None

    async def run(
        self, command: str, seconds: float, *, network: bool, feed: str | None, limit: int
    ) -> Completed:
        sandbox = Bubblewrap(self._bwrap)
        program = ["--chdir", str(self._view.root), self._shell, "-c", command]
        try:
            async with self._slot() as (scene, slot):
                start, mounts = await self._set_up(scene, slot)
                try:
                    done = await sandbox.run(
                        [*namespaces(network=network), *mounts, *program],
                        seconds,
                        env=self._environment,
                        limit=limit,
                        feed=feed,
                    )
                except asyncio.CancelledError:
                    await uninterrupted(sandbox.emptied())
                    raise
                notes = advice(done, network=network)
                if overlayfs.names_in(slot.upper):
                    await sandbox.emptied()
                    notes += await uninterrupted(self._collect(scene, slot, start))
        except (OSError, subprocess.SubprocessError) as error:
            self._changed = None
            raise ToolError(f"The sandbox failed: {error}") from error
        return replace(done, notes=tuple(notes))

    @asynccontextmanager
    async def _slot(self) -> AsyncGenerator[tuple[LayerStack, CommandDirs]]:
        async with self._lock:
            if self._scene is None:
                await _off_loop(self._make_scene)
        scene = self._scene
        assert scene
        slot = scene.take_slot()
        try:
            yield scene, slot
        finally:
            is_full = not has_room(self._scratch)
            cleared = asyncio.get_running_loop().run_in_executor(None, scene.give_back, slot)
            # Nobody needs to wait for that, unless the journal needs the space.
            if is_full:
                await uninterrupted(cleared)

    async def _set_up(self, scene: LayerStack, slot: CommandDirs) -> tuple[Start, list[str]]:
        def set_up() -> tuple[Start, list[str]]:
            scene.catch_up(changed or (), everywhere=changed is None)
            moment, files = time.time_ns(), take_files()
            secrets = scene.secrets_among(files)
            masked = scene.masks.paths | secrets if secrets else scene.masks.paths
            start = Start(self._view.root, moment, files, staged, masked, slot.staged.covers)
            return start, scene.set_up(slot, files, secrets)

        async with self._lock:
            take_files = self._snapshot.taking()
            staged = {change.path for change in self._view.stage}
            changed, self._changed = self._changed, set()
            return await _off_loop(set_up)

    def _make_scene(self) -> None:
        self._scene = LayerStack(
            self._view.root,
            self._bwrap,
            self._scratch,
            dict(os.environ),
            readable=self._access.readable,
            hidden=self._access.hidden,
            may_read=self._access.may_read,
        )

    async def _collect(self, scene: LayerStack, slot: CommandDirs, start: Start) -> list[str]:
        def is_ignored(path: Path, folder: bool) -> bool:
            if not self._view.is_ignored(path, folder=folder):
                return False
            return not os.path.lexists(path) or path not in scene.git.tracked_though_ignored

        # On a full disk any file may have been cut short, so none is taken.
        if not has_room(self._scratch):
            return [_DISK_FULL]
        staged: set[Path] = set()
        dropped: dict[Path, str] = {}
        notes: list[str] = []
        async with self._lock:
            for step in (Collector.collect_ignore_files, Collector.collect):
                found = Collector(slot.upper, start, scene.kept, is_ignored, self._access.may_write)
                try:
                    await asyncio.to_thread(step, found)
                except TooMuch:
                    notes.append(_TOO_MUCH)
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
                        scene.stamps.note(write.path, write.now, write.modified)
        return notes + self._staged_notes(staged) + dropped_notes(dropped, self._view.name_of)

    def _staged_notes(self, staged: set[Path]) -> list[str]:
        deleted = {path for path in staged if (it := self._view.stage.get(path)) and not it.new}
        notes: list[str] = []
        for what, paths in (("Staged", staged - deleted), ("Staged the deletion of", deleted)):
            if paths:
                notes.append(f"{what} {listing(paths, self._view.name_of)}.")
        return notes


async def _off_loop(work: Callable[[], T]) -> T:
    return await uninterrupted(asyncio.get_running_loop().run_in_executor(None, work))
