"""Claude Code's deny and ask rules for more than one command, such as `curl * | sh`.

Tandem's own rules judge each command alone. These are compared with the text of the line instead,
so they stop what they spell out and nothing that is worded differently.
"""

import re

from .wildcards import wildcard_matches

_OPERATOR = re.compile(r"[|&;<>()\n]")


def has_operator(pattern: str) -> bool:
    return bool(_OPERATOR.search(pattern))


def occurs_in(pattern: str, line: str) -> bool:
    """As whole words, however the operators are spaced."""
    spaced = _spaced(re.sub(r":\*$", " *", pattern)).replace(" * ", "*")
    return wildcard_matches(["", *spaced.split("*"), ""], _spaced(line))


def _spaced(text: str) -> str:
    """Each word and operator with a space of its own on both sides."""
    return "".join(f" {word} " for word in _OPERATOR.sub(r" \g<0> ", text).split())
