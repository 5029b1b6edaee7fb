"""Finds command substitutions in the places where the parser overlooks some."""

import re
from collections.abc import Iterator
from itertools import islice

from .part_types import UNKNOWN
from .syntax import parse

MOST_BRACKETS = 20

_OPENING = re.compile(r"\\.|`(?P<ticked>(?:\\.|[^\\`])*)`|(?P<open>`|\$\((?!\())", re.DOTALL)
_DOUBLE = re.compile(r"\$\(\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)\)")


def scripts_in(text: str) -> Iterator[str]:
    """What `$(…)` and backticks in `text` would run. Quotes protect nothing here."""
    if any(not _DOUBLE.match(text, at.start()) for at in re.finditer(r"(?<!\\)\$\(\(", text)):
        yield UNKNOWN  # `$((a) | b)` is no arithmetic
    position = 0
    while match := _OPENING.search(text, position):
        position = match.end()
        if match["ticked"] is not None:
            if '\\"' in match["ticked"]:
                yield UNKNOWN  # its meaning depends on the quotes around the backticks
            yield re.sub(r"\\([$`\\])", r"\1", match["ticked"])
        elif match["open"]:
            end = None if match["open"] == "`" else _closing_bracket(text, position)
            if end is None:
                yield UNKNOWN
                return
            yield text[position:end]
            position = end + 1


def _closing_bracket(text: str, start: int) -> int | None:
    for bracket in islice(re.compile(r"\)").finditer(text, start), MOST_BRACKETS):
        if not parse(f"$({text[start : bracket.end()]}".encode()).has_error:
            return bracket.start()
    return None
