"""Runs commands in a sandbox: shows them the view, and stages what they wrote."""

import asyncio
import subprocess
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from tandem.uninterrupted import in_thread, uninterrupted
from tandem.workspace.view import ProjectView
from tandem_tools.contract import Completed, ToolError

from . import fs
from .command import Access, ChatView, Command, Launch, Mechanism, RunningCommand
from .git.stashes import Stashes
from .helper import Helper
from .hidden_paths import hidden_note, misses_a_file
from .layers.secrets import AccessGuard, Shown
from .layers.stack import CommandDirs, ViewLayers
from .layers.staged import Mtimes, Snapshot
from .layers.writes import StartState
from .live import LiveFiles
from .network.gateway import Forwards, Gateway, Reach, Routes
from .network.offline import missed_cache, starts_online
from .outcome import (
    SWITCHED_BRANCH,
    advice,
    give_up,
    masked_note,
    nearest_first,
    stage_writes,
    withheld_note,
)
from .processes import Child

# Past this many changes on disk, it is cheaper to check every folder's change time.
_MAX_TRACKED_CHANGES = 5_000
# Watching one for a read costs every command a little.
_MAX_WATCHED_MASKS = 8


@dataclass
class _Run:
    """One run's layers. They stay until the run and its last command have ended."""

    view: ProjectView
    access: Access
    snapshot: Snapshot
    layers: ViewLayers | None = None
    users: int = 1
    helpers: list[Helper] = field(default_factory=list[Helper])
    """Those of `users` that are no commands."""
    changed: set[Path] | None = None
    """What has changed on disk since the last command; None if anything may have."""

    async def leave(self) -> None:
        self.users -= 1
        if self.users == 0 and self.layers:
            await in_thread(self.layers.close)

    @contextmanager
    def failing(self) -> Generator[None]:
        try:
            yield
        except (OSError, subprocess.SubprocessError) as error:
            self.changed = None
            raise ToolError(f"The sandbox failed: {error}") from error


class Sandbox:
    """Serves one chat. Commands start between `begin_run` and `end_run`, and may end later."""

    def __init__(self, mechanism: Mechanism, scratch: Path, chat: ChatView) -> None:
        self.mechanism = mechanism
        self.stashes = Stashes()
        self.job_merges = 0
        """How many times the writes of a background command have been merged into the stage."""
        self._scratch, self._chat = scratch, chat
        self._lock = asyncio.Lock()
        """Held while layers change."""
        self._guard = AccessGuard(chat, self._lock)
        self._mtimes = Mtimes(scratch)
        self._forwards = Forwards()
        self._run: _Run | None = None

    def begin_run(self) -> None:
        self._run = _Run(self._chat.view, self._chat.access, Snapshot(self._chat.view))
        self.stashes.clear()  # the user may have decided on those edits since

    async def end_run(self) -> None:
        run, self._run = self._run, None
        if run:
            await run.leave()

    def noticed(self, paths: Iterable[Path] | None) -> None:
        """These changed on disk. None means that anything may have."""
        if (run := self._run) and paths is None:
            for helper in run.helpers:
                helper.outdate()
        if not run or run.changed is None:
            return
        run.changed.update(path for path in paths or () if run.view.folders.holds(path))
        if paths is None or len(run.changed) > _MAX_TRACKED_CHANGES:
            run.changed = None

    async def start(self, command: Command) -> RunningCommand:
        """Raises `ToolError` if the command cannot start."""
        return (await self._start(command))[0]

    async def start_helper(self, command: Command) -> Helper:
        run = self._run
        assert run
        helper = Helper()
        try:
            with helper.connected(command) as piped:
                running, launch, child, live = await self._start(piped)
        except BaseException:
            await helper.close()
            raise
        assert run.layers
        run.helpers.append(helper)
        running.ended.add_done_callback(lambda _: run.helpers.remove(helper))
        await helper.attach(running, launch, child, live, run.layers.ignored_writes)
        return helper

    async def _start(self, command: Command) -> tuple[RunningCommand, Launch, Child, LiveFiles]:
        run, guard = self._run, self._guard
        assert run
        gateway = self._gateway(run.access, command)
        if gateway and starts_online(command.line, command.connect, gateway.allowed):
            command = replace(command, skips_caches=True)
        async with AsyncExitStack() as starting:
            run.users += 1
            starting.push_async_callback(run.leave)
            with run.failing():
                prepared = self._prepare(run, command, starting)
                layers, dirs, start, launch = await uninterrupted(prepared)
                stashes = {stash for copy in dirs.git.in_use for stash in copy.own_stashes}
                # Before it starts, since it could ask a job's server for the file.
                await guard.check_against(layers.masks)
                routes = Routes()
                if gateway:
                    starting.callback(gateway.close)
                    routes = await gateway.open(launch.loopback)
                child = await launch.start(routes)
            cleanup = starting.pop_all()

        live = LiveFiles(self._chat, launch, start, run.access.may_read)
        told: set[Path] = set()

        def take_notes(suspects: Iterable[Path] = ()) -> list[str]:
            masks = {*launch.opened_masks(), *suspects} - told
            told.update(masks)
            return masked_note(masks, run.view.name_of)

        async def conclude(done: Completed, keeps_writes: bool) -> Completed:
            guard.remove(running)
            async with cleanup:
                with run.failing():
                    await live.end()
                    await launch.finish(done)
                    running.opened_masks = launch.opened_masks()
                    if done.code is None and run.users - len(run.helpers) <= 2:  # the run, and it
                        layers.git.unlock()
                    is_job = running.moved_to_background
                    again = gateway and not is_job and _may_run_online(command, gateway, done)
                    if again or not (keeps_writes or is_job):
                        await _forget_writes(dirs)
                    if again:
                        running.needs_downloads = True
                        return done
                    notes = gateway.close() if gateway else []
                    notes += await self._advice(run, command, done, has_asked=bool(notes))
                    notes += take_notes(_unwatched(start, dirs) if done.code else ())
                    if keeps_writes and not (command.trial_view or command.pipes):
                        given = live.start_state()
                        ran = replace(command, background=is_job)
                        notes += await self._keep_writes(run, ran, layers, dirs, given, stashes)
            return replace(done, notes=tuple(notes))

        def shows(path: Path) -> bool:
            """A later run may have more folders."""
            return launch.shows(path) if layers.folders.holds(path) else layers.machine.shows(path)

        running = RunningCommand(child, conclude, lambda: False, guard.check)
        running.follow_view = partial(live.begin, late=not command.background)
        running.gateway, running.loopback = gateway, launch.loopback
        running.take_notes = lambda: [*(gateway.take_notes() if gateway else ()), *take_notes()]
        if command.background:
            running.move_to_background()
        shown = Shown(run.access, start.masked, live.given, shows, start.used)
        guard.add(running, None if command.by_user else shown)
        return running, launch, child, live

    async def _advice(
        self, run: _Run, command: Command, done: Completed, *, has_asked: bool
    ) -> list[str]:
        """Where the sandbox may be why it failed. `has_asked`: for a host, which was refused."""
        if command.by_user or command.pipes:
            return []
        notes: list[str] = []
        if run.layers and misses_a_file(done):
            is_copy = self.mechanism.name == "mirror"
            find = partial(hidden_note, command.line, done, run.layers, run.access.hidden)
            notes = await in_thread(partial(find, is_copy=is_copy))
        notes += advice(done, self.mechanism, network=command.network or has_asked)
        return notes + withheld_note(command, done)

    def _gateway(self, access: Access, command: Command) -> Gateway | None:
        own = access.reach
        is_offered = self.mechanism.has_gateway and not command.pipes
        if command.network or not (own and own.is_in_force and is_offered):
            return None

        def reach() -> Reach:
            return self._chat.current_access(access).reach or own

        return Gateway(command.line, command.connect, reach, self._forwards)

    async def _prepare(
        self, run: _Run, command: Command, cleanup: AsyncExitStack
    ) -> tuple[ViewLayers, CommandDirs, StartState, Launch]:
        view = command.trial_view or run.view

        def make_layers() -> ViewLayers:
            return ViewLayers(view.folders, self._scratch, run.access, self._mtimes)

        def prepare() -> tuple[StartState, Launch]:
            layers.refresh(changed or (), everywhere=changed is None)
            time_ns, files = time.time_ns(), read_files()
            if not (command.trial_view or command.pipes):
                files = self.stashes.for_commands(files)
            hidden = dict.fromkeys(layers.loose_cache_files() if command.isolated else ())
            secrets = self._guard.secrets
            masked, used = layers.show(dirs, {**hidden, **files}, secrets, command)
            watched = masked if command.isolated else nearest_first(masked)[:_MAX_WATCHED_MASKS]
            dirs.git = layers.git_for(command)
            for stack in dirs.stacks:
                stack.blanked = [*filter(stack.is_blank, watched)]
            start = StartState(time_ns, files, staged, masked, used, command.by_user)
            return start, self.mechanism.prepare(layers, dirs, command)

        async with self._lock:
            layers = run.layers = run.layers or await in_thread(make_layers)
            dirs = layers.acquire_dirs()
            cleanup.push_async_callback(self._release, layers, dirs)
            read_files = (Snapshot(view) if command.trial_view else run.snapshot).reader()
            staged = {change.path for change in view.stage}
            changed, run.changed = run.changed, set()
            start, launch = await in_thread(prepare)
            cleanup.push_async_callback(launch.release)
        return layers, dirs, start, launch

    async def _keep_writes(
        self,
        run: _Run,
        command: Command,
        layers: ViewLayers,
        dirs: CommandDirs,
        start: StartState,
        stashes_at_start: set[str],
    ) -> list[str]:
        copies = dirs.git.in_use
        rescue = self._scratch.with_name("unstaged") if command.by_user else None
        if await in_thread(lambda: [copy for copy in copies if copy.undo_switch()]):
            return [
                SWITCHED_BRANCH,
                *await in_thread(lambda: give_up(dirs.written(), dirs, rescue)),
            ]
        if not (dirs.has_writes or self.stashes):
            return []
        async with self._chat.open() as view, self._lock:
            if command.background:
                self.job_merges += 1
            await in_thread(lambda: self.stashes.command_ended(copies, stashes_at_start))
            may_write = await self._write_rules(run, command)
            return await stage_writes(view, layers, dirs, start, may_write, self.stashes, rescue)

    async def _write_rules(self, run: _Run, command: Command) -> Callable[[Path], bool]:
        """A job is bound by the rules that it began with, and by those that have come since."""
        if command.by_user:  # but no secret, since the model's commands would get it unmasked
            return run.access.may_read
        then, read_rules = run.access.may_write, self._chat.access.current_write_rules
        if not (command.background and read_rules):
            return then
        now = await read_rules()
        return lambda path: then(path) and now(path)

    async def _release(self, layers: ViewLayers, dirs: CommandDirs) -> None:
        # Another process may have deleted the chat.
        is_full = self._scratch.exists() and not fs.has_room(self._scratch)
        cleared = asyncio.get_running_loop().run_in_executor(None, layers.release_dirs, dirs)
        # Clean-up runs in the background, unless the journal needs the space.
        if is_full:
            await uninterrupted(cleared)


def _unwatched(start: StartState, dirs: CommandDirs) -> set[Path]:
    """The masks that the command may have opened without a sign."""
    watched = (path for stack in dirs.stacks for path in stack.blanked)
    return set(start.masked).difference(watched, start.used)


async def _forget_writes(dirs: CommandDirs) -> None:
    if dirs.has_writes:
        await in_thread(lambda: give_up(dirs.written(), dirs, None))


def _may_run_online(command: Command, gateway: Gateway, done: Completed) -> bool:
    """Not once it has made a connection, since what that did would be done twice."""
    return not (command.is_online or gateway.was_used) and missed_cache(command.line, done)
