"""Shows the view as a private copy, to a command that cannot reach the real project."""

import asyncio
import errno
import os
import shutil
from collections.abc import Awaitable, Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path

from tandem.uninterrupted import in_thread
from tandem_tools.contract import Completed, ToolError

from .. import fs
from ..command import Command
from ..git.private_copy import PrivateCopy
from ..layers.secrets import OpenWatch
from ..layers.stack import CommandDirs, LayerStack, ViewLayers
from ..machine import home_folders, pnpm_store, rule_files_above
from ..network.gateway import Routes
from ..network.sockets import HostLoopback
from ..processes import (
    Child,
    find_bash,
    start_supervised,
    start_supervisor,
    start_users_command,
    supervise,
)
from ..user_configs import version_files_above
from .confinement import Confinement, Grants, Seatbelt, without_project
from .folder import MirrorFolder
from .home import mirror_environment, set_up_home, set_up_isolated_home
from .macos import DeveloperTools
from .tree import Relocation, Tree


class Mirror:
    """Implements `Mechanism`. Commands that run side by side each have a copy."""

    name = "mirror"

    def __init__(self, scratch: Path, confinement: Confinement) -> None:
        self._scratch = scratch
        self._confinement = confinement
        self.has_loopback = confinement.has_loopback
        self.has_gateway = confinement.has_loopback or isinstance(confinement, Seatbelt)
        self._apples = DeveloperTools() if isinstance(confinement, Seatbelt) else None
        self._shell = find_bash() or "/bin/sh"
        self._folder: MirrorFolder | None = None
        self._trees: dict[int, dict[Path, Tree]] = {}
        """For each copy of the view, by its number: a tree for each folder."""
        self._layouts: dict[int, object] = {}
        self._busy: set[int] = set()
        self._spare = SpareSupervisor()
        self._home_set_up_for: ViewLayers | None = None

    @property
    def holds_files(self) -> bool:
        return self._folder is not None

    def prepare(self, layers: ViewLayers, dirs: CommandDirs, command: Command) -> "_Launch":
        folder = self._folder = self._folder or MirrorFolder(self._scratch)
        view, own = layers.folders, [self._scratch / "home", self._scratch / "tmp"]
        home, temporary = map(folder.link, own)
        if self._home_set_up_for is not layers and not self._busy:
            set_up_home(own[0], view, layers.machine, os.environ)
            self._home_set_up_for = layers
        # Some build output holds the copy's path, so the first copy is kept for the foreground.
        number = next(n for n in count(int(command.background)) if n not in self._busy)
        store = pnpm_store(home_folders(os.environ), os.environ)
        trees = self._trees_at(
            folder.path, number, layers, {store.path: home / store.usual} if store else {}
        )
        relocation = next(iter(trees.values())).relocation
        for tree in trees.values():
            tree.links_packages = bool(command.pipes)
        repositories = [git for s in dirs.stacks for git in _sync(trees[s.root], s, layers, dirs)]

        servers, env_home = folder.servers, home
        if command.isolated:
            env_home, temporary, servers = folder.emptied(number)
            set_up_isolated_home(env_home, home, view, layers.machine, os.environ)
            own = [own[0], env_home, temporary]
        borrowed = [path for git in repositories for path in (git.hooks, *git.borrowed.values())]
        linked = {path for tree in trees.values() for path in tree.linked.values()}
        copies = [tree.folder for tree in trees.values()]
        grants = Grants(
            without_project(layers.machine, view, folder.path.parent),
            readable=[folder.path / str(number), *borrowed, *linked],
            writable=[*copies, *own, *(git.git_dir for git in repositories)],
            network=command.network,
            servers=servers,
            is_job=command.background and not command.pipes,
        )
        env = mirror_environment(view, relocation, env_home, temporary, command)
        line = relocation.text_to_copy(command.line)
        if self._apples and not command.by_user:
            line, env = self._apples.adapted(line, env)
        if command.isolated:  # Cargo builds all again if its packages have another path
            env["CARGO_HOME"] = str(home / ".cargo")
        if store:
            env["pnpm_config_store_dir"] = str(home / store.usual)
        program = [self._shell, "-c", line]

        def request(routes: Routes) -> Mapping[str, object]:
            confined = self._confinement.request(program, replace(grants, ports=routes.ports))
            return {**confined, "env": {**env, **routes.variables}}

        masks = {
            trees[stack.root].folder / name: stack.root / name
            for stack in dirs.stacks
            for name in (path.relative_to(stack.root) for path in stack.blanked)
            if trees[stack.root].clear_access_time(name)
        }
        watch = OpenWatch(masks, through_overlay=False, exact=command.isolated)
        self._busy.add(number)
        keeps_writes = not (command.trial_view or command.pipes)
        uppers = {stack.root: stack.upper for stack in dirs.stacks if keeps_writes}
        free = partial(self._busy.discard, number)
        cwd = Path(relocation.text_to_copy(str(view.root)))
        own_start = partial(start_users_command, program, cwd, env, attached=command.attached)
        return _Launch(request, own_start, command, trees, uppers, free, self._spare, cwd, watch)

    def _trees_at(
        self, folder: Path, number: int, layers: ViewLayers, others: Mapping[Path, Path]
    ) -> dict[Path, Tree]:
        """The copies lie as the folders do, so that `../lib` leads from one to another."""
        tops = [layers.git.tops.get(each, each) for each in layers.folders]
        versions = version_files_above(layers.folders)
        above = Path(os.path.commonpath([path.parent for path in (*tops, *versions)]))
        base = folder / str(number)
        copies = {each: base / each.relative_to(above) for each in layers.folders}
        beside = [
            path
            for path in layers.readable
            if above in path.parents
            and not any(path.is_relative_to(top) or path in top.parents for top in layers.folders)
        ]
        if (copies, versions, beside) != self._layouts.get(number):
            fs.remove(base)
            for path, text in versions.items():
                (file := base / path.relative_to(above)).parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(text)
            for path in sorted({*beside} - {*versions}):
                if not any(parent in beside for parent in path.parents):
                    (link := base / path.relative_to(above)).parent.mkdir(
                        parents=True, exist_ok=True
                    )
                    link.symlink_to(path)
            self._layouts[number] = copies, versions, beside
            self._trees[number] = {
                each: Tree(copy, Relocation(each, copy, {**copies, **others}, {above: base}))
                for each, copy in copies.items()
            }
        return self._trees[number]

    def rest(self) -> None:
        """The copies stay, since they are slow to make."""
        self._spare.end()

    def close(self) -> None:
        self.rest()
        if self._folder:
            self._folder.remove()
        self._folder, self._trees, self._layouts = None, {}, {}


def _sync(
    tree: Tree, stack: LayerStack, layers: ViewLayers, dirs: CommandDirs
) -> list[PrivateCopy]:
    """Bring the copy up to date, and return the repositories that it leads to."""
    root, git = stack.root, dirs.git
    used: list[PrivateCopy] = []

    def git_folder(name: Path) -> Path | None:
        copy = git.copy_for(Path(os.path.normpath(root / name)), layers.masked)
        used.extend(filter(None, [copy]))
        return copy and copy.git_dir

    try:
        tree.sync(stack.lower, git_folder)
    except OSError as error:
        fs.remove(tree.folder)  # it may be what filled the disk
        raise ToolError(f"The sandbox could not start: copying the project: {error}") from error
    if (real := git.tops.get(root, root)) != root:
        top = tree.folder.parents[len(root.relative_to(real).parts) - 1]
        for file in rule_files_above(root, real):
            shutil.copy2(file, top / file.relative_to(real))
        (top / ".git").unlink(missing_ok=True)
        if folder := git_folder(real):
            (top / ".git").symlink_to(folder)
    return used


class SpareSupervisor:
    """Starts the next command's supervisor early: Python's start is half of a command's cost."""

    def __init__(self) -> None:
        self._spare: asyncio.Task[Child] | None = None

    async def start(
        self, request: Mapping[str, object], cwd: Path, *, feed: str | None, limit: int
    ) -> Child:
        """Like `start_supervised`. A spare cannot keep a fed command's streams apart."""
        if feed is None and self._spare and self._spare.done():
            spare, self._spare = self._spare, None
            with suppress(ToolError):
                if not (child := spare.result()).exited.done():
                    supervise(child, request, cwd, feed=None, limit=limit)
                    return child
                await child.end()
        return await start_supervised(request, cwd, feed=feed, limit=limit)

    def prepare(self) -> None:
        self._spare = self._spare or asyncio.create_task(start_supervisor(confines=True))

    def end(self) -> None:
        """It blocks, and must not be called on the event loop."""
        spare, self._spare = self._spare, None
        if spare:
            asyncio.run_coroutine_threadsafe(_end(spare), spare.get_loop()).result()


@dataclass
class _Launch:
    """Implements `Launch`."""

    request: Callable[[Routes], Mapping[str, object]]
    start_for_user: Callable[[], Awaitable[Child]]
    command: Command
    trees: Mapping[Path, Tree]
    uppers: Mapping[Path, Path]
    """Both are by folder. What is written to one with no upper layer is not kept."""
    free: Callable[[], None]
    spare: SpareSupervisor
    cwd: Path
    watch: OpenWatch
    _opened_masks: list[Path] | None = None
    loopback: HostLoopback = field(default_factory=HostLoopback)
    _is_collected = False

    async def start(self, routes: Routes) -> Child:
        relocation, feed = next(iter(self.trees.values())).relocation, self.command.feed
        if self.command.by_user:
            child = await self.start_for_user()
        elif pipes := self.command.pipes:  # a spare could not inherit them
            child = await start_supervisor(self.cwd, pass_fds=pipes)
            request = {**self.request(routes), "pipes": pipes}
            supervise(child, request, self.cwd, feed=None, limit=self.command.limit)
        else:
            child = await self.spare.start(
                self.request(routes),
                self.cwd,
                feed=feed and relocation.text_to_copy(feed),
                limit=self.command.limit,
            )
        child.translate = relocation.text_to_real
        return child

    async def finish(self, done: Completed) -> None:
        self._is_collected = True
        if not self.command.background:  # which may end after its run
            self.spare.prepare()
        try:
            await in_thread(self._collect)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise ToolError(
                f"Dropped the command's changes: the disk has no room for them ({error.filename}). "
                "Earlier edits are still staged. Write less, or ask the user to free some space."
            ) from error

    def opened_masks(self) -> list[Path]:
        return self.watch.opened() if self._opened_masks is None else self._opened_masks

    def open_folder(self, top: Path) -> int | None:
        with suppress(OSError):
            return os.open(self.trees[top].folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        return None

    def has_written(self, top: Path, name: Path) -> bool:
        return self.trees[top].has_changed(name)

    def text_to_own(self, text: str) -> str:
        return next(iter(self.trees.values())).relocation.text_to_copy(text)

    def shows(self, path: Path) -> bool:
        linked = {each for tree in self.trees.values() for each in tree.linked.values()}
        if not linked.isdisjoint(path.parents):
            return True
        holding = ((top, tree) for top, tree in self.trees.items() if top in path.parents)
        return any(tree.was_copied(path.relative_to(top)) for top, tree in holding)

    async def release(self) -> None:
        self.watch.close()
        try:
            if not self._is_collected:  # it may have run for a moment
                await in_thread(partial(self._collect_into, {}))
        finally:
            self.free()

    def _collect(self) -> None:
        self._opened_masks = self.watch.opened()
        copy = next(iter(self.trees.values())).folder
        if not fs.has_room(copy):  # any file may have been cut short
            self._collect_into({})
            raise OSError(errno.ENOSPC, "full", str(copy))
        self._collect_into(self.uppers)

    def _collect_into(self, uppers: Mapping[Path, Path]) -> None:
        """A tree that fails is copied anew, but the others must still note what was written."""
        with ExitStack() as each:
            for top, tree in self.trees.items():
                each.callback(tree.collect, uppers.get(top))


async def _end(spare: asyncio.Task[Child]) -> None:
    with suppress(ToolError):
        child = await spare
        child.kill_group()
        await child.end()
