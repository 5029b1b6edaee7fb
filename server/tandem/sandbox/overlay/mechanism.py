"""Shows the view at the project's own path, as an overlay, to a command in bubblewrap."""

import hashlib
import os
import shutil
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from tandem.workspace.folders import Folders

from .. import fs
from ..command import Command
from ..environment import STAGED_VIEW, sandbox_environment, users_environment
from ..machine import (
    Mount,
    Mounts,
    caches,
    home_folders,
    listening_sockets,
    mounted_below,
    pnpm_store,
    rule_files_above,
)
from ..network.sockets import HostLoopback, Loopback
from ..processes import find_bash
from ..user_configs import user_configs, version_files_above
from .bubblewrap import ISOLATION, Bubblewrap, Namespaces, WatchedMasks, overlay_folder

if TYPE_CHECKING:
    from ..git.private_copy import PrivateCopy
    from ..layers.stack import CommandDirs, ViewLayers

# Git gives up on a folder of a lower layer, which cannot be renamed. `mv` copies it to the upper.
# This is one line, so that errors still have the command's own line numbers.
_GIT_MV = (
    'git() ( [ "$1" != mv ] || { last=; for word; do [ ! -d "$last" ] || [ "$last" = mv ] || '
    '{ mv -- "$last" "$last.$$" && mv -- "$last.$$" "$last"; }; last=${word%/}; done; }; '
    'command git "$@" ); '
)

_MACHINE = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")
_WHOLE_MACHINE = ("--dev-bind", "/", "/")


@dataclass
class _Surroundings:
    """What is around the project during one run."""

    layers: "ViewLayers"
    mounts: Mounts
    configs: dict[Path, Path]
    variables: dict[str, str]
    listening: Set[Path] = frozenset()
    sockets: Sequence[Path] = ()
    """Those of `listening` that commands could reach, with links resolved."""
    made_for: object = None
    arguments: tuple[Sequence[str], Sequence[str]] = ((), ())

    def sockets_to_hide(self) -> list[Path]:
        if (listening := listening_sockets()) != self.listening:
            real = sorted(Path(os.path.realpath(path)) for path in listening)
            outside = (path for path in real if not self.layers.folders.holds(path))
            self.listening, self.sockets = listening, [*filter(self.mounts.shows, outside)]
        return [path for path in self.sockets if fs.status(path)]


class Overlay:
    """Implements `Mechanism`. Bubblewrap mounts overlays since 0.11; before, `mount` has to."""

    name = "overlay"
    has_loopback = has_gateway = True
    holds_files = False

    def __init__(self, scratch: Path, bwrap: Path, *, mounts_overlays: bool) -> None:
        self._scratch = scratch
        self._bwrap = bwrap
        self._mounts_overlays = mounts_overlays
        self._shell = find_bash() or "/bin/sh"
        self._namespaces: Namespaces | None = None
        self._surroundings: _Surroundings | None = None

    def prepare(self, layers: "ViewLayers", dirs: "CommandDirs", command: Command) -> Bubblewrap:
        if not (self._namespaces and self._namespaces.is_alive):
            self.rest()
            self._namespaces = Namespaces(self._bwrap)
        overlays = {stack.upper: stack.lower for stack in dirs.stacks}
        uppers = {stack.root: stack.upper for stack in dirs.stacks}
        line = _GIT_MV + command.line if "git mv" in command.line else command.line
        program = [self._shell, "-c", line]
        if command.by_user:
            mounts, copies = Mounts(), dirs.git.copies(layers.masked, layers.repositories)
            for copy in copies:  # its links lead to the real `.git`, which it is about to cover
                mounts.place(copy.folder, Mount(shows=False))
            _mount_git(mounts, layers.folders, copies)
            places = sorted(mounts.places.items())
            options = [
                *self.confine(self._namespaces, overlays, _WHOLE_MACHINE, HostLoopback(), ()),
                *(word for path, mount in places for word in _arguments(path, mount)),
            ]
            env = users_environment(attached=command.attached) | {STAGED_VIEW: str(layers.root)}
            return Bubblewrap(options, {}, program, layers.root, env, command, uppers)
        if not (self._surroundings and self._surroundings.layers is layers):
            self._surroundings = self._survey(layers, self._namespaces)
        surroundings = self._surroundings
        before, after = self._mount_arguments(surroundings, dirs, command)
        loopback = self._namespaces.loopback_for(command)
        options = self.confine(self._namespaces, overlays, before, loopback)
        env = surroundings.variables | sandbox_environment(
            network=command.is_online, withheld=command.withheld
        )
        has_masks = any(stack.blanked for stack in dirs.stacks)
        masks = WatchedMasks(dirs.stacks, exact=command.isolated) if has_masks else None
        return Bubblewrap(
            [*options, *after],
            surroundings.configs,
            program,
            layers.root,
            env,
            command,
            uppers,
            masks,
            loopback,
        )

    def confine(
        self,
        namespaces: Namespaces,
        overlays: Mapping[Path, Sequence[Path]],
        machine: Sequence[str],
        loopback: Loopback,
        isolation: Sequence[str] = ISOLATION,
    ) -> list[str]:
        """The start of a command line that shows each overlay in place of its lowest layer.

        `overlays` has the lower layers of each upper one.
        """
        line = namespaces.enter(loopback)
        project: list[str] = []
        for upper, lower in overlays.items():
            if self._mounts_overlays:
                (work := upper.with_name("work")).mkdir()
                project += (word for layer in lower for word in ("--overlay-src", str(layer)))
                project += ["--overlay", str(upper), str(work), str(lower[0])]
            else:
                line += namespaces.with_overlay(upper.parent)
                project += ["--bind", str(overlay_folder(upper.parent, lower)), str(lower[0])]
        bwrap = [str(self._bwrap), *namespaces.user, *isolation]
        return [*line, *bwrap, *machine, *project]

    def rest(self) -> None:
        if self._namespaces:
            self._namespaces.close()
        self._namespaces = self._surroundings = None

    def close(self) -> None:
        self.rest()

    def _survey(self, layers: "ViewLayers", namespaces: Namespaces) -> _Surroundings:
        mounts, homes = layers.machine.copy(), home_folders(os.environ)
        self._mount_caches(mounts, layers.folders, homes, namespaces)
        texts = {path: text for home in homes for path, text in user_configs(home, os.environ)}
        variables: dict[str, str] = {}
        if homes and (store := pnpm_store(homes, os.environ)):
            variables["pnpm_config_store_dir"] = str(store.path)
            texts[homes[0] / ".config/pnpm/rc"] = os.fsencode(f"store-dir={store.path}\n")
        configs: dict[Path, Path] = {}
        for path, text in texts.items():
            place = mounts.follow(path.parent) / path.name
            if not mounts.shows(place) and any(map(place.is_relative_to, homes)):
                configs[place] = self._private("configs", place)
                configs[place].write_bytes(text)
        for place, text in version_files_above(layers.folders).items():
            if not (mounts.shows(place.parent) or mounts.shows(place)):
                configs[place] = self._private("configs", place)
                configs[place].write_bytes(text)
        return _Surroundings(layers, mounts, configs, variables)

    def _mount_caches(
        self, mounts: Mounts, view: Folders, homes: Sequence[Path], namespaces: Namespaces
    ) -> None:
        """One that cannot have an overlay stays read-only."""
        existing: dict[Path, Path] = {}
        for cache in caches(homes, os.environ):
            path = mounts.follow(cache.path)
            folder = self._private("caches", path)
            if view.top_of(path):
                continue
            if os.path.isdir(path):
                if mounts.shows(path) and not mounted_below([path]):
                    existing[folder] = path
            elif not mounts.shows(path) and shutil.which(cache.program):
                (folder / "upper").mkdir(parents=True, exist_ok=True)
                mounts.place(path, Mount(shows=False, source=folder / "upper", writable=True))
        for folder in namespaces.mount(existing):
            mounts.place(existing[folder], Mount(True, folder / "merged", writable=True))

    def _mount_arguments(
        self, surroundings: _Surroundings, dirs: "CommandDirs", command: Command
    ) -> tuple[Sequence[str], Sequence[str]]:
        """They are worked out again when what they cover has changed."""
        layers = surroundings.layers
        copies = dirs.git.copies(layers.masked, layers.repositories)
        sockets = surroundings.sockets_to_hide()
        temporary = (
            dirs.stacks[0].upper.with_name("tmp") if command.isolated else self._scratch / "tmp"
        )
        has_git = [os.path.lexists(top / ".git") for top in layers.folders]
        made_for = copies, sockets, temporary, has_git
        if made_for != surroundings.made_for:
            mounts = surroundings.mounts.copy()
            _mount_git(mounts, layers.folders, copies)
            for socket in sockets:
                mounts.hide(socket)
            share_folder(mounts, Path(os.path.realpath("/tmp")), temporary)
            surroundings.made_for, surroundings.arguments = made_for, around(mounts, layers.folders)
        return surroundings.arguments

    def _private(self, kind: str, path: Path) -> Path:
        (self._scratch / kind).mkdir(exist_ok=True)
        return self._scratch / kind / hashlib.sha256(os.fsencode(path)).hexdigest()[:16]


def _mount_git(mounts: Mounts, view: Folders, copies: Sequence["PrivateCopy"]) -> None:
    for own in (top / ".git" for top in view):
        if os.path.lexists(own) and not own.is_symlink():
            mounts.place(own, Mount(shows=True, source=own))
    for copy in copies:
        rule_files = (file for top in view for file in rule_files_above(top, copy.top))
        for file in (copy.top / ".git", *rule_files):
            mounts.show(file)
        mounts.place(copy.real[0], Mount(shows=False, source=copy.git_dir, writable=True))
        mounts.place(copy.hooks, Mount(shows=False, source=copy.hooks))
        for link, target in copy.borrowed.items():
            mounts.place(link, Mount(shows=False, source=target))
        if (modules := copy.real[0] / "modules").is_dir() and not modules.is_symlink():
            mounts.place(modules, Mount(shows=True, source=modules))


def around(mounts: Mounts, view: Folders) -> tuple[list[str], list[str]]:
    """The arguments that go before the mounts of the view's folders, and those after."""
    before, after = list[str](_MACHINE), list[str]()
    for path in sorted(mounts.places.keys() - {*view}):
        (after if view.holds(path) else before).extend(_arguments(path, mounts.places[path]))
    for link, target in mounts.links.items():
        if not mounts.shows(link) and not view.top_of(link):
            after += ["--symlink", target, str(link)]
    return before, after


def share_folder(mounts: Mounts, place: Path, folder: Path) -> None:
    """Put a folder that commands write to at `place`, under whatever is mounted inside it.

    Bubblewrap follows links as it makes mount points. So that no command can plant one, each path
    to a mount starts with a mount point, which cannot be renamed.
    """
    folder.mkdir(exist_ok=True)
    mounts.place(place, Mount(shows=False, source=folder, writable=True))
    for path in [path for path in (*mounts.places, *mounts.links) if place in path.parents]:
        name = path.relative_to(place).parts[0]
        if (folder / name).is_symlink():
            (folder / name).unlink()
        if path.parent == place and path in mounts.links:
            fs.remove(folder / name)
            (folder / name).symlink_to(mounts.links.pop(path))
        elif place / name not in mounts.places:
            mounts.place(place / name, Mount(shows=False))


def _arguments(path: Path, mount: Mount) -> list[str]:
    if mount.source:
        return ["--bind" if mount.writable else "--ro-bind-try", str(mount.source), str(path)]
    is_file = os.path.exists(path) and not os.path.isdir(path)
    return ["--ro-bind", os.devnull, str(path)] if is_file else ["--tmpfs", str(path)]
