"""The body of a command or skill, with its arguments filled in."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from tandem.frozen import Frozen

_COMMAND = re.compile(
    r"^[ \t]*```![ \t]*\n(?P<block>(?s:.*?))\n[ \t]*```|(?<!\S)!`(?P<line>[^`\n]+)`", re.MULTILINE
)
_PLACEHOLDER = re.compile(
    r"""
      \$\{ (?P<variable>CLAUDE_\w+) \}
    | (?P<slashes>\\*) \$ (?: (?:ARGUMENTS\[)? (?P<index>\d{1,3}) (?!\w) (?P<close>\]?)
                            | (?P<name>[A-Za-z_]\w*) )
    """,
    re.VERBOSE,
)
_SHELL_SIGN = re.compile(r"""\\.|\$\(|[()'"]""", re.DOTALL)


class Part(Frozen):
    kind: Literal["text", "command"]
    """A command's output takes its place."""
    text: str


class Template(Frozen):
    body: str
    names: Sequence[str] = ()
    """For the arguments, in order: `$issue`."""
    codex: bool = False
    """Codex counts from `$1`, where Claude Code counts from `$0`, and takes `NAME=value`."""

    def filled(self, typed: str, variables: Mapping[str, str]) -> list[Part]:
        """Arguments stay text: they add no command, and are quoted within one.

        If the body does not use them all, they follow it.
        """
        arguments = _Arguments(self, typed.strip(), variables)
        parts = [
            Part(part.kind, arguments.fill(part.text, for_shell=part.kind == "command"))
            for part in self._parts()
        ]
        if arguments.unused:
            parts.append(Part("text", f"\n\nARGUMENTS: {typed.strip()}"))
        return parts

    def _parts(self) -> Iterator[Part]:
        done = 0
        for found in _COMMAND.finditer(self.body):
            yield Part("text", self.body[done : found.start()])
            yield Part("command", found["line"] or found["block"])
            done = found.end()
        yield Part("text", self.body[done:])


class _Arguments:
    def __init__(self, template: Template, typed: str, variables: Mapping[str, str]) -> None:
        self._template, self._typed, self._variables = template, typed, variables
        self._words = _split(typed)
        self.unused = set(range(len(self._words)))

    def fill(self, text: str, *, for_shell: bool) -> str:
        def replacement(found: re.Match[str]) -> str:
            slashes = found["slashes"] or ""
            if len(slashes) == 1 and (found["index"] or self._is_name(found["name"])):
                return found[0][1:]
            value = self._value(found)
            if value is None:
                return found[0]
            if for_shell:
                words = self._words if found["name"] == "ARGUMENTS" else [value] * bool(value)
                value = _quoted(text[: found.start()], value, words)
            return slashes + value + ("" if "[" in found[0] else found["close"] or "")

        return _PLACEHOLDER.sub(replacement, text)

    def _is_name(self, name: str) -> bool:
        return name == "ARGUMENTS" or name in self._template.names

    def _value(self, found: re.Match[str]) -> str | None:
        """None if it is no placeholder, or a number with no argument."""
        template, name = self._template, found["name"]
        if found["variable"]:
            return self._variables.get(found["variable"])
        if found["index"]:
            return self._take(int(found["index"]) - template.codex)
        if name == "ARGUMENTS":
            self.unused.clear()
            return self._typed
        if name in template.names:
            return self._take(template.names.index(name)) or ""
        for index, word in enumerate(self._words if template.codex else ()):
            if word.startswith(f"{name}="):
                self.unused.discard(index)
                return word.partition("=")[2]
        return None

    def _take(self, index: int) -> str | None:
        self.unused.discard(index)
        return self._words[index] if 0 <= index < len(self._words) else None


def _split(typed: str) -> list[str]:
    lexer = shlex.shlex(typed, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    try:
        return list(lexer)
    except ValueError:  # an apostrophe, as in "don't"
        return typed.split()


def _quoted(before: str, value: str, words: Sequence[str]) -> str:
    """`value` as the shell must be given it after `before`, which may have left a quote open."""
    match _open_quote(before):
        case "'":
            return value.replace("'", "'\\''")
        case '"':
            return re.sub(r'[\\"$`]', r"\\\g<0>", value)
        case _:
            return shlex.join(words)


def _open_quote(line: str) -> str:
    """The innermost quote or bracket that is open at the end of `line`."""
    opened = [""]
    for sign in _SHELL_SIGN.findall(line):
        inside = opened[-1]
        if (inside, sign) in (("'", "'"), ("'", "\\'"), ('"', '"'), ("(", ")")):
            opened.pop()
        elif inside != "'" and (sign == "$(" or (inside != '"' and sign in ("(", "'", '"'))):
            opened.append(sign[-1])
    return opened[-1]
