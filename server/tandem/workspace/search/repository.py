"""What a git repository adds to `.gitignore` files: more rules, and the files that it tracks."""

import os
from bisect import bisect_left
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

from tandem.frozen import Frozen

from .safe_git import git

Stamp = tuple[object, ...]


class IgnoreSettings(Frozen):
    files: tuple[Path, ...]
    """The files with more rules, strongest first."""
    ignore_case: bool


class Repository:
    """Git is asked again only when its config or index has changed."""

    def __init__(self, top: Path) -> None:
        self._top = top
        self._own = _pointed_at(top / ".git", "gitdir: ") or top / ".git"
        self._common = _pointed_at(self._own / "commondir", "") or self._own

    @cached_property
    def settings(self) -> IgnoreSettings:
        home = Path(os.path.expanduser("~"))
        users = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "git")
        chosen = Path(os.environ.get("GIT_CONFIG_GLOBAL") or home / ".gitconfig")
        excludes, ignore_case = _config(
            self._top, _stamp(self._common / "config", users / "config", chosen)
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
        return _tracked_files(self._top, _stamp(index)) if os.path.exists(index) else []


def tracked_despite_rules(folder: Path) -> list[str]:
    """The files in `folder`, named from there, that git tracks although a rule matches them."""
    listing = git(folder, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
    return (listing or "").split("\0")[:-1]


@lru_cache(maxsize=32)
def _config(top: Path, stamp: Stamp) -> tuple[str | None, bool]:
    excludes = git(top, "config", "--type=path", "core.excludesFile")
    ignore_case = git(top, "config", "--type=bool", "core.ignoreCase")
    return excludes and excludes.removesuffix("\n"), ignore_case == "true\n"


@lru_cache(maxsize=8)
def _tracked_files(top: Path, stamp: Stamp) -> list[str]:
    return sorted((git(top, "ls-files", "-z") or "").split("\0")[:-1])


def _stamp(*files: Path) -> Stamp:
    stamp: list[object] = [*files]
    for file in files:
        with suppress(OSError):
            status = os.stat(file)
            stamp += status.st_ino, status.st_size, status.st_mtime_ns
    return tuple(stamp)


def _pointed_at(file: Path, prefix: str) -> Path | None:
    """A linked work tree or a submodule names its git folders in small files."""
    with suppress(OSError):
        if file.is_file():
            with open(file, "rb") as opened:
                target = os.fsdecode(opened.readline(4096)).rstrip("\r\n").removeprefix(prefix)
            return None if "\0" in target else file.parent / target
    return None
