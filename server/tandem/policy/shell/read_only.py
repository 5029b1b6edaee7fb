"""The programs that can only read, and what each would print. What is not listed may do more."""

import re
from collections.abc import Sequence
from typing import Literal

from tandem.frozen import Frozen

Shows = Literal["names", "status", "text"]
"""`status` is sizes, times and modes, as well as names."""


class Reading(Frozen):
    """What a program prints of one operand."""

    operand: str
    shows: Shows
    recursive: bool = False


class Options(Frozen):
    flags: str = ""
    valued: str = ""
    long: str = ""
    """Separated by spaces. One that ends in `=` takes a value, in the same word."""
    counts: bool = False
    """Whether `-20` is an option."""

    def parse(self, words: Sequence[str]) -> tuple[list[tuple[str, str]], list[str]] | None:
        """The options with their values, and the operands. None if an option is not listed."""
        options: list[tuple[str, str]] = []
        operands: list[str] = []
        rest = iter(words)
        for word in rest:
            if word == "--":
                operands += rest
            elif word == "-" or not word.startswith("-"):
                operands.append(word)
            elif word.startswith("--"):
                name, equals, value = word[2:].partition("=")
                if name + equals not in self.long.split():
                    return None
                options.append((name, value))
            elif not (self.counts and word[1:].isdecimal()):
                tail = word[1:].lstrip(self.flags)
                options += [(flag, "") for flag in word[1 : len(word) - len(tail)]]
                if tail and tail[0] not in self.valued:
                    return None
                if tail:
                    value = tail[1:] or next(rest, "")
                    # After an operand, BSD's programs would take the value for a file.
                    if operands and not tail[1:] and not value.isdecimal():
                        return None
                    options.append((tail[0], value))
        return options, operands


_READ_NO_FILE = {"basename", "dirname", "echo", "false", "pwd", "tr", "true", "uname", "which"}
_PRINT_FILES = {
    "cat": Options("AbeEnstTv"),
    "cmp": Options("ls"),
    "cut": Options("s", "bcdf"),
    "diff": Options("bBiquw", "U"),
    "head": Options("qv", "cn", "bytes= lines=", counts=True),
    "md5sum": Options(),
    "nl": Options("", "bw"),
    "sha256sum": Options(),
    "sort": Options("bdfghnrsuV", "kt"),
    "tail": Options("qv", "cn", "bytes= lines=", counts=True),
    "uniq": Options("cdiu"),
    "wc": Options("clLmw"),
}
_GREP = Options(
    "acEFhHiIlLnoPqrsvwx",
    "ABCem",
    "color= count exclude= exclude-dir= fixed-strings ignore-case include= line-number recursive",
    counts=True,
)
_RG = Options(
    "cFHiIlnNoPqsSUvwx",
    "ABCegmtT",
    "color= count files files-with-matches fixed-strings glob= hidden ignore-case line-number "
    "no-heading type=",
)
_LS = Options("1aAdFhlprRSt", long="all color=")
_SED_ADDRESS = r"(\d+|\$|/[^/\\\[\n]*/)"
_SED_PRINTS = re.compile(rf"({_SED_ADDRESS}(,({_SED_ADDRESS}|\+\d+))?[pq](; ?|$))+")
_FIND_FLAGS = {"!", "(", ")", "-a", "-and", "-not", "-o", "-or", "-print", "-print0", "-prune"}
_FIND_TESTS = {"-iname", "-ipath", "-maxdepth", "-mindepth", "-name", "-path", "-type"}


def readings(program: str, words: Sequence[str]) -> list[Reading] | None:
    """None unless the program surely does nothing else with these arguments."""
    if program in _READ_NO_FILE:
        return []
    if program in _PRINT_FILES:
        parsed = _PRINT_FILES[program].parse(words)
        if parsed is None or (program == "uniq" and len(parsed[1]) > 1):  # it writes the second
            return None
        return _texts(parsed[1])
    special = {"find": _find, "grep": _grep, "ls": _ls, "rg": _rg, "sed": _sed}.get(program)
    return special(words) if special else None


def _texts(operands: Sequence[str], *, recursive: bool = False) -> list[Reading]:
    return [Reading(operand, "text", recursive) for operand in operands if operand != "-"]


def _ls(words: Sequence[str]) -> list[Reading] | None:
    if (parsed := _LS.parse(words)) is None:
        return None
    flags = {name for name, _ in parsed[0]}
    shows: Shows = "status" if flags & set("FlSt") else "names"
    return [Reading(operand, shows, "R" in flags) for operand in parsed[1] or ["."]]


def _sed(words: Sequence[str]) -> list[Reading] | None:
    parsed = Options("En").parse(words)
    if parsed is None or not parsed[1] or not _SED_PRINTS.fullmatch(parsed[1][0]):
        return None
    return _texts(parsed[1][1:])


def _grep(words: Sequence[str]) -> list[Reading] | None:
    if (parsed := _GREP.parse(words)) is None:
        return None
    flags = {name for name, _ in parsed[0]}
    files = parsed[1] if "e" in flags else parsed[1][1:]
    recursive = bool(flags & {"r", "recursive"})
    return _texts(files or ["."] * recursive, recursive=recursive)


def _rg(words: Sequence[str]) -> list[Reading] | None:
    if (parsed := _RG.parse(words)) is None:
        return None
    flags = {name for name, _ in parsed[0]}
    if "files" in flags:
        return [Reading(operand, "names", recursive=True) for operand in parsed[1] or ["."]]
    return _texts((parsed[1] if "e" in flags else parsed[1][1:]) or ["."], recursive=True)


def _find(words: Sequence[str]) -> list[Reading] | None:
    count = next((n for n, word in enumerate(words) if word[:1] in "-!("), len(words))
    rest = iter(words[count:])
    for word in rest:
        if word in _FIND_TESTS:
            next(rest, None)
        elif word not in _FIND_FLAGS:
            return None
    return [Reading(operand, "names", recursive=True) for operand in words[:count] or ["."]]
