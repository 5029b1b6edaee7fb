"""Compares a command with a deny or ask rule, whatever the order, grouping and place of options.

Which options take a value differs by program and is not known here. So a word that follows an
option is tried both as its value and as an operand, and a match either way counts.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from tandem.frozen import Frozen

from ..shell.part_types import UNKNOWN, Command, Word, program_name
from ..shell.wrappers import GIT_OPTIONS, may_split

# In these programs `-delete` is one option, and not the group `-d -e -l -t`.
_ONE_DASH_PROGRAMS = re.compile(
    r"find|go|javac?|terraform|tofu|packer|vault|openssl|ffmpeg|xcodebuild|pwsh|powershell"
    r"|cc|gcc|g\+\+|clang(\+\+)?"
)
_SYNONYMS = {
    "chgrp": {"--recursive": "-R"},
    "chmod": {"--recursive": "-R"},
    "chown": {"--recursive": "-R"},
    "git": {"--force": "-f", "--delete": "-d"},
    "kubectl": {"--namespace": "-n"},
    "npm": {"--global": "-g"},
    "rm": {"--recursive": "-r", "-R": "-r", "--force": "-f"},
}
_GROUP = re.compile(r"-[A-Za-z0-9]+")
_LETTER = re.compile(r"[A-Za-z]|[0-9]+")


class _Option(Frozen):
    name: str
    position: int
    value: str | None = None
    """The text that is joined to it, as in `--name=value` and `-nvalue`."""
    written: str = ""
    """A long option's own name, where `name` may be its short synonym."""


class _Operand(Frozen):
    word: Word
    position: int
    follows: str | None
    """The option just before it, whose value it may be."""


@dataclass
class _Arguments:
    options: list[_Option] = field(default_factory=list[_Option])
    operands: list[_Operand] = field(default_factory=list[_Operand])
    after: dict[int, str] = field(default_factory=dict[int, str])
    """The word that may be an option's value, by the position of the option."""


class UnorderedPattern:
    """A rule's words, with UNKNOWN for each wildcard."""

    def __init__(self, words: Sequence[str]) -> None:
        name, *rest = words
        self._program = name if UNKNOWN in name else program_name(name)
        if name.endswith(UNKNOWN):
            rest.insert(0, UNKNOWN)
        if rest and rest[-1].endswith(UNKNOWN) and rest[-1] != UNKNOWN:
            # As `*` is any text, `--force*` lets more words follow, and `-rf*` is `-rf *` at least.
            rest[-1:] = [rest[-1][:-1] if _GROUP.fullmatch(rest[-1][:-1]) else rest[-1], UNKNOWN]
        self._words = [Word(text, text) for text in rest]
        self._exact = not any(UNKNOWN in text for text in rest)

    def matches(self, command: Command, *, possibly: bool) -> bool:
        """With `possibly`, what is not known about the command counts in favour of a match."""
        if not command.words or not _fits(self._program, command.program, possibly):
            return False
        program = command.program if UNKNOWN in self._program else self._program
        wanted = _parse(program, self._words, rule=True)
        given = _parse(program, command.words[1:], rule=False)
        if not (possibly and any(map(_may_be_option, command.words[1:]))) and not all(
            any(_is_option(option, other, given, possibly) for other in given.options)
            for option in wanted.options
        ):
            return False
        if self._exact and not wanted.options and _ends_in_option(given):
            return False  # a rule for `python` alone does not match `python -m pytest`
        # An exact rule would have spelled out the value, if one of its own options took any.
        valueless = {option.name for option in wanted.options if self._exact}
        return any(
            _operands_match(patterns, operands, valueless, possibly)
            for patterns, operands in (
                (wanted.operands, given.operands),
                _without_shared_values(wanted, given),
            )
        )


def _parse(program: str, words: Sequence[Word], *, rule: bool) -> _Arguments:
    found = _Arguments()
    follows: str | None = None
    ended = False
    for position, word in enumerate(words):
        text = word.text
        if ended or text == "-" or not text.startswith("-"):
            # `cargo +nightly publish` is `cargo publish`.
            toolchain = "+" if position == 0 and text.startswith("+") else None
            found.operands.append(_Operand(word, position, follows or toolchain))
            if follows:
                found.after[position - 1] = text
            follows = None
            continue
        options = _options_in(program, text, position, rule=rule)
        found.options += options
        ended = text == "--" and follows is None
        takes_none = text == "--" or options[-1].value is not None
        if program == "git" and all(operand.follows for operand in found.operands):
            takes_none = text not in GIT_OPTIONS.split()  # those before the subcommand are known
        follows = None if takes_none else options[-1].name
    return found


def _options_in(program: str, text: str, position: int, *, rule: bool) -> list[_Option]:
    synonyms = _SYNONYMS.get(program, {})
    group = _GROUP.match(text)
    one_dash = _ONE_DASH_PROGRAMS.fullmatch(program)
    if not group or one_dash or (rule and group[0] != text):
        name, equals, value = text.partition("=")
        if one_dash and name.startswith("--") and name != "--":
            name = name[1:]
        return [_Option(synonyms.get(name, name), position, value if equals else None, name)]
    options: list[_Option] = []
    for letter in _LETTER.finditer(group[0]):
        name, rest = f"-{letter[0]}", text[letter.end() :]
        value = rest.removeprefix("=") if rest and not rule else None
        options.append(_Option(synonyms.get(name, name), position, value))
    # A rule may name the whole word, as in `-auto-approve` or `-Dskip=*`.
    name, equals, value = text.partition("=")
    whole = _Option(name, position, value if equals else None)
    return options if group[0] == text else [*options, whole]


def _is_option(wanted: _Option, option: _Option, given: _Arguments, possibly: bool) -> bool:
    # Many programs accept the start of a long option for the whole of it.
    shortened = len(option.written) > 3 and wanted.written.startswith(option.written)
    if not (_fits(wanted.name, option.name, False) or (possibly and shortened)):
        return False
    if wanted.value is None:
        return True
    value = _value_of(option, given)
    return value is not None and _fits(wanted.value, value, possibly)


def _value_of(option: _Option, given: _Arguments) -> str | None:
    return given.after.get(option.position) if option.value is None else option.value


def _without_shared_values(
    wanted: _Arguments, given: _Arguments
) -> tuple[list[_Operand], list[_Operand]]:
    """The operands of both, less each word that follows the same option in both."""
    patterns = list(wanted.operands)
    taken: set[int] = set()
    pairs = [(one.name, one.value, None) for one in wanted.options if one.value is not None]
    pairs += [(one.follows, one.word.text, one) for one in patterns if one.word.text != UNKNOWN]
    for name, text, pattern in pairs:
        for option in (option for option in given.options if option.name == name):
            value = _value_of(option, given)
            if value is not None and _fits(text, value, False):
                if option.value is None:
                    taken.add(option.position + 1)
                if pattern:
                    patterns.remove(pattern)
                break
    return patterns, [operand for operand in given.operands if operand.position not in taken]


def _operands_match(
    wanted: Sequence[_Operand], operands: Sequence[_Operand], valueless: set[str], possibly: bool
) -> bool:
    patterns = [operand.word.text for operand in wanted]
    end = len(patterns)

    def past_wildcards(places: set[int]) -> set[int]:
        for place in range(end):
            if place in places and patterns[place] == UNKNOWN:
                places.add(place + 1)
        return places

    reached = past_wildcards({0})  # how many patterns the words so far can have used up
    for operand in operands:
        word = operand.word
        may_be_value = operand.follows is not None and operand.follows not in valueless
        # A quoted variable after an option is taken for its value: `kubectl -n "$space" get`.
        open_ended = possibly and (may_split(word) or not may_be_value)
        after = set(reached) if may_be_value or (possibly and _may_be_option(word)) else set[int]()
        for place in reached - {end}:
            if patterns[place] == UNKNOWN:
                after.add(place)
            elif open_ended and word.text == UNKNOWN:
                after.update(range(place, end + 1))
            elif _fits(patterns[place], word.text, open_ended) or patterns[place] == word.source:
                after.add(place + 1)
        reached = past_wildcards(after)
    return end in reached


def _ends_in_option(given: _Arguments) -> bool:
    """Whether an option comes after every word that is surely an operand."""
    last = max((one.position for one in given.operands if one.follows is None), default=-1)
    return any(option.position > last for option in given.options)


def _may_be_option(word: Word) -> bool:
    return word.text.startswith((UNKNOWN, "-")) and UNKNOWN in word.text.partition("=")[0]


def _fits(pattern: str, text: str, possibly: bool) -> bool:
    if possibly:
        return wildcards_overlap(pattern.split(UNKNOWN), text.split(UNKNOWN))
    return wildcard_matches(pattern.split(UNKNOWN), text)


def wildcard_matches(pieces: Sequence[str], text: str) -> bool:
    """A wildcard matches any text. The pattern is given as the pieces between its wildcards.

    Whether `text` is the pieces in order, with anything between them. Takes linear time.
    """
    if len(pieces) == 1:
        return text == pieces[0]
    first, *middle, last = pieces
    position, end = len(first), len(text) - len(last)
    if position > end or not text.startswith(first) or not text.endswith(last):
        return False
    for piece in middle:
        found = text.find(piece, position, end)
        if found < 0:
            return False
        position = found + len(piece)
    return True


def wildcards_overlap(one: Sequence[str], other: Sequence[str]) -> bool:
    """Whether some text matches both wildcards."""
    if len(one) == 1 or len(other) == 1:
        return wildcard_matches(other, one[0]) if len(one) == 1 else wildcard_matches(one, other[0])
    heads_agree = one[0].startswith(other[0]) or other[0].startswith(one[0])
    return heads_agree and (one[-1].endswith(other[-1]) or other[-1].endswith(one[-1]))
