"""The globs of `read` and `write` rules: .gitignore syntax, plus paths outside the project."""

import os
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tandem.sandbox.fs import names_in
from tandem.workspace.search.globs import (
    check_sets,
    escape,
    expand_braces,
    translate,
    translate_with_contents,
)

_WILD = re.compile(r"[*?\[\\]")
_DRIVE = re.compile(r"[A-Za-z]:/")
_VARIABLE = re.compile(r"(\$\{?[A-Z_]+\}?|%[A-Z_]+%)/")
_NOTHING = "(?!)"


@dataclass(frozen=True, slots=True)
class Place:
    """A path as globs see it: forward slashes, and case-folded if the file system ignores case."""

    absolute: str
    relative: str | None
    """Its name in the nearest of the view's folders; None outside them."""
    in_project: str | None = None
    """Its name from the project's root, such as `../lib/x.py`."""


def fold(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower()


def check_can_match(text: str) -> None:
    """Raises `ValueError` if the glob is malformed, or matches no path."""
    if _VARIABLE.match(text):
        raise ValueError("variables are not expanded; write `~/` for the home folder")
    if text in ("~", ".."):
        raise ValueError(f"write `{text}/` for that folder")
    for choice in expand_braces(text):
        check_sets(choice)
        names = choice.split("/")
        if _leaves(choice):
            names = names[_fixed(names) :]  # that start is resolved, so it may hold anything
        elif choice.startswith("./"):
            names[0] = ""
        if "." in names or ".." in names:
            raise ValueError("no resolved path holds `.` or `..`; write `**` for any path")
        if "" in names[1:-1] or not choice:
            raise ValueError("no path holds an empty name")
        _regex(choice, deep=True)


def globs_of(text: str, root: Path, *, folded: bool, restricts: bool) -> "list[Glob]":
    """One for each choice in braces, and one for the braces as part of a name."""
    try:
        choices = expand_braces(text)
    except ValueError:  # only a saved rule gets here unchecked
        choices = []
    return [
        Glob(choice, root, folded=folded, restricts=restricts)
        for choice in dict.fromkeys([*choices, text])
    ]


def anchored_in(folder: Path, text: str) -> list[str]:
    """Globs that catch, from any project, what `text` would catch if `folder` were the project."""
    start = "//" + escape(folder.as_posix().lstrip("/"))

    def anchored(glob: str) -> str:
        if glob.startswith("../"):
            rest = glob.removeprefix("../")
            return anchored_in(folder.parent, rest if rest.startswith("../") else f"/{rest}")[0]
        if _leaves(glob):
            return glob
        name = glob.removeprefix("./").removeprefix("/") or "**"
        return f"{start}/{name}" if "/" in glob[:-1] else f"{start}/**/{name}"

    return [*map(anchored, expand_braces(text))]


def _leaves(text: str) -> bool:
    return text.startswith(("//", "~/", "../")) or bool(_DRIVE.match(text))


def _fixed(names: list[str]) -> int:
    """How many names come before the first wildcard."""
    return next((i for i, name in enumerate(names) if _WILD.search(name)), len(names))


def _regex(glob: str, *, deep: bool) -> str:
    """Unless `deep`, `src/*` stops at the files in `src`, and leaves out its subfolders."""
    if glob == "/" or glob.endswith("/**/"):
        glob = glob.removesuffix("**/") + "**"
    whole = translate_with_contents if deep or not glob.endswith("/*") else translate
    return whole(glob)


class Glob:
    def __init__(self, text: str, root: Path, *, folded: bool, restricts: bool) -> None:
        """`restricts` is true for the glob of a deny or ask rule."""
        self._text = text
        self._leaves = _leaves(text)
        glob = text[1:] if text.startswith("./") else text
        names = glob.split("/")
        count = _fixed(names)
        start = "/".join(names[:count])
        self.base = root / start.lstrip("/")
        """The part before the first wildcard."""
        if self._leaves:
            self.base = root / os.path.expanduser(start[1:] or "/" if glob[0] == "/" else start)
            # Paths arrive resolved, and /tmp or the home folder may itself be a link.
            real = escape(Path(os.path.realpath(self.base)).as_posix().strip("/"))
            glob = "/" + "/".join(filter(None, [real, *names[count:]]))
        try:
            self._regex = _regex(fold(glob) if folded else glob, deep=restricts)
        except ValueError:  # only a saved rule gets here unchecked
            self._regex = _NOTHING
        self._case = re.IGNORECASE if folded else re.NOFLAG

    @cached_property
    def _matches(self) -> Callable[[str], object]:
        return re.compile(self._regex, re.DOTALL | self._case).fullmatch

    def covers(self, place: Place) -> bool:
        """For allow rules, which reach outside the project only if they say so."""
        if self._leaves:
            return bool(self._matches(place.absolute.lstrip("/")))
        return bool(place.in_project and self._matches(place.in_project))

    def catches(self, place: Place) -> bool:
        """For deny and ask rules: `/x` is both absolute and in the project; `*.x` is anywhere."""
        if self.covers(place):
            return True
        is_added = place.relative and place.relative != place.in_project
        if is_added and not self._leaves and self._matches(place.relative or ""):
            return True
        absolute = place.relative is None or self._text.startswith("/")
        return absolute and bool(self._matches(place.absolute.lstrip("/")))

    def outside(self) -> list[Path]:
        """What it catches outside the project now, if it names a place there.

        Where `**` would mean a search, that is the whole folder in which the search would start.
        """
        absolute = self._text.startswith("/") and not self._leaves
        names = self._text.strip("/").removesuffix("/**").split("/")
        if not self._leaves and (not absolute or len(names) < 2 or _WILD.search(names[0])):
            return []  # `/lib/**` is about the project's lib, and the system needs its own
        fixed = _fixed(names)
        base, rest = Path("/", *names[:fixed]) if absolute else self.base, names[fixed:]
        if not rest or "**" in "".join(rest):
            return [base]
        found = [base]
        for name in rest:
            fits = re.compile(translate(f"/{name}"), re.DOTALL | self._case).fullmatch
            found = [folder / one for folder in found for one in names_in(folder) if fits(one)]
        return found

    def names(self, mark: str) -> bool:
        """Whether `mark`, such as `.git`, is spelled out in the glob."""
        spelled = fold(self._text).replace("\\", "")
        return bool(re.search(rf"{re.escape(mark)}(?![a-z0-9])", spelled))
