"""The one glob engine. It reads globs as git does in `.gitignore`.

Unlike in git, `?` and `[…]` match one character and not one byte.
"""

import re
from collections.abc import Iterator

from tandem.frozen import Frozen

_RANGE_END = r"(?:-(?:\\.|[^\]\\]))?+"
_PIECE = re.compile(
    rf"""
      \[ (?P<negated>[!^])?+
         (?P<members>
           (?: \] {_RANGE_END} )?+
           (?: \[:[^\]]{{0,99}}:\] | (?: \\. | [^\]\\] ) {_RANGE_END} )*+
         ) \]
    | \\. | \*+ | .
    """,
    re.DOTALL | re.VERBOSE,
)
_MEMBER = re.compile(r"\[:(?P<name>[^\]]{0,99}):\]|\\?(?P<low>.)(?:-\\?(?P<high>.))?", re.DOTALL)
_BRACES = re.compile(r"(?<!\\)\{([^{},]*+,[^{}]*+)\}")
_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t\n\r",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}
_ANY_TEXT = "[^/]*"
_ANY_FOLDERS = "(?:[^/]+/)*"
_MOST_CHOICES = 256
_MOST_CHARACTERS = 20_000


class IgnoreRule(Frozen):
    """One line of an ignore file."""

    pattern: re.Pattern[str]
    negated: bool
    folders_only: bool

    def matches(self, name: str, start: int = 0, *, folder: bool) -> bool:
        return (folder or not self.folders_only) and bool(self.pattern.fullmatch(name, start))


class GlobList:
    """Globs that select files, with `{a,b}` and `!`. The last one that matches a file decides."""

    def __init__(self) -> None:
        self._globs: list[tuple[re.Pattern[str], bool]] = []

    def add(self, glob: str) -> None:
        """Raises `ValueError` for a bad glob."""
        check_sets(glob)
        choices = expand_braces(re.sub(r"^\./", "/", glob.removeprefix("!")))
        pattern = re.compile("|".join(map(translate_with_contents, choices)), re.DOTALL)
        self._globs.append((pattern, not glob.startswith("!")))

    def matches(self, name: str) -> bool:
        found = (selects for pattern, selects in reversed(self._globs) if pattern.fullmatch(name))
        return next(found, False)


def ignore_rule(line: str, flags: re.RegexFlag = re.NOFLAG) -> IgnoreRule | None:
    """None for a blank line or a comment. Raises `ValueError` for a bad glob."""
    trimmed = line.rstrip(" ")
    if (len(trimmed) - len(trimmed.rstrip("\\"))) % 2:
        trimmed = line[: len(trimmed) + 1]  # the first of the spaces is escaped
    glob = trimmed.removeprefix("!").removesuffix("/")
    if not glob or line.startswith("#"):
        return None
    pattern = re.compile(translate(glob), re.DOTALL | flags)
    return IgnoreRule(pattern, line.startswith("!"), trimmed.endswith("/"))


def translate(glob: str) -> str:
    """A regular expression for a whole relative path. With no `/`, a glob matches at any depth.

    Raises `ValueError` for a bad glob.
    """
    *folders, name = _names(glob.removeprefix("/") if "/" in glob else f"**/{glob}")
    runs = [""]
    for folder in folders:
        if folder is not None:
            runs[-1] += folder + "/"
        elif runs[-1] or len(runs) == 1:
            runs.append("")
    runs[-1] += ".+" if name is None else name
    return _joined(runs, _ANY_FOLDERS)


def translate_with_contents(glob: str) -> str:
    """Like `translate`, but a glob that matches a folder also matches all that is in it."""
    if glob.endswith("/"):
        return translate(glob[:-1]) + "/.+"
    return translate(glob) + "(?:/.+)?"


def compile_glob(glob: str) -> re.Pattern[str]:
    """For `fullmatch`, in a search. It knows `{a,b}` too. Raises `ValueError` for a bad glob."""
    anchor = "/" if glob.startswith("./") else ""
    choices = expand_braces(glob.removeprefix("./"))
    for choice in choices:
        check_sets(choice)
    whole = (anchor + choice + ("**" if choice.endswith("/") else "") for choice in choices)
    return re.compile("|".join(map(translate, whole)), re.DOTALL)


def expand_braces(glob: str) -> list[str]:
    """`a.{c,h}` gives `a.c` and `a.h`. Raises `ValueError` if the result would be too large."""
    done: list[str] = []
    ahead = [glob]
    while ahead:
        if len(done) + len(ahead) > _MOST_CHOICES:
            raise ValueError(f"its braces make more than {_MOST_CHOICES} choices")
        if sum(map(len, (*done, *ahead))) > _MOST_CHARACTERS:
            raise ValueError(f"written out, it has more than {_MOST_CHARACTERS:,} characters")
        choice = ahead.pop()
        if braces := _BRACES.search(choice):
            before, after = choice[: braces.start()], choice[braces.end() :]
            ahead += (before + option + after for option in braces[1].split(",", _MOST_CHOICES))
        else:
            done.append(choice)
    return done[::-1]


def check_sets(glob: str) -> None:
    """Raises `ValueError` for a `[…]` that git accepts although it can only be a mistake."""
    for piece in _pieces(glob):
        if piece[0] == "[/]":
            raise ValueError("`[/]` matches nothing; write `/`")
        for member in _MEMBER.finditer(piece["members"] or ""):
            if member["high"] and member["high"] < member["low"]:
                raise ValueError(f"the range `{member[0]}` runs backwards")


def escape(name: str) -> str:
    """The glob that matches only `name`."""
    return re.sub(r"[*?\[\]{\\]| $", r"\\\g<0>", name)


def _pieces(glob: str) -> Iterator[re.Match[str]]:
    for piece in _PIECE.finditer(glob):
        if piece[0] == "[":
            raise ValueError(r"a `[` is not closed; write `\[` for the character itself")
        if piece[0] == "\\":
            raise ValueError("the backslash at its end escapes nothing")
        yield piece


def _names(glob: str) -> list[str | None]:
    """A regular expression for each name between the slashes, and None for each `**`."""
    names: list[list[re.Match[str]]] = [[]]
    for piece in _pieces(glob):
        if piece[0] in ("/", "\\/"):
            names.append([])
        else:
            names[-1].append(piece)
    return [
        None if len(name) == 1 and name[0][0].startswith("**") else _name(name) for name in names
    ]


def _name(pieces: list[re.Match[str]]) -> str:
    runs = [""]
    for piece in pieces:
        if piece["members"]:
            members = "".join(map(_member, _MEMBER.finditer(piece["members"])))
            runs[-1] += f"(?!/)[{'^' if piece['negated'] else ''}{members}]"
        elif piece[0].startswith("*"):
            runs.append("")
        else:
            runs[-1] += "[^/]" if piece[0] == "?" else re.escape(piece[0][-1])
    return _joined(runs, _ANY_TEXT)


def _member(member: re.Match[str]) -> str:
    name, low, high = member.group("name", "low", "high")
    if name is not None:
        if name not in _CLASSES:
            raise ValueError(f"`[:{name}:]` is not a character class")
        return _CLASSES[name]
    # In git, a range that runs backwards matches its first character.
    return f"{re.escape(low)}-{re.escape(high)}" if high and high > low else re.escape(low)


def _joined(runs: list[str], wildcard: str) -> str:
    """Each inner run is an atomic group, so that no glob can backtrack for long."""
    if len(runs) == 1:
        return runs[0]
    inner = "".join(f"(?>{wildcard}?{run})" for run in runs[1:-1])
    return runs[0] + inner + wildcard + runs[-1]
