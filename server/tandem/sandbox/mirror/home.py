"""A home folder for commands, which leads to the user's toolchains and starts from their caches.

Without an overlay the user's caches can only be read. So each chat has its own, in which the
packages that the user has already are links.
"""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from tandem.frozen import Frozen

from ..layers import overlayfs
from ..shared.caches import caches
from ..shared.mounts import Mounts
from ..shared.redacted_configs import user_configs
from ..shared.visible_paths import home_folders
from .uv_cache import wanted_wheels

_NOTHING = "(?!)"


class _Seed(Frozen):
    """How to fill one cache. Files become links. The patterns are for names in the cache."""

    wanted_by: str
    """A file that the projects which use it have, at their top or one folder down."""
    linked_folders: str = _NOTHING
    copied: str = _NOTHING
    """The files that its tool changes in place."""
    skipped: str = _NOTHING
    chosen: Callable[[Path, Path], Iterable[str]] = lambda cache, root: ()
    """The skipped folders that are filled all the same."""


_SEEDS = {
    ".cache/uv": _Seed(
        "pyproject.toml",
        skipped=r"(builds|environments|git|interpreter)-v\d+|archive-v\d+/[^/]+|sdists-v.*/src"
        r"|(?!archive-v)(.*\.lock|(.*/)?\.[^/]*)",
        chosen=wanted_wheels,
    ),
    ".cargo/registry": _Seed("Cargo.toml", copied=r"index/.*", skipped=r"src|.*/\.git"),
    ".cargo/git": _Seed("Cargo.toml", linked_folders=r"(db|checkouts/[^/]+)/[^/]+"),
    ".m2/repository": _Seed("pom.xml", copied=r".*SNAPSHOT.*|(?!.*\.(jar|pom|sha1)$).*"),
    ".m2/wrapper": _Seed("mvnw", linked_folders=r"dists/[^/]+/[^/]+"),
    ".cache/node": _Seed(
        "package.json", linked_folders=r"corepack/v1/[^/]+/[^/]+", copied=r".*\.json"
    ),
    ".cache/ms-playwright": _Seed("*", linked_folders=r"[^/]+"),
}


def set_up_home(home: Path, root: Path, machine: Mounts, environ: Mapping[str, str]) -> None:
    """Commands write here, so no link is followed, and none of them may be running."""
    home.mkdir(exist_ok=True)
    homes = home_folders(environ)
    known = list(caches(homes, environ))
    for cache in known:
        seed = _SEEDS.get(cache.usual)
        if os.path.lexists(home / cache.usual):
            continue
        if not seed and shutil.which(cache.program):  # so that an isolated home can lead to it
            overlayfs.make_folder(home, Path(cache.usual), home)
        if not seed or not cache.path.is_dir():
            continue
        if any(next(root.glob(f"{above}{seed.wanted_by}"), None) for above in ("", "*/")):
            overlayfs.make_folder(home, Path(cache.usual), home)
            _fill(home / cache.usual, cache.path.resolve(), "", seed)
            for name in set(seed.chosen(cache.path, root)):
                (home / cache.usual / name).mkdir(parents=True)
                _fill(home / cache.usual, cache.path.resolve(), f"{name}/", seed)
    shown = [path for path, mount in machine.places.items() if mount.shows]
    for real in homes[:1]:
        for path, text in user_configs(real, environ):
            _make_room(home, path.relative_to(real)).write_bytes(text)
        private = [cache.path.resolve() for cache in known]
        for path in sorted([*shown, *machine.links], reverse=True):
            is_cache = any(path.is_relative_to(p) or p.is_relative_to(path) for p in private)
            if real in path.parents and not is_cache:
                name = path.relative_to(real)
                if not overlayfs.find(home, name):
                    _make_room(home, name).symlink_to(path)


def set_up_isolated_home(
    home: Path, chats_home: Path, root: Path, machine: Mounts, environ: Mapping[str, str]
) -> None:
    """Of what commands left in the chat's home, it has only the package caches."""
    for cache in caches(home_folders(environ), environ):
        if os.path.isdir(chats_home / cache.usual) and not os.path.lexists(home / cache.usual):
            _make_room(home, Path(cache.usual)).symlink_to(chats_home / cache.usual)
    set_up_home(home, root, machine, environ)


def _make_room(home: Path, name: Path) -> Path:
    overlayfs.make_folder(home, name.parent, home)
    overlayfs.remove(home / name)
    return home / name


def _fill(cache: Path, real: Path, folder: str, seed: _Seed) -> None:
    for child in overlayfs.names_in(real / folder):
        name = folder + child
        source, target = f"{real}/{name}", f"{cache}/{name}"
        if re.fullmatch(seed.skipped, name):
            continue
        with suppress(FileNotFoundError, PermissionError):  # the user's tools may be at work
            if os.path.islink(source):
                os.symlink(os.readlink(source), target)
            elif os.path.isdir(source) and not re.fullmatch(seed.linked_folders, name):
                os.mkdir(target)
                _fill(cache, real, f"{name}/", seed)
            elif os.path.isfile(source) and re.fullmatch(seed.copied, name):
                shutil.copy2(source, target)
            else:
                os.symlink(source, target)
