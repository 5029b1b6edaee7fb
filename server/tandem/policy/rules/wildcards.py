"""Matching where a wildcard is any text. A pattern is given as the pieces between wildcards."""

from collections.abc import Sequence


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


def wildcards_overlap(one: Sequence[str], other: Sequence[str]) -> bool:
    """Whether some text matches both wildcards."""
    if len(one) == 1 or len(other) == 1:
        return wildcard_matches(other, one[0]) if len(one) == 1 else wildcard_matches(one, other[0])
    heads_agree = one[0].startswith(other[0]) or other[0].startswith(one[0])
    return heads_agree and (one[-1].endswith(other[-1]) or other[-1].endswith(one[-1]))
