"""Everything on disk and in the mount table that makes the view appear in a sandbox."""

import os
import tempfile
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tandem.workspace.disk.files import read_state

from ..shared.mtimes import Mtimes
from ..shared.visible_paths import home_folders, listening_sockets, surroundings
from . import overlayfs
from .command_dirs import CommandDirs
from .git import Git
from .ignored_layer import IgnoredLayer
from .secrets_layer import PLACEHOLDER, SecretsLayer
from .staged_layer import Files, StagedLayer


class LayerStack:
    """From the bottom: the project, masked secrets, ignored files, the stage, the command's writes.

    Its methods block, and only one may run at a time.
    """

    def __init__(
        self,
        root: Path,
        bwrap: Path,
        scratch: Path,
        environ: Mapping[str, str],
        *,
        readable: Sequence[Path],
        hidden: Sequence[Path],
        may_read: Callable[[Path], bool],
    ) -> None:
        scratch.mkdir(parents=True, exist_ok=True, mode=0o700)
        scratch = scratch.resolve()
        _remove_abandoned(scratch)
        self._root = root
        self._may_read = may_read
        self._folder = Path(tempfile.mkdtemp(prefix=f"run-{os.getpid()}-", dir=scratch))
        self.ignored_layer = IgnoredLayer(scratch / "kept", root)
        self.ignored_layer.folder.mkdir(exist_ok=True)
        self.mtimes = Mtimes(scratch)
        self.secrets_layer = SecretsLayer(self._folder / "masks", root, may_read)
        self.secrets_layer.folder.mkdir()
        self._machine = surroundings(root, environ, self._folder, readable, [*hidden, scratch])
        self._sockets = [path for path in listening_sockets() if self._is_exposed(path)]
        self.git = Git(root, bwrap, self._folder / "git", home_folders(environ), may_read)
        self._mounts_key: object = None
        self._mounts: tuple[list[str], list[str]] = ([], [])
        self._readable: dict[Path, bool] = {}
        self._idle: list[CommandDirs] = []
        self._clearing = threading.Lock()

    def refresh(self, changed: Collection[Path], *, everywhere: bool) -> None:
        """Update the layers after changes on the real disk."""
        self.secrets_layer.refresh(changed, everywhere=everywhere)
        if everywhere:
            self.ignored_layer.drop_outdated()
        for path in changed:
            self.ignored_layer.disk_changed(path.relative_to(self._root))

    def secrets_among(self, files: Files) -> set[Path]:
        for path in files.keys() - self._readable.keys():
            self._readable[path] = self._may_read(path)
        return {p for p, state in files.items() if state and not (state.link or self._readable[p])}

    def set_up(self, dirs: CommandDirs, files: Files, secrets: set[Path]) -> list[str]:
        """Write `files` to the staged layer of `dirs`, and return the command's mount arguments."""
        shown = dict(files)
        for path in self.mtimes.outdated_on_disk(but=set(files)):
            if path not in self.secrets_layer.paths and (state := read_state(path)):
                shown[path] = state
        for path in secrets:
            if state := files[path]:
                shown[path] = replace(state, data=PLACEHOLDER)
        dirs.staged.show(shown, trash=dirs.upper.parent)
        before, after = self._surrounding_mounts()
        stack = dirs.stack([self._root, self.secrets_layer.folder, self.ignored_layer.folder])
        return [*before, *stack, str(self._root), *after]

    def acquire_dirs(self) -> CommandDirs:
        if self._idle:
            return self._idle.pop()
        folder = Path(tempfile.mkdtemp(prefix="slot-", dir=self._folder))
        return CommandDirs(
            folder, StagedLayer(folder / "staged", self._root, self.ignored_layer, self.mtimes)
        )

    def release_dirs(self, dirs: CommandDirs) -> None:
        """Unlike the other methods, this may run at any time, even after `close`."""
        with self._clearing, suppress(OSError):
            dirs.clear()
            self._idle.append(dirs)

    def close(self) -> None:
        with self._clearing, suppress(OSError):
            overlayfs.remove(self._folder)
            self.mtimes.save()

    def _surrounding_mounts(self) -> tuple[list[str], list[str]]:
        """The mounts around the project's, worked out again when what they cover has changed."""
        found = map(overlayfs.status, [*self.git.watched(self.secrets_layer.paths), *self._sockets])
        key = (
            self.secrets_layer.paths,
            [each and (each.st_ino, each.st_ctime_ns) for each in found],
        )
        if key != self._mounts_key:
            mounts = self._machine.copy()
            self.git.mount(mounts, self.secrets_layer.paths)
            for socket in self._sockets:
                mounts.hide(socket)
            self._mounts_key, self._mounts = key, mounts.around(self._root)
        return self._mounts

    def _is_exposed(self, socket: Path) -> bool:
        real = Path(os.path.realpath(socket))
        return os.path.exists(real) and self._machine.shows(real) and self._root not in real.parents


def _remove_abandoned(scratch: Path) -> None:
    for folder in scratch.glob("run-*-*"):
        if not Path("/proc", folder.name.split("-")[1]).exists():
            overlayfs.remove(folder)
