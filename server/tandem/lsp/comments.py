"""Finds instructions such as `# tandem: add retries`, in any language's comment syntax."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

MOST_INSTRUCTIONS = 50

_TAG = re.compile("tandem:|Tandem:|TANDEM:")
_REACH = 300
"""How far before the tag its line may start. Minified files have no instructions."""
_BLOCKS = {
    "{/*": "*/}",
    "/**": "*/",
    "/*": "*/",
    "<!--": "-->",
    "(*": "*)",
    "{-": "-}",
    "{#": "#}",
    "<%#": "%>",
    "{{!": "}}",
    "--[[": "]]",
    "<#": "#>",
    "#=": "=#",
    "#|": "|#",
    "@*": "*@",
}
_ANYWHERE = r"#+|//[/!]?|--+|;+|%+"
_FIRST_ON_LINE = r"[\"'!*]|::|\.\.|REM|rem|dnl"
_OPENER = re.compile(
    rf"(?P<space>^[ \t]*|[ \t]+|(?<=[;,{{}})]))"
    rf"(?P<mark>{'|'.join(map(re.escape, _BLOCKS))}|{_ANYWHERE}|(?P<first>{_FIRST_ON_LINE}))[ \t]*$"
)
_STRING = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`""")
_LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n|\Z)")


@dataclass(frozen=True)
class Instruction:
    text: str
    start: int
    end: int
    """`start:end` is what to remove: whole lines, unless the comment shares one with code."""


def instructions(source: str) -> list[Instruction]:
    return list(islice(_instructions(source), MOST_INSTRUCTIONS))


def _instructions(source: str) -> Iterator[Instruction]:
    if "andem:" not in source and "TANDEM:" not in source:
        return  # the usual case, and far quicker than the pattern
    done = 0
    for tag in _TAG.finditer(source):
        if tag.start() >= done and (found := _at(source, tag.start(), tag.end())):
            done = found.end
            yield found


def _at(source: str, tag_start: int, tag_end: int) -> Instruction | None:
    line_start = _line_start(source, tag_start)
    before = source[line_start:tag_start]
    opener = _OPENER.search(before) if len(before) < _REACH else None
    if opener is None:
        return None
    code = before[: opener.start()]
    if code and (opener["first"] or re.search(r"[\"`]|(?<![\w&<])'", _STRING.sub("", code))):
        return None  # an operator, or inside a string
    start, mark = line_start + opener.start(), opener["mark"]

    if closer := _BLOCKS.get(mark):
        close = source.find(closer, tag_end)
        if close < 0:
            return None
        text = re.sub(r"[\r\n]\s*\* ", " ", source[tag_end:close])
        end = close + len(closer)
        rest, line_end = _line(source, end)
        if not code and rest.strip():  # code follows, and keeps the indentation
            start, end = line_start + opener.start("mark"), end + len(rest) - len(rest.lstrip())
        elif not code:
            end = line_end
    else:
        text, end = _line(source, tag_end)
        if mark in "\"'" and text.rstrip(" ,);").endswith(mark):
            return None  # a string
        if code:
            end = tag_end + len(text)
        elif mark == "*" and "*/" in text:  # the last line of a block comment that has more in it
            text, start = text[: text.index("*/")], line_start + opener.start("mark")
            end = tag_end + len(text)
        else:
            text, end = _continued(source, text, end, before.rstrip())
    text = " ".join(text.split())
    return Instruction(text, start, end) if text else None


def _continued(source: str, text: str, end: int, prefix: str) -> tuple[str, int]:
    """Take in the comment lines below, up to an empty one or the next instruction."""
    while end < len(source):
        line, line_end = _line(source, end)
        more = line.removeprefix(prefix)
        if more == line or not more[:1].isspace() or not more.strip() or _TAG.search(more):
            break
        if prefix.endswith("*") and "*/" in more:
            break
        text, end = text + more, line_end
    return text, end


def _line_start(source: str, offset: int) -> int:
    floor = max(offset - _REACH, 0)
    return max(source.rfind("\n", floor, offset) + 1, source.rfind("\r", floor, offset) + 1, floor)


def _line(source: str, offset: int) -> tuple[str, int]:
    """The rest of the line, and where the next one starts."""
    found = _LINE.match(source, offset)
    assert found
    return found[1], found.end()
