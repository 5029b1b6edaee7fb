"""Patterns in which `*` is any text: for commands, hosts and tool names."""

import re
from collections.abc import Iterable, Sequence

from .shell.parts import UNKNOWN, Command, program_name

_BREAK = "\ud800"
"""Parts the words of a command, so that `rm 'a b'` differs from `rm a b`. No command holds it."""
_OPERATORS = {"&&", "||", "|", ";", "&"}
_TOKEN = re.compile(r"""(?:\\.|'[^']*'|"(?:\\.|[^\\"])*"|[^\s\\'"])+|(?P<stray>\S)""", re.DOTALL)


def wildcard_matches(pieces: Sequence[str], text: str) -> bool:
    """Whether `text` is the pieces in order, with anything between them. Takes linear time."""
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


def _overlap(one: Sequence[str], other: Sequence[str]) -> bool:
    """Whether some text matches both wildcards."""
    if len(one) == 1 or len(other) == 1:
        return wildcard_matches(other, one[0]) if len(one) == 1 else wildcard_matches(one, other[0])
    heads_agree = one[0].startswith(other[0]) or other[0].startswith(one[0])
    return heads_agree and (one[-1].endswith(other[-1]) or other[-1].endswith(one[-1]))


class CommandPattern:
    """Quotes group words, as in a shell; `\\*` is a literal star, inside quotes too."""

    def __init__(self, text: str) -> None:
        tokens = list(_TOKEN.finditer(text))
        if any(token["stray"] for token in tokens):
            raise ValueError("a quote is not closed, or a backslash escapes nothing")
        if any(token[0] in _OPERATORS for token in tokens):
            raise ValueError("each command of a line is judged alone, so give each its own rule")
        words = [_unquote(token[0]) for token in tokens]
        self._words = words
        self._exact = None if any(UNKNOWN in w for w in words) else text.replace("\\*", "*")
        self._strict = _forms(words, _BREAK)
        plain = [words[0] if UNKNOWN in words[0] else program_name(words[0]), *words[1:]]
        self._loose = [*_forms(words, " "), *_forms(plain, " ")]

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
            return False  # `./bin/*` is not meant for `./bin/../anything`
        if command.source == self._exact and not any(word.computed for word in words):
            return True
        text = _BREAK.join(word.text for word in words)
        return any(wildcard_matches(form, text) for form in self._strict)

    def catches(self, command: Command) -> bool:
        """For deny and ask rules: the command is surely this one, however it is spelled."""
        return command.source == self._exact or any(
            wildcard_matches(form, text) for form in self._loose for text in _spellings(command)
        )

    def may_catch(self, command: Command) -> bool:
        """Whether what is not known about the command could make it this one."""
        # An unknown word may turn out to be no word at all, and take its space with it.
        unknown = [re.split(r"(?: ?\0)+(?: (?=.))?", text) for text in _spellings(command)]
        return any(_overlap(form, text) for form in self._loose for text in unknown)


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
