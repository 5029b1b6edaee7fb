"""Refuses a regular expression that would take too much memory, before it is compiled.

The `regex` package copies the body of a repeat once for each required turn, and once more. So
`a{3000000}` takes hundreds of megabytes, and so do seventeen `(…)+` inside one another.
"""

import re
from math import prod

MOST_CHARACTERS = 10_000
MOST_UNROLLED = 50_000
"""Characters, with every repeat written out. That many compile to some tens of megabytes."""

_TOKEN = re.compile(
    r"""
      \\. | \[ \^?+ \]?+ (?: \[:\^?\w+:\] | \\. | [^\]] )*+ \]?
    | (?: (?P<plus>\+) | \{ (?P<least>[0-9]+) (?:,[0-9]*)? \} ) [?+]? | [*?] [?+]? | .
    """,
    re.DOTALL | re.VERBOSE,
)
# Verbose mode, comments, version 1 and odd classes change which brackets count.
_OTHER_SYNTAX = re.compile(r"\(\?(?:#|[\w-]*(?:x|V1))|\[:(?!\^?\w+:\])")
_FILLER = r"(?:\s|#.*\n)"
_REPEAT = rf"(?:\+|\{{((?:[0-9]|{_FILLER})*+))"
_ANY_REPEAT = re.compile(rf"(?={_REPEAT})")
_GROUP_REPEAT = re.compile(rf"\)(?={_FILLER}*+{_REPEAT})")
# With full case folding, a set compiles to a choice among some hundred strings.
_FULL_CASE_FOLDING = re.compile(r"\(\?[\w-]*(?:f|V1)")
_FOLDING_COST = 20
_RECURSION = re.compile(r"\(\?(?:R|[+-]?[0-9]|&|P[>&])")


def check_size(pattern: str) -> None:
    """Raises `ValueError`, with a sentence that says what to change."""
    if len(pattern) > MOST_CHARACTERS:
        raise ValueError(f"The pattern has more than {MOST_CHARACTERS:,} characters. Shorten it.")
    tokens = list(_TOKEN.finditer(pattern))
    plain = not _OTHER_SYNTAX.search(pattern)
    starts = (token.start() for token in tokens) if plain else range(len(pattern))
    if any(_RECURSION.match(pattern, start) for start in starts):
        raise ValueError("The pattern calls one of its own groups, which Grep does not support.")
    size = _unrolled(tokens) if plain else _upper_bound(pattern)
    if size * (_FOLDING_COST if _FULL_CASE_FOLDING.search(pattern) else 1) > MOST_UNROLLED:
        raise ValueError(
            f"The pattern is too large: its repeats multiply to more than {MOST_UNROLLED:,} "
            "characters. Use smaller counts, and fewer repeats inside one another."
        )


def _unrolled(tokens: list[re.Match[str]]) -> int:
    groups = [[0]]  # the sizes of the items in each open group
    for token in tokens:
        if token[0] == "(":
            groups.append([1])
        elif token[0] == ")" and len(groups) > 1:
            size = sum(groups.pop()) + 1
            groups[-1].append(size)
        elif token["plus"] or token["least"]:
            groups[-1][-1] *= _copies(token["least"] or "")
        else:
            groups[-1].append(len(token[0]))
    return sum(map(sum, groups))


def _upper_bound(pattern: str) -> int:
    """The size if every repeated group lay inside all the others."""
    largest = max(map(_copies, _ANY_REPEAT.findall(pattern)), default=1)
    return len(pattern) * largest * prod(map(_copies, _GROUP_REPEAT.findall(pattern)))


def _copies(least: str) -> int:
    """`least` is the first count in braces, or empty for `+`."""
    digits = re.sub(_FILLER, "", least) or "1"
    return int(digits.lstrip("0")[:9] or "0") + 1
