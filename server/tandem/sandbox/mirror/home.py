"""A home folder for commands, which leads to the user's toolchains and starts from their caches.

Without an overlay the user's caches can only be read. So each chat has its own, in which the
packages that the user has already are links.
"""

import base64
import hashlib
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import product
from pathlib import Path

from tandem.frozen import Frozen
from tandem.workspace.folders import Folders

from .. import fs
from ..command import Command
from ..environment import sandbox_environment, users_environment
from ..machine import CACHES, MOVED_BY, Mounts, caches, home_folders, moved_toolchains
from ..network.offline import go_proxy
from ..user_configs import user_configs
from .tree import Relocation

_NOTHING = "(?!)"

_LISTS = ("pyproject.toml", "uv.lock", "requirements*.txt")
# Build back ends ask for these only once they run.
_ALWAYS = {"editables", "setuptools", "wheel"}
_NAME = re.compile(r"[A-Za-z0-9][\w.-]*")
_REQUIRES = re.compile(rf"^Requires-Dist: ({_NAME.pattern})(?!.*extra ==)", re.MULTILINE)

_ELSEWHERE = (*MOVED_BY, "XDG_STATE_HOME", "XDG_RUNTIME_DIR", "OLDPWD")


class _Seed(Frozen):
    """How to fill one cache. Files become links. The patterns are for names in the cache."""

    wanted_by: str
    """A file that the projects which use it have, at their top or one folder down."""
    linked_folders: str = _NOTHING
    copied: str = _NOTHING
    """The files that its tool changes in place."""
    skipped: str = _NOTHING
    chosen: Callable[[Path, Folders], Iterable[str]] = lambda cache, view: ()
    """The skipped folders that are filled all the same."""


def wanted_wheels(cache: Path, view: Folders) -> Iterator[str]:
    """The unpacked wheels in the uv cache that the project names, and those that they require.

    uv cannot install from a folder that is a link, and linking every file of a large cache would
    take minutes. For a wheel that is left out, uv asks for the network.
    """
    unpacked: dict[str, list[Path]] = defaultdict(list)
    for about in cache.glob("archive-v*/*/*.dist-info"):
        unpacked[_normal(about.name.partition("-")[0])].append(about)
    files = _files_near_the_top(view, _LISTS)
    wanted = list(_ALWAYS.union(*(_NAME.findall(_text(file)) for file in files)))
    while wanted:
        for about in unpacked.pop(_normal(wanted.pop()), ()):
            wanted += _REQUIRES.findall(_text(about / "METADATA"))
            yield about.parent.relative_to(cache).as_posix()


def _files_near_the_top(view: Folders, globs: Iterable[str]) -> Iterator[Path]:
    for top, above, glob in product((view.root, *view.added), ("", "*/"), globs):
        yield from top.glob(above + glob)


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
    ".gradle/wrapper": _Seed(
        "gradlew", linked_folders=r"dists/[^/]+/[^/]+/[^/]+", skipped=r".*\.lck"
    ),
    ".cache/node": _Seed(
        "package.json", linked_folders=r"corepack/v1/[^/]+/[^/]+", copied=r".*\.json"
    ),
    f"{CACHES}/ms-playwright": _Seed("*", linked_folders=r"[^/]+"),
}


def set_up_home(home: Path, view: Folders, machine: Mounts, environ: Mapping[str, str]) -> None:
    """Commands write here, so no link is followed, and none of them may be running."""
    home.mkdir(exist_ok=True)
    homes = home_folders(environ)
    known = list(caches(homes, environ))
    for cache in known:
        seed = _SEEDS.get(cache.usual)
        if os.path.lexists(home / cache.usual):
            continue
        if not seed and shutil.which(cache.program):  # so that an isolated home can lead to it
            fs.make_folder(home, Path(cache.usual), home)
        if not seed or not cache.path.is_dir():
            continue
        if next(_files_near_the_top(view, [seed.wanted_by]), None):
            fs.make_folder(home, Path(cache.usual), home)
            _fill(home / cache.usual, cache.path.resolve(), "", seed)
            for name in set(seed.chosen(cache.path, view)):
                (home / cache.usual / name).mkdir(parents=True)
                _fill(home / cache.usual, cache.path.resolve(), f"{name}/", seed)
    shown = [path for path, mount in machine.places.items() if mount.shows]
    for real in homes[:1]:
        _add_settings(home, real, environ)
        private = [cache.path.resolve() for cache in known]
        for path in sorted([*shown, *machine.links], reverse=True):
            is_cache = any(path.is_relative_to(p) or p.is_relative_to(path) for p in private)
            if real in path.parents and not is_cache:
                name = path.relative_to(real)
                if not fs.find(home, name):
                    _make_room(home, name).symlink_to(path)


def _add_settings(home: Path, real: Path, environ: Mapping[str, str]) -> None:
    for path, text in user_configs(real, environ):
        _make_room(home, path.relative_to(real)).write_bytes(text)
    for name, path in moved_toolchains(environ).items():
        if path.exists():
            _make_room(home, Path(name)).symlink_to(path)


def set_up_isolated_home(
    home: Path, chats_home: Path, view: Folders, machine: Mounts, environ: Mapping[str, str]
) -> None:
    """Of what commands left in the chat's home, it has only the package caches."""
    for cache in caches(home_folders(environ), environ):
        if os.path.isdir(chats_home / cache.usual) and not os.path.lexists(home / cache.usual):
            _make_room(home, Path(cache.usual)).symlink_to(chats_home / cache.usual)
    set_up_home(home, view, machine, environ)


def _make_room(home: Path, name: Path) -> Path:
    fs.make_folder(home, name.parent, home)
    fs.remove(home / name)
    return home / name


def _fill(cache: Path, real: Path, folder: str, seed: _Seed) -> None:
    for child in fs.names_in(real / folder):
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


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def _text(file: Path) -> str:
    with suppress(OSError):
        if file.is_file():
            return file.read_text("utf-8", "replace")
    return ""


def mirror_environment(
    view: Folders, relocation: Relocation, home: Path, temporary: Path, command: Command
) -> dict[str, str]:
    """The variables that lead a command to the copy, and to its own home and temporary folder."""
    if command.by_user:
        variables = users_environment(attached=command.attached)
    else:
        variables = sandbox_environment(network=command.is_online, withheld=command.withheld)
    variables["PWD"] = str(view.root)
    if poetrys := "VIRTUAL_ENV" not in variables and _poetrys_environment(view.root):
        variables["VIRTUAL_ENV"] = str(poetrys)
    if folders := list(_editable_installs(view, poetrys or None)):
        variables["PYTHONPATH"] = os.pathsep.join(
            filter(None, [variables.get("PYTHONPATH"), *folders])
        )
    variables = {name: relocation.text_to_copy(value) for name, value in variables.items()}
    if command.by_user:
        return variables
    variables = {name: value for name, value in variables.items() if name not in _ELSEWHERE}
    if gradles := next((each for each in _users_caches(".gradle/caches") if each.is_dir()), None):
        variables.setdefault("GRADLE_RO_DEP_CACHE", str(gradles))
    # Java asks the system for these folders, and not the environment.
    java = f"-Duser.home={home} -Djava.io.tmpdir={temporary} -XX:-UsePerfData"
    variables |= {
        "HOME": str(home),
        "TMPDIR": str(temporary),
        "XDG_RUNTIME_DIR": str(temporary),  # or pnpm keeps its locks in /tmp
        "JAVA_TOOL_OPTIONS": f"{variables.get('JAVA_TOOL_OPTIONS', '')} {java}".lstrip(),
        # Git must note the copies' status once, or it would read every file each time.
        "GIT_OPTIONAL_LOCKS": "1",
    }
    if not command.network and (downloads := next(_go_downloads(), None)):
        variables["GOPROXY"] = go_proxy(downloads.as_uri(), variables)
    return variables


def _users_caches(usual: str) -> list[Path]:
    found = caches(home_folders(os.environ), os.environ)
    return [cache.path for cache in found if cache.usual == usual]


def _poetrys_environment(root: Path) -> Path | None:
    """Poetry names it after the project's path, and so would make an empty one for the copy."""
    if not os.path.exists(root / "poetry.lock") or os.path.exists(root / ".venv"):
        return None
    digest = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(root)).digest()).decode()[:8]
    for folder in (cache / "virtualenvs" for cache in _users_caches(f"{CACHES}/pypoetry")):
        # With several, `poetry env use` has noted which one counts.
        chosen = re.search(rf'-{digest}"?\]\s*minor = "([\d.]+)"', _text(folder / "envs.toml"))
        if found := sorted(folder.glob(f"*-{digest}-py{chosen[1] if chosen else '*'}")):
            return found[-1]
    return None


def _editable_installs(view: Folders, environment: Path | None) -> Iterator[str]:
    """The view's folders that are installed in a Python outside it, which cannot be changed."""
    python = shutil.which("python") or shutil.which("python3")
    prefix = environment or (Path(python).parent.parent if python else None)
    if not prefix or view.top_of(prefix):
        return
    for file in prefix.glob("lib/python3*/site-packages/*.pth"):
        with suppress(OSError):
            lines = os.fsdecode(file.read_bytes()).splitlines()
            yield from (line for line in lines if view.top_of(Path(line)))


def _go_downloads() -> Iterator[Path]:
    """Go can use a module cache as a proxy."""
    places = {"go/pkg/mod": "cache/download", "go/pkg": "mod/cache/download"}
    found = [c for c in caches(home_folders(os.environ), os.environ) if c.usual in places]
    for cache in sorted(found, key=lambda cache: cache.usual, reverse=True):
        if (downloads := cache.path / places[cache.usual]).is_dir():
            yield downloads
