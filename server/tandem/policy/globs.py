"""The globs of `read` and `write` rules: those of .gitignore, with a way to leave the project."""

import os
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

_WILD = re.compile(r"[*?\[\\]")
_DRIVE = re.compile(r"[A-Za-z]:/")


@dataclass(frozen=True, slots=True)
class Place:
    """A path as globs see it: with forward slashes, and folded if the file system folds."""

    absolute: str
    relative: str | None
    """None outside the project."""


def fold(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower()


def ignores_case(root: Path) -> bool:
    """Whether the project's file system takes `A` and `a` for the same name."""
    for path in (root / ".git", root, *root.parents):
        if path.name != path.name.swapcase() and path.exists():
            twin = path.with_name(path.name.swapcase())
            return twin.exists() and twin.samefile(path)
    return os.name == "nt"


def escape(name: str) -> str:
    """The glob that matches only `name`."""
    return re.sub(r"[*?\[\]\\]| $", r"\\\g<0>", name)


def to_regex(glob: str) -> str:
    """Raises ValueError if the glob is malformed, or could match nothing."""
    from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

    if glob.startswith("!"):
        raise ValueError("`!` negates nothing here; use a deny rule")
    regex, _ = GitIgnoreBasicPattern.pattern_to_regex(f"\\{glob}" if glob[0] == "#" else glob)
    if regex is None:
        raise ValueError("the glob can match nothing")
    return regex


class Glob:
    def __init__(self, text: str, root: Path, *, folded: bool) -> None:
        self._text = text
        self._leaves = text.startswith(("//", "~/", "../")) or bool(_DRIVE.match(text))
        glob = text[1:] if text.startswith("./") else text
        names = glob.split("/")
        count = next((i for i, name in enumerate(names) if _WILD.search(name)), len(names))
        start = "/".join(names[:count])
        self.base = root / start.lstrip("/")
        """The part before the first wildcard."""
        if self._leaves:
            self.base = root / os.path.expanduser(start[1:] or "/" if glob[0] == "/" else start)
            # Paths arrive resolved, and /tmp or the home folder may itself be a link.
            real = escape(Path(os.path.realpath(self.base)).as_posix().strip("/"))
            glob = "/" + "/".join(filter(None, [real, *names[count:]]))
        self._search = re.compile(to_regex(fold(glob) if folded else glob), re.DOTALL).search

    def covers(self, place: Place) -> bool:
        """For allow rules, which reach outside the project only if they say so."""
        if self._leaves:
            return bool(self._search(place.absolute.lstrip("/")))
        return bool(place.relative and self._search(place.relative))

    def catches(self, place: Place) -> bool:
        """For deny and ask rules: `/x` holds under either reading, and `*.x` everywhere."""
        if self.covers(place):
            return True
        absolute = place.relative is None or self._text.startswith("/")
        return absolute and bool(self._search(place.absolute.lstrip("/")))

    def outside(self) -> list[Path]:
        """What it catches outside the project now, if it names a place there.

        Where `**` would mean a search, that is the whole folder in which the search would start.
        """
        absolute = self._text.startswith("/") and not self._leaves
        names = self._text.strip("/").removesuffix("/**").split("/")
        if not self._leaves and (not absolute or len(names) < 2 or _WILD.search(names[0])):
            return []  # `/lib/**` is about the project's lib, and the system needs its own
        fixed = next((i for i, name in enumerate(names) if _WILD.search(name)), len(names))
        base, rest = Path("/", *names[:fixed]) if absolute else self.base, names[fixed:]
        return list(base.glob("/".join(rest))) if rest and "**" not in "".join(rest) else [base]

    def names(self, mark: str) -> bool:
        """Whether `mark`, such as `.git`, is spelled out in the glob."""
        spelled = fold(self._text).replace("\\", "")
        return bool(re.search(rf"{re.escape(mark)}(?![a-z0-9])", spelled))
