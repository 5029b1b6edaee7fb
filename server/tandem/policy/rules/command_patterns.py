"""The patterns of `run` and `unsandboxed` rules."""

import re
from collections.abc import Iterable, Sequence

from ..shell.part_types import UNKNOWN, Command, program_name
from ..shell.wrappers import perhaps_started_by
from .any_order_match import UnorderedPattern, wildcard_matches, wildcards_overlap

_BREAK = "\ud800"
"""Separates words, so that `rm 'a b'` differs from `rm a b`. It cannot occur in a command."""
_OPERATORS = {"&&", "||", "|", ";", "&"}
_TOKEN = re.compile(r"""(?:\\.|'[^']*'|"(?:\\.|[^\\"])*"|[^\s\\'"])+|(?P<stray>\S)""", re.DOTALL)
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^\\"])*\"""", re.DOTALL)
# Inside a word, as in `grep a|b`, these signs can match an argument that the command quotes.
_JOINED_OPERATOR = re.compile(r"&&|[\s*][|;]|[|;](?:[\s*]|$)|^[^\s|;]*[|;]")
_REDIRECT = re.compile(r"(?:^|\s)(?:\d*|&|\*)[<>]")
_ONE_COMMAND = "each command of a line is judged alone, so give each its own rule"

_OPERATOR = re.compile(r"[|&;<>()\n]")


class CommandPattern:
    """Quotes group words, as in a shell; `\\*` is a literal star, inside quotes too.

    `git push:*` stands for `git push *`. It still matches as written, for `npm run test:*`.
    """

    def __init__(self, text: str) -> None:
        tokens = list(_TOKEN.finditer(text))
        if any(token["stray"] for token in tokens):
            raise ValueError("a quote is not closed, or a backslash escapes nothing")
        if any(token[0] in _OPERATORS for token in tokens):
            raise ValueError(_ONE_COMMAND)
        words = [_unquote(token[0]) for token in tokens]
        self._words = words
        self._exact = None if any(UNKNOWN in w for w in words) else text.replace("\\*", "*")
        readings = [words]
        if words[-1].endswith(f":{UNKNOWN}") and (stem := words[-1][:-2]):
            readings.append([*words[:-1], stem, UNKNOWN])
        self._strict = [form for reading in readings for form in _forms(reading, _BREAK)]
        self._loose = [
            form
            for name, *rest in readings
            for program in (name, name if UNKNOWN in name else program_name(name))
            for form in _forms([program, *rest], " ")
        ]
        self._unordered = [UnorderedPattern(reading) for reading in readings]

    def covers(self, command: Command) -> bool:
        """For allow rules: the command is surely this one, spelled this way."""
        if self._spells(command):
            return True
        # `sudo apt *` covers the `apt` that it names; `sudo *` leaves it to other rules.
        if command.outer is None or not command.words or not command.words[0].known:
            return False
        name = rf"(?<![\w./-]){re.escape(command.words[0].text)}(?![\w./-])"
        return bool(re.search(name, " ".join(self._words))) and self.covers(command.outer)

    def _spells(self, command: Command) -> bool:
        if self._words == [UNKNOWN]:
            return True
        words = (*command.assignments, *command.words)
        if bool(command.assignments) != ("=" in self._words[0]):
            return False
        stem, wildcard, _ = self._words[0].partition(UNKNOWN)
        if stem and wildcard and ".." in words[0].text[len(stem) :].split("/"):
            return False  # `./bin/*` must not match `./bin/../anything`
        if command.source == self._exact and not any(word.computed for word in words):
            return True
        text = _BREAK.join(word.text for word in words)
        return any(wildcard_matches(form, text) for form in self._strict)

    def catches(self, command: Command) -> bool:
        """For deny and ask rules: the command is surely this one, however it is spelled."""
        return (
            command.source == self._exact
            or any(wildcard_matches(f, text) for f in self._loose for text in _spellings(command))
            or any(pattern.matches(command, possibly=False) for pattern in self._unordered)
        )

    def may_catch(self, command: Command) -> bool:
        """Whether what is not known about the command could make it this one."""
        if any(pattern.matches(command, possibly=True) for pattern in self._unordered):
            return True
        # An unknown word may expand to nothing, in which case its separator goes too.
        unknown = [re.split(r"(?: ?\0)+(?: (?=.))?", text) for text in _spellings(command)]
        return any(wildcards_overlap(form, text) for form in self._loose for text in unknown)

    def catches_arguments(self, command: Command) -> bool:
        """Whether some of its arguments spell this command, as in `somewrapper git push`.

        A program's name alone does not count, or `run(rm *)` would catch `docker rm`.
        """
        return any(
            self.catches(inner) and not self.catches(Command(inner.words[:1]))
            for inner in perhaps_started_by(command, program_name(self._words[0]))
        )


def check_can_match(text: str) -> None:
    """Raises `ValueError` for a pattern that describes something other than one command."""
    bare = _QUOTED.sub("_", text)
    if _JOINED_OPERATOR.search(bare):
        raise ValueError(f"{_ONE_COMMAND}; if the sign is part of an argument, quote it")
    if _REDIRECT.search(bare):
        raise ValueError("a redirect is judged apart from its command, by read(…) and write(…)")
    if re.match(r"\S*:\*\s", bare):
        raise ValueError("`:*` belongs at the end; elsewhere, write ` * `")
    if re.match(r"""(''|"")(\s|$)|-""", text):
        raise ValueError("it must start with a program, or with `*` for any program")


def exact_pattern(command: Command) -> str | None:
    """The pattern for this command and no other, if it can be written."""
    words = (*command.assignments, *command.words)
    if command.scripted or any(word.computed for word in words):
        return None
    if all(word.known for word in words):
        return " ".join(_quote(word.text) for word in words)
    return None if "\\" in command.source else command.source.replace("*", "\\*")


def _quote(word: str) -> str:
    if re.fullmatch(r"[\w@%+=:,./~-]+", word):
        return word
    return '"' + re.sub(r'[\\"*]', r"\\\g<0>", word) + '"'


def _unquote(token: str) -> str:
    """The word, with UNKNOWN for each wildcard."""
    word, quote = "", ""
    for escaped, character in re.findall(r"\\(.)|(.)", token, re.DOTALL):
        if escaped:
            word += escaped if not quote or escaped in f"*\\{quote}" else f"\\{escaped}"
        elif character in "'\"" and quote in ("", character):
            quote = "" if quote else character
        else:
            word += UNKNOWN if character == "*" else character
    return word


def _forms(words: Sequence[str], separator: str) -> list[list[str]]:
    """`git log *` also stands for `git log`."""
    forms = [words, words[:-1]] if len(words) > 1 and words[-1] == UNKNOWN else [words]
    return [separator.join(form).split(UNKNOWN) for form in forms]


def _spellings(command: Command) -> Iterable[str]:
    texts = [word.text for word in command.words]
    yield " ".join([*(word.text for word in command.assignments), *texts])
    if texts:
        yield " ".join(texts)
        yield " ".join([command.program, *texts[1:]])


def has_operator(pattern: str) -> bool:
    return bool(_OPERATOR.search(pattern))


def occurs_in(pattern: str, line: str) -> bool:
    """For Claude Code's deny and ask rules that span commands, such as `curl * | sh`.

    Tandem's own rules judge each command alone. These are compared with the text of the line
    instead, so they stop what they spell out and nothing that is worded differently.

    As whole words, however the operators are spaced.
    """
    spaced = _spaced(re.sub(r":\*$", " *", pattern)).replace(" * ", "*")
    return wildcard_matches(["", *spaced.split("*"), ""], _spaced(line))


def _spaced(text: str) -> str:
    """Each word and operator with a space of its own on both sides."""
    return "".join(f" {word} " for word in _OPERATOR.sub(r" \g<0> ", text).split())
