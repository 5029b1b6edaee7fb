"""The folders that, one over another, make up the view for a run's commands."""

import os
import tempfile
import threading
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tandem.workspace.disk.files import read_state

from .. import fs
from ..command import Access, Command
from ..git.repositories import Repositories, copies_folder
from ..machine import home_folders, surroundings
from .ignored import IgnoredLayer
from .secrets import PLACEHOLDER, SecretFinder, SecretsLayer
from .staged import Files, Mtimes, StagedLayer


class CommandDirs:
    """The folders that one running command has to itself.

    The staged layer is reused, so each command rewrites only the files that have changed.
    """

    def __init__(self, folder: Path, staged: StagedLayer, git: Repositories) -> None:
        self.staged, self.git = staged, git
        self._folder = folder
        self.upper = self._new_upper()
        """What the command wrote. Whatever is put beside it is removed with it."""
        self.blanked: list[Path] = []
        """For an isolated command, the files that it sees only a placeholder of."""

    def clear(self) -> None:
        fs.remove(self.upper.parent)
        self.upper = self._new_upper()

    def _new_upper(self) -> Path:
        """Uses a new name each time, since the kernel may still be unmounting the previous one."""
        upper = Path(tempfile.mkdtemp(dir=self._folder), "upper")
        upper.mkdir()
        return upper


class LayerStack:
    """From the bottom: the project, masked secrets, ignored files, the stage, the command's writes.

    Its methods block, and only one may run at a time.
    """

    def __init__(self, root: Path, scratch: Path, access: Access, mtimes: Mtimes) -> None:
        scratch.mkdir(parents=True, exist_ok=True, mode=0o700)
        _remove_abandoned(scratch)
        self.root = root
        self.mtimes = mtimes
        self._access = access
        self._folder = Path(tempfile.mkdtemp(prefix=f"run-{os.getpid()}-", dir=scratch))
        self.ignored_layer = IgnoredLayer(scratch, root)
        self.ignored_layer.folder.mkdir(exist_ok=True)
        self.secrets_layer = SecretsLayer(self._folder / "masks", root)
        self.secrets_layer.folder.mkdir()
        self.machine = surroundings(root, os.environ, access.readable, [*access.hidden, scratch])
        for path in access.bundled:
            self.machine.show(path)
        self.git = self._new_git(copies_folder(scratch))
        self.repositories: Collection[Path] = ()
        """The tops of those that are in the project."""
        self._readable: dict[Path, bool] = {}
        self._idle: list[CommandDirs] = []
        self._clearing = threading.Lock()

    def refresh(self, changed: Collection[Path], *, everywhere: bool) -> None:
        """Update the ignored layer after changes on the real disk."""
        if everywhere:
            self.ignored_layer.drop_outdated()
        for path in changed:
            self.ignored_layer.disk_changed(path.relative_to(self.root))

    def show(self, dirs: CommandDirs, files: Files, secrets: SecretFinder) -> Collection[Path]:
        """Write `files` to the staged layer of `dirs`, and return all the paths that are masked."""
        self.secrets_layer.cover(secrets.masks())
        self.repositories = secrets.repositories
        shown, masked = dict(files), self.secrets_layer.paths
        for path in self.mtimes.outdated_on_disk(but=set(files)):
            if path not in masked and (state := read_state(path)):
                shown[path] = state
        for path in files.keys() - self._readable.keys():
            self._readable[path] = self._access.may_read(path)
        for path, state in files.items():
            is_secret = state and not (state.link or self._readable[path])
            if state and is_secret and (mask := secrets.mask_of(path, state.data)):
                shown[path] = replace(state, data=mask)
                masked |= {path}
        dirs.staged.show(shown, trash=dirs.upper.parent)
        return masked

    def blanked(self, dirs: CommandDirs, masked: Collection[Path]) -> list[Path]:
        """Those of `masked` that show as nothing but a placeholder, once `show` is done."""

        def is_blank(path: Path) -> bool:
            name, kept = path.relative_to(self.root), self.ignored_layer
            if dirs.staged.covers(path):
                return dirs.staged.data_of(path) == PLACEHOLDER
            is_covered = kept.has(name) or any(map(kept.hides, name.parents))
            return not is_covered and self.secrets_layer.masks.get(path) == PLACEHOLDER

        return list(filter(is_blank, masked))

    def git_for(self, command: Command) -> Repositories:
        """Call it once for each command."""
        if command.isolated:
            return self._new_git(Path(tempfile.mkdtemp(prefix="git-", dir=self._folder)))
        return self.git

    def lower(self, dirs: CommandDirs) -> list[Path]:
        return [self.root, self.secrets_layer.folder, self.ignored_layer.folder, dirs.staged.folder]

    def acquire_dirs(self) -> CommandDirs:
        if self._idle:
            return self._idle.pop()
        folder = Path(tempfile.mkdtemp(prefix="slot-", dir=self._folder))
        staged = StagedLayer(folder / "staged", self.root, self.ignored_layer, self.mtimes)
        return CommandDirs(folder, staged, self.git)

    def release_dirs(self, dirs: CommandDirs) -> None:
        """Unlike the other methods, this may run at any time, even after `close`."""
        with self._clearing, suppress(OSError):
            dirs.clear()
            self._idle.append(dirs)

    def close(self) -> None:
        with self._clearing, suppress(OSError):
            fs.remove(self._folder)
            self.mtimes.save()

    def _new_git(self, folder: Path) -> Repositories:
        access, homes = self._access, home_folders(os.environ)
        return Repositories(self.root, folder, access.project_folder, homes, access.may_read)


def _remove_abandoned(scratch: Path) -> None:
    import psutil

    for folder in scratch.glob("run-*-*"):
        if not psutil.pid_exists(int(folder.name.split("-")[1])):
            fs.remove(folder)
