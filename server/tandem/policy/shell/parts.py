"""What a command line is made of, as far as rules care."""

from dataclasses import dataclass, field
from pathlib import Path

UNKNOWN = "\0"
"""Stands for text that only running the line would tell. No real argument can hold a NUL."""

Folders = frozenset[Path] | None
"""Everywhere that the shell may be at some point of a line; None if that cannot be told."""


@dataclass(frozen=True)
class Word:
    text: str
    """With the quoting removed."""
    source: str
    computed: bool = False
    """It holds an expansion. A word with only a glob is not known either, but is not computed."""

    @property
    def known(self) -> bool:
        return UNKNOWN not in self.text


ANYTHING = Word(UNKNOWN, "…", computed=True)


@dataclass(frozen=True)
class Command:
    words: tuple[Word, ...]
    assignments: tuple[Word, ...] = ()
    outer: "Command | None" = None
    """The wrapper that starts it."""
    incidental: bool = False
    """Deny and ask rules hold for it, but it needs no allow rule of its own."""
    scripted: bool = False
    """What it does depends on its input, so its words alone make no narrow rule."""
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


@dataclass(frozen=True)
class Redirect:
    writes: bool
    source: str
    paths: frozenset[Path] | None
    """The files that it may open, links not yet followed; None if that cannot be told."""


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
