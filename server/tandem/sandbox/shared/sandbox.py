"""Runs commands in a sandbox: shows them the view, and stages what they wrote."""

import asyncio
import subprocess
import time
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path

from tandem.uninterrupted import in_thread, uninterrupted
from tandem.workspace.view import ProjectView
from tandem_tools.contract import Completed, ToolError

from ..backend import Access, Command
from ..environment import withheld_note
from ..layers import overlayfs
from ..layers.command_dirs import CommandDirs
from ..layers.layer_stack import LayerStack
from ..layers.read_upper import StartState
from ..result_notes import SWITCHED_BRANCH, advice, masked_note
from ..running import RunningCommand
from .access_guard import Shown
from .chat_sandbox import ChatSandbox
from .disk_space import has_room
from .mechanism import Launch
from .stage_writes import stage_writes
from .view_snapshot import Snapshot

# Past this many changes on disk, it is cheaper to check every folder's change time.
_MAX_TRACKED_CHANGES = 5_000
_FAILURES = (OSError, subprocess.SubprocessError)


class Sandbox:
    """Implements `Backend`. Its layers stay until its run and its last command have ended."""

    def __init__(self, view: ProjectView, chat: ChatSandbox, access: Access) -> None:
        self._view = view
        self._chat = chat
        self._access = access
        self._snapshot = Snapshot(view)
        self._layers: LayerStack | None = None
        self._users = 1
        chat.stashes.clear()  # the user may have decided on those edits since
        self._changed: set[Path] | None = None
        """What has changed on disk since the last command; None if anything may have."""

    def noticed(self, paths: Iterable[Path] | None) -> None:
        """These changed on disk. None means that anything may have."""
        if paths is not None and self._changed is not None:
            self._changed.update(path for path in paths if self._view.root in path.parents)
        if paths is None or len(self._changed or ()) > _MAX_TRACKED_CHANGES:
            self._changed = None

    async def close(self) -> None:
        await self._leave()

    async def start(self, command: Command) -> RunningCommand:
        guard = self._chat.guard
        async with AsyncExitStack() as starting:
            self._users += 1
            starting.push_async_callback(self._leave)
            try:
                layers, dirs, start, launch = await uninterrupted(self._prepare(command, starting))
                stashes = {stash for copy in dirs.git.in_use for stash in copy.own_stashes}
                # Before it starts, since it could ask a job's server for the file.
                await guard.check_against(layers.secrets_layer.masks)
                child = await launch.start()
            except _FAILURES as error:
                raise self._failure(error) from error
            cleanup = starting.pop_all()

        async def conclude(done: Completed, keeps_writes: bool) -> Completed:
            guard.remove(running)
            async with cleanup:
                try:
                    await launch.finish(done)
                    running.opened_masks = launch.opened_masks
                    if done.code is None and self._users <= 2:  # the run, and this command
                        layers.git.unlock()
                    notes = advice(done, self._chat.mechanism, network=command.network)
                    notes += masked_note(done, start.masked, self._view.name_of)
                    notes += withheld_note(command, done)
                    if keeps_writes and not command.trial_view:
                        notes += await self._keep_writes(command, layers, dirs, start, stashes)
                except _FAILURES as error:
                    raise self._failure(error) from error
            return replace(done, notes=tuple(notes))

        is_outdated = self._chat.watch_view() if command.background else bool
        running = RunningCommand(child, conclude, is_outdated, guard.check)
        guard.add(running, Shown(self._access, start.masked, start.files, launch.shows))
        return running

    async def _prepare(
        self, command: Command, cleanup: AsyncExitStack
    ) -> tuple[LayerStack, CommandDirs, StartState, Launch]:
        chat, view = self._chat, command.trial_view or self._view

        def make_layers() -> LayerStack:
            return LayerStack(view.root, chat.scratch, self._access, chat.mtimes)

        def prepare() -> tuple[StartState, Launch]:
            layers.refresh(changed or (), everywhere=changed is None)
            time_ns, files = time.time_ns(), read_files()
            if not command.trial_view:
                files = chat.stashes.for_commands(files)
            unseen = layers.ignored_layer.loose_cache_files() if command.isolated else ()
            hidden = dict.fromkeys(view.root / name for name in unseen)
            masked = layers.show(dirs, {**hidden, **files}, chat.guard.secrets)
            dirs.git = layers.git_for(command)
            dirs.blanked = layers.blanked(dirs, masked) if command.isolated else []
            start = StartState(view.root, time_ns, files, staged, masked, dirs.staged.covers)
            return start, chat.mechanism.prepare(layers, dirs, command)

        async with chat.lock:
            layers = self._layers = self._layers or await in_thread(make_layers)
            dirs = layers.acquire_dirs()
            cleanup.push_async_callback(self._release, layers, dirs)
            read_files = (Snapshot(view) if command.trial_view else self._snapshot).reader()
            staged = {change.path for change in view.stage}
            changed, self._changed = self._changed, set()
            start, launch = await in_thread(prepare)
            cleanup.push_async_callback(launch.release)
        return layers, dirs, start, launch

    async def _keep_writes(
        self,
        command: Command,
        layers: LayerStack,
        dirs: CommandDirs,
        start: StartState,
        stashes_at_start: set[str],
    ) -> list[str]:
        chat, copies = self._chat, dirs.git.in_use
        if await in_thread(lambda: [copy for copy in copies if copy.undo_switch()]):
            return [SWITCHED_BRANCH]
        if not (overlayfs.names_in(dirs.upper) or chat.stashes):
            return []
        async with chat.open_view() as view, chat.lock:
            chat.job_merges += command.background
            await in_thread(lambda: chat.stashes.command_ended(copies, stashes_at_start))
            may_write = await self._write_rules(command)
            return await stage_writes(view, layers, dirs, start, may_write, chat.stashes)

    async def _write_rules(self, command: Command) -> Callable[[Path], bool]:
        """A job is bound by the rules that it began with, and by those that have come since."""
        then, read_rules = self._access.may_write, self._chat.access.current_write_rules
        if not (command.background and read_rules):
            return then
        now = await read_rules()
        return lambda path: then(path) and now(path)

    async def _release(self, layers: LayerStack, dirs: CommandDirs) -> None:
        is_full = not has_room(self._chat.scratch)
        cleared = asyncio.get_running_loop().run_in_executor(None, layers.release_dirs, dirs)
        # Clean-up runs in the background, unless the journal needs the space.
        if is_full:
            await uninterrupted(cleared)

    async def _leave(self) -> None:
        self._users -= 1
        if self._users == 0 and self._layers:
            await in_thread(self._layers.close)

    def _failure(self, error: Exception) -> ToolError:
        self._changed = None
        return ToolError(f"The sandbox failed: {error}")
