"""What a command line is made of, as far as rules care."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from tandem.frozen import Frozen

UNKNOWN = "\0"
"""Stands for text that is known only at run time. No real argument can hold a NUL."""

Folders = frozenset[Path] | None
"""The possible working directories at one point in a line; None if they are unknown."""


class Word(Frozen):
    text: str
    """With the quoting removed."""
    source: str
    computed: bool = False
    """It contains an expansion. A word with only a glob is unknown, but not computed."""

    @property
    def known(self) -> bool:
        return UNKNOWN not in self.text

    @property
    def is_simple_glob(self) -> bool:
        """Its source has no quoting or expansion, and no wildcard but `*` and `?`."""
        return bool(re.fullmatch(r"[\w./*?-]+", self.source))


ANYTHING = Word(UNKNOWN, "…", computed=True)


class Command(Frozen):
    words: tuple[Word, ...]
    assignments: tuple[Word, ...] = ()
    outer: "Command | None" = None
    """The wrapper that starts it."""
    incidental: bool = False
    """Deny and ask rules hold for it, but it needs no allow rule of its own."""
    scripted: bool = False
    """What it does depends on its input, so no narrow rule can be made from its words."""
    folders: Folders = None

    @property
    def program(self) -> str:
        return program_name(self.words[0].text) if self.words else ""

    @property
    def depth(self) -> int:
        return self.outer.depth + 1 if self.outer else 0

    @property
    def source(self) -> str:
        return " ".join(word.source for word in (*self.assignments, *self.words))


class Redirect(Frozen):
    writes: bool
    source: str
    paths: frozenset[Path] | None
    """The files that it may open, links not yet followed; None if they are unknown."""


@dataclass
class Line:
    commands: list[Command] = field(default_factory=list[Command])
    redirects: list[Redirect] = field(default_factory=list[Redirect])
    doubts: list[str] = field(default_factory=list[str])
    """Why the line may do more than the other two lists say."""


def program_name(path: str) -> str:
    """`rm` for `/bin/rm`, and for `RM.exe`, which is the same program on some systems."""
    folder, _, name = path.rpartition("/")
    return path if UNKNOWN in folder else name.lower().removesuffix(".exe")
