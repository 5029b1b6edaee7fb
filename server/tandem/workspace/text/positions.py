"""The one place that counts lines and columns as LSP does."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, islice
from typing import Literal

from tandem.frozen import Frozen

from ..merge.diff import common_ends, differences
from .lines import LINE_END, whole_lines

Encoding = Literal["utf-8", "utf-16", "utf-32"]

_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
_CHUNK = 4096


@dataclass(frozen=True, order=True)
class Position:
    line: int
    character: int


class TextEdit(Frozen):
    start: Position
    end: Position
    text: str


class Mapper:
    """Converts between offsets into one text and positions in it."""

    def __init__(self, text: str, encoding: Encoding) -> None:
        self._text = text
        self._encoding: Encoding = encoding
        self._starts = [0, *(end.end() for end in LINE_END.finditer(text))]

    def offset(self, position: Position) -> int:
        """A position past the end of its line, or of the text, means that end."""
        if position.line >= len(self._starts):
            return len(self._text)
        start = self._starts[max(position.line, 0)]
        return _advance(self._text, start, position.character, self._encoding)

    def position(self, offset: int) -> Position:
        offset = min(max(offset, 0), len(self._text))
        line = bisect_right(self._starts, offset) - 1
        before = self._text[self._starts[line] : offset].removesuffix("\r")
        return Position(line, _width(before, self._encoding))


def splice(text: str, start: Position, end: Position, new: str, encoding: Encoding) -> str:
    """Make one incremental change, without indexing every line as a `Mapper` would."""
    start, end = sorted((start, end))
    first = _skip_lines(text, 0, start.line)
    last = _skip_lines(text, first, end.line - start.line)
    before = text[: _advance(text, first, start.character, encoding)]
    return "".join((before, new, text[_advance(text, last, end.character, encoding) :]))


def minimal_edits(old: str, new: str, encoding: Encoding) -> list[TextEdit]:
    """Small edits that turn `old` into `new`. They ascend, and all refer to `old`."""
    lines = whole_lines(old)
    starts = [0, *accumulate(map(len, lines))]
    mapper = Mapper(old, encoding)
    edits: list[TextEdit] = []
    for line, before, after in _changed_lines(lines, whole_lines(new)):
        head, tail = common_ends(before, after)
        head -= any(_splits_line_end(side, head) for side in (before, after))
        tail -= any(_splits_line_end(side, len(side) - tail) for side in (before, after))
        start = mapper.position(starts[line] + head)
        end = mapper.position(starts[line] + len(before) - tail)
        edits.append(TextEdit(start, end, after[head : len(after) - tail]))
    return edits


def _changed_lines(old: list[str], new: list[str]) -> Iterator[tuple[int, str, str]]:
    for start, end, new_start, new_end in differences(old, new):
        yield start, "".join(old[start:end]), "".join(new[new_start:new_end])


def _splits_line_end(text: str, offset: int) -> bool:
    return offset > 0 and text.startswith("\r\n", offset - 1)


def _width(text: str, encoding: Encoding) -> int:
    codec, size = _UNITS[encoding]
    return len(text.encode(codec, "surrogatepass")) // size


def _advance(text: str, start: int, units: int, encoding: Encoding) -> int:
    """The offset `units` into the line at `start`. Inside a character means before it."""
    line = re.split("[\r\n]", text[start : start + max(units, 0)], maxsplit=1)[0]
    if line.isascii():
        return start + len(line)
    counts = range(1, len(line) + 1)
    return start + bisect_right(counts, units, key=lambda n: _width(line[:n], encoding))


def _skip_lines(text: str, offset: int, lines: int) -> int:
    while lines > 0 and offset < len(text):
        stop = offset + _CHUNK + _splits_line_end(text, offset + _CHUNK)
        chunk = text[offset:stop]
        ends = chunk.count("\n")
        if "\r" in chunk:
            ends += chunk.count("\r") - chunk.count("\r\n")
        if ends >= lines:
            return offset + next(islice(LINE_END.finditer(chunk), lines - 1, None)).end()
        offset, lines = stop, lines - ends
    return min(offset, len(text))
