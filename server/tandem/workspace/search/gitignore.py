"""What git would ignore. Outside a repository, `.gitignore` files alone decide."""

import os
import re
from bisect import bisect_left
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

from tandem.frozen import Frozen

from ..disk.files import Stamp, read_state, stamp_at
from ..stage import Stage
from .globs import IgnoreRule, ignore_rule
from .safe_git import git, git_folders, repository_of

IGNORE_FILE = ".gitignore"

_Stamps = tuple[tuple[Path, Stamp | None], ...]
"""Part of a cache's key, so that git is asked again once one of these files has changed."""


class IgnoreSettings(Frozen):
    files: tuple[Path, ...]
    """The files with more rules, strongest first."""
    ignore_case: bool


class Repository:
    """What a git repository adds to `.gitignore` files: more rules, and its tracked files.

    Git is asked again only when its config or index has changed.
    """

    def __init__(self, top: Path) -> None:
        self._top = top
        folders = git_folders(top) or [top / ".git"]
        self._own, self._common = folders[0], folders[-1]

    @cached_property
    def settings(self) -> IgnoreSettings:
        home = Path(os.path.expanduser("~"))
        users = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "git")
        chosen = Path(os.environ.get("GIT_CONFIG_GLOBAL") or home / ".gitconfig")
        excludes, ignore_case = _config(
            self._top, _stamps(self._common / "config", users / "config", chosen)
        )
        users_rules = users / "ignore" if excludes is None else self._top / excludes
        return IgnoreSettings((self._common / "info/exclude", users_rules), ignore_case)

    def tracks(self, name: str) -> bool:
        return self._first_from(name) == name

    def tracks_any_in(self, folder: str) -> bool:
        return self._first_from(f"{folder}/").startswith(f"{folder}/")

    def _first_from(self, name: str) -> str:
        place = bisect_left(self._tracked, name)
        return self._tracked[place] if place < len(self._tracked) else ""

    @cached_property
    def _tracked(self) -> list[str]:
        index = self._own / "index"
        return _tracked_files(self._top, _stamps(index)) if os.path.exists(index) else []


class _Folder(Frozen):
    """What holds for the names in one folder."""

    rules: list[tuple[int, IgnoreRule]]
    """Strongest first, each with the place in a name from which it matches."""
    repository: Repository | None = None
    start: int = 0
    """The place in a name from which the repository knows it."""
    excluded: bool = False

    def excludes(self, name: str, *, folder: bool) -> bool:
        if self.excluded:
            return True
        for start, rule in self.rules:
            if rule.matches(name, start, folder=folder):
                return not rule.negated
        return False


class Ignores:
    """Reads each ignore file once, so make a new one for each search.

    A `name` is relative to `top`, with `/` between its parts. `top` itself is never ignored: if
    the rules above it would ignore it, they do not count.
    """

    def __init__(
        self, top: Path, stage: Stage, *, off: bool = False, named: Collection[str] = ()
    ) -> None:
        """With `off`, only git's own folders are hidden.

        A folder whose name is in `named` is never ignored, just as `top` is not.
        """
        self.top = top
        self._stage, self._off, self._named = stage, off, named
        self._folders: dict[str, _Folder] = {}
        self._base = repository_of(top) or top
        self._prefix = "" if self._base == top else f"{top.relative_to(self._base).as_posix()}/"
        if self._prefix and self._folder(self._prefix[:-1]).excluded:
            self._base, self._prefix, self._folders = top, "", {}

    def ignores(self, name: str, *, folder: bool = False) -> bool:
        """A tracked file is never ignored, and nor is a folder that holds one."""
        if not self.excludes(name, folder=folder):
            return False
        name = self._prefix + name
        parent = self._folder(name.rpartition("/")[0])
        repository, name = parent.repository, name[parent.start :]
        return not (repository and (repository.tracks(name) or repository.tracks_any_in(name)))

    def excludes(self, name: str, *, folder: bool = False) -> bool:
        """Whether a rule covers it, tracked or not."""
        name = self._prefix + name
        above, _, last = name.rpartition("/")
        if folder and last in self._named:
            return not self._off and self._folder(above).excluded
        return not self._off and self._folder(above).excludes(name, folder=folder)

    def hides(self, name: str, *, folder: bool = False) -> bool:
        """Whether searches leave it out: it is ignored, or is git's own."""
        return "/.git/" in f"/{name.lower()}/" or self.ignores(name, folder=folder)

    def children(self, folder: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
        """What a folder on the disk holds that is not hidden."""
        prefix = folder and f"{folder}/"
        with suppress(OSError), os.scandir(self.top / folder) as entries:
            for entry in entries:
                name = prefix + entry.name
                if not self.hides(name, folder=entry.is_dir(follow_symlinks=False)):
                    yield name, entry

    def _folder(self, name: str) -> _Folder:
        if name not in self._folders:
            self._folders[name] = self._enter(name)
        return self._folders[name]

    def _enter(self, name: str) -> _Folder:
        path, start = self._base / name, len(name) + 1 if name else 0
        outer = self._folder(name.rpartition("/")[0]) if name else _Folder([])
        if name and outer.excludes(name, folder=True):
            is_submodule = outer.repository and outer.repository.tracks(name[outer.start :])
            if not outer.excluded and path.name in self._named:
                outer = replace(outer, rules=[])
            elif not is_submodule:
                return replace(outer, excluded=True)
        files = [path / IGNORE_FILE]
        is_top = os.path.lexists(path / ".git")
        # The rules of a repository around it end here.
        if is_top and (
            not name or os.path.isfile(path / ".git") or os.path.exists(path / ".git/HEAD")
        ):
            repository = Repository(path)
            outer = _Folder([], repository, start)
            files += (Path(os.path.realpath(file)) for file in repository.settings.files)
        ignore_case = bool(outer.repository and outer.repository.settings.ignore_case)
        own = [(start, rule) for file in files for rule in _parse(self._read(file), ignore_case)]
        return replace(outer, rules=own + outer.rules) if own else outer

    def _read(self, path: Path) -> bytes:
        try:
            state = entry.new if (entry := self._stage.get(path)) else read_state(path)
        except OSError:
            return b""
        return state.data if state and not state.link else b""


@lru_cache(maxsize=256)
def _parse(data: bytes, ignore_case: bool) -> tuple[IgnoreRule, ...]:
    rules: list[IgnoreRule] = []
    for line in data.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n").split("\n"):
        with suppress(ValueError):  # git skips a bad glob too
            if rule := ignore_rule(line, re.IGNORECASE if ignore_case else re.NOFLAG):
                rules.append(rule)
    return tuple(reversed(rules))


def tracked_despite_rules(folder: Path) -> list[str]:
    """The files in `folder`, named from there, that git tracks although a rule matches them."""
    listing = git(folder, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
    return (listing or "").split("\0")[:-1]


@lru_cache(maxsize=32)
def _config(top: Path, stamps: _Stamps) -> tuple[str | None, bool]:
    excludes = git(top, "config", "--type=path", "core.excludesFile")
    ignore_case = git(top, "config", "--type=bool", "core.ignoreCase")
    return excludes and excludes.removesuffix("\n"), ignore_case == "true\n"


@lru_cache(maxsize=8)
def _tracked_files(top: Path, stamps: _Stamps) -> list[str]:
    return sorted((git(top, "ls-files", "-z") or "").split("\0")[:-1])


def _stamps(*files: Path) -> _Stamps:
    return tuple((file, stamp_at(file, follow=True)) for file in files)
