"""Finds instructions such as `# tandem: add retries`, in any language's comment syntax."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from tandem.frozen import Frozen
from tandem.wording import single_spaced

MOST_INSTRUCTIONS = 50

Span = tuple[int, int]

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
_OPEN_QUOTE = re.compile(r"[\"`]|(?<![\w&<])'")
"""Not an apostrophe, nor a Rust lifetime."""
_WORD = re.compile(r"\w")
_LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n|\Z)")


class Instruction(Frozen):
    text: str
    start: int
    end: int
    """`start:end` is all of it: whole lines, unless the comment shares one with code."""
    first_line: Span | None = None
    """If it goes on below: the part of its `tandem:` line that the rest can do without."""


class _Opening(Frozen):
    mark: str
    start: int
    """Of the space before the mark."""
    mark_start: int
    after_code: bool


def instructions(source: str) -> list[Instruction]:
    return list(islice(_instructions(source), MOST_INSTRUCTIONS))


def without(instruction: Instruction, source: str) -> tuple[str, int]:
    """`source` less the `tandem:` line, and the offset at which that was.

    The lines below stay, since nothing tells them from the user's own comments.
    """
    start, end = instruction.first_line or (instruction.start, instruction.end)
    return source[:start] + source[end:], start


def _instructions(source: str) -> Iterator[Instruction]:
    if "andem:" not in source and "TANDEM:" not in source:
        return  # the usual case, and far quicker than the pattern
    done = 0
    for tag in _TAG.finditer(source):
        if tag.start() >= done and (found := _at(source, tag.start(), tag.end())):
            done = found.end
            yield found


def _at(source: str, tag_start: int, tag_end: int) -> Instruction | None:
    opening = _opening(source, tag_start)
    if opening is None:
        return None
    read = _block_comment if opening.mark in _BLOCKS else _line_comment
    found = read(source, opening, tag_end)
    text = single_spaced(found.text) if found else ""
    return replace(found, text=text) if found and text else None


def _opening(source: str, tag_start: int) -> _Opening | None:
    line_start = _line_start(source, tag_start)
    before = source[line_start:tag_start]
    opener = _OPENER.search(before) if len(before) < _REACH else None
    if opener is None:
        return None
    code = before[: opener.start()]
    if code and (opener["first"] or _OPEN_QUOTE.search(_STRING.sub("", code))):
        return None  # an operator, or inside a string
    start, mark_start = line_start + opener.start(), line_start + opener.start("mark")
    return _Opening(opener["mark"], start, mark_start, after_code=bool(code))


def _block_comment(source: str, opening: _Opening, tag_end: int) -> Instruction | None:
    closer = _BLOCKS[opening.mark]
    close = source.find(closer, tag_end)
    if close < 0:
        return None
    text, end = re.sub(r"[\r\n]\s*\* ", " ", source[tag_end:close]), close + len(closer)
    rest, next_line = _line(source, end)
    line_end = tag_end + len(_line(source, tag_end)[0])
    # The lines below still need the comment's opening mark.
    goes_on = _WORD.search(source, line_end, close)
    first = (opening.mark_start + len(opening.mark), line_end) if goes_on else None
    if opening.after_code:
        return Instruction(text, opening.start, end, first)
    if rest.strip():  # code follows, and keeps the indentation
        return Instruction(text, opening.mark_start, end + len(rest) - len(rest.lstrip()), first)
    return Instruction(text, opening.start, next_line, first)


def _line_comment(source: str, opening: _Opening, tag_end: int) -> Instruction | None:
    mark, (text, next_line) = opening.mark, _line(source, tag_end)
    hugs_the_tag = not source[opening.mark_start + len(mark)].isspace()
    if mark in "\"'" and (text.rstrip(" ,);").endswith(mark) or (hugs_the_tag and mark in text)):
        return None  # a string
    if opening.after_code:
        return Instruction(text, opening.start, tag_end + len(text))
    if mark == "*" and "*/" in text:  # the last line of a block comment that has more in it
        text = text[: text.index("*/")]
        return Instruction(text, opening.mark_start, tag_end + len(text))
    prefix = source[opening.start : opening.mark_start] + mark
    return _continued(source, Instruction(text, opening.start, next_line), prefix)


def _continued(source: str, first_line: Instruction, prefix: str) -> Instruction:
    """Take in the comment lines below, up to an empty one or the next instruction."""
    text, start, end = first_line.text, first_line.start, first_line.end
    while end < len(source):
        line, line_end = _line(source, end)
        more = line.removeprefix(prefix)
        if more == line or not more[:1].isspace() or not more.strip() or _TAG.search(more):
            break
        if prefix.endswith("*") and "*/" in more:
            break
        text, end = text + more, line_end
    return Instruction(text, start, end, (start, first_line.end))


def _line_start(source: str, offset: int) -> int:
    floor = max(offset - _REACH, 1 if source.startswith("\ufeff") else 0)
    return max(source.rfind("\n", floor, offset) + 1, source.rfind("\r", floor, offset) + 1, floor)


def _line(source: str, offset: int) -> tuple[str, int]:
    """The rest of the line, and where the next one starts."""
    found = _LINE.match(source, offset)
    assert found
    return found[1], found.end()
