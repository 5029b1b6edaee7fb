"""Making text fit for a message: lists, counts, single lines and valid Unicode."""

import re
from collections.abc import Sequence

_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)
"""Characters that Python counts as printable, but that show nothing."""


def listed(names: Sequence[str], most: int = 30) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def single_spaced(text: str) -> str:
    """`text` with one space for each run of spaces and line ends."""
    return " ".join(text.split())


def well_formed(text: str) -> str:
    """Join the halves of a pair that a stream split, and replace lone surrogates."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def one_line(text: str) -> str:
    """`text` with its control and invisible characters made visible."""
    return "".join(map(_visible, text))


def _visible(character: str) -> str:
    if character.isprintable() and not _BLANK.match(character):
        return character
    return _ESCAPES.get(character) or ascii(character)[1:-1]
