"""Shows the view as a private copy, to a command that cannot reach the real project."""

import asyncio
import errno
import os
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path

from tandem.uninterrupted import in_thread
from tandem_tools.contract import Completed, ToolError

from .. import fs
from ..command import Command
from ..git.private_copy import PrivateCopy
from ..layers.secrets import OpenWatch
from ..layers.stack import CommandDirs, LayerStack
from ..machine import home_folders, pnpm_store, rule_files_above
from ..processes import Child, find_bash, start_supervised, start_supervisor, supervise
from .confinement import Confinement, Grants, without_project
from .folder import MirrorFolder
from .home import mirror_environment, set_up_home, set_up_isolated_home
from .tree import Relocation, Tree


class Mirror:
    """Implements `Mechanism`. Commands that run side by side each have a copy."""

    name = "mirror"

    def __init__(self, scratch: Path, confinement: Confinement) -> None:
        self._scratch = scratch
        self._confinement = confinement
        self.has_loopback = confinement.has_loopback
        self._shell = find_bash() or "/bin/sh"
        self._folder: MirrorFolder | None = None
        self._trees: dict[int, Tree] = {}
        self._busy: set[int] = set()
        self._spare = SpareSupervisor()
        self._home_set_up_for: LayerStack | None = None

    @property
    def holds_files(self) -> bool:
        return self._folder is not None

    def prepare(self, layers: LayerStack, dirs: CommandDirs, command: Command) -> "_Launch":
        folder = self._folder = self._folder or MirrorFolder(self._scratch)
        root, own = layers.root, [self._scratch / "home", self._scratch / "tmp"]
        home, temporary = map(folder.link, own)
        if self._home_set_up_for is not layers and not self._busy:
            set_up_home(own[0], root, layers.machine, os.environ)
            self._home_set_up_for = layers
        # Some build output holds the copy's path, so the first copy is kept for the foreground.
        number = next(n for n in count(int(command.background)) if n not in self._busy)
        top = layers.git.top or root
        copy = folder.path / str(number) / root.relative_to(top.parent)
        store = pnpm_store(home_folders(os.environ), os.environ)
        if number not in self._trees or self._trees[number].folder != copy:
            others = {store.path: home / store.usual} if store else {}
            self._trees[number] = Tree(copy, Relocation(root, copy, others))
        tree = self._trees[number]
        repositories = _sync(tree, layers, dirs)

        servers, env_home = folder.servers, home
        if command.isolated:
            env_home, temporary, servers = folder.emptied(number)
            set_up_isolated_home(env_home, home, root, layers.machine, os.environ)
            own = [own[0], env_home, temporary]
        borrowed = [path for git in repositories for path in (git.hooks, *git.borrowed.values())]
        grants = Grants(
            without_project(layers.machine, root, folder.path.parent),
            readable=[folder.path / str(number), *borrowed, *tree.linked.values()],
            writable=[copy, *own, *(git.git_dir for git in repositories)],
            network=command.network,
            servers=servers,
        )
        env = mirror_environment(root, tree.relocation, env_home, temporary, command)
        if command.isolated:  # Cargo builds all again if its packages have another path
            env["CARGO_HOME"] = str(home / ".cargo")
        if store:
            env["pnpm_config_store_dir"] = str(home / store.usual)
        program = [self._shell, "-c", tree.relocation.text_to_copy(command.line)]
        request = {**self._confinement.request(program, grants), "env": env}
        names = (path.relative_to(root) for path in dirs.blanked)
        masks = {copy / name: root / name for name in names if tree.clear_access_time(name)}
        watch = OpenWatch(masks, through_overlay=False)
        self._busy.add(number)
        upper = None if command.trial_view else dirs.upper
        free = partial(self._busy.discard, number)
        return _Launch(request, command, tree, upper, free, self._spare, root, watch)

    def rest(self) -> None:
        """The copies stay, since they are slow to make."""
        self._spare.end()

    def close(self) -> None:
        self.rest()
        if self._folder:
            self._folder.remove()
        self._folder, self._trees = None, {}


def _sync(tree: Tree, layers: LayerStack, dirs: CommandDirs) -> list[PrivateCopy]:
    """Bring the copy up to date, and return the repositories that it leads to."""
    root, git = layers.root, dirs.git
    used: list[PrivateCopy] = []

    def git_folder(name: Path) -> Path | None:
        copy = git.copy_for(Path(os.path.normpath(root / name)), layers.secrets_layer.paths)
        used.extend(filter(None, [copy]))
        return copy and copy.git_dir

    try:
        tree.sync(layers.lower(dirs), git_folder)
    except OSError as error:
        fs.remove(tree.folder)  # it may be what filled the disk
        raise ToolError(f"The sandbox could not start: copying the project: {error}") from error
    if git.top and git.top != root:
        top = tree.folder.parents[len(root.relative_to(git.top).parts) - 1]
        for file in rule_files_above(root, git.top):
            shutil.copy2(file, top / file.relative_to(git.top))
        (top / ".git").unlink(missing_ok=True)
        if folder := git_folder(git.top):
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

    request: Mapping[str, object]
    command: Command
    tree: Tree
    upper: Path | None
    free: Callable[[], None]
    spare: SpareSupervisor
    root: Path
    watch: OpenWatch
    opened_masks: list[Path] = field(default_factory=list[Path])
    _is_collected = False

    async def start(self) -> Child:
        relocation, feed = self.tree.relocation, self.command.feed
        child = await self.spare.start(
            self.request,
            self.tree.folder,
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

    def shows(self, path: Path) -> bool:
        return self.tree.was_copied(path.relative_to(self.root))

    async def release(self) -> None:
        self.watch.close()
        try:
            if not self._is_collected:  # it may have run for a moment
                await in_thread(partial(self.tree.collect, None))
        finally:
            self.free()

    def _collect(self) -> None:
        self.opened_masks = self.watch.opened()
        if not fs.has_room(self.tree.folder):  # any file may have been cut short
            self.tree.collect(None)
            raise OSError(errno.ENOSPC, "full", str(self.tree.folder))
        self.tree.collect(self.upper)


async def _end(spare: asyncio.Task[Child]) -> None:
    with suppress(ToolError):
        child = await spare
        child.kill_group()
        await child.end()
