"""The question that the user is asked before a call runs."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from .verdict import Verdict

DENY, ALLOW_ONCE, ALWAYS_ALLOW = "Deny", "Allow once", "Always allow"

LONGEST_PROMPT = 4000
"""In characters. A longer one is refused, since cutting it could hide the part that matters."""

_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)
"""Characters that Python counts as printable, but that show nothing."""


@dataclass(frozen=True)
class Approval:
    message: str
    """One line that is safe to show."""
    detail: str
    """The full command or path, as it is."""
    choices: tuple[str, ...]


Approver = Callable[[Approval], Awaitable[str | None]]
"""Returns the choice that was picked, or None if the prompt was dismissed."""


def one_line(text: str) -> str:
    """`text` with its control and invisible characters made visible."""
    return "".join(map(_visible, text))


def _visible(character: str) -> str:
    if character.isprintable() and not _BLANK.match(character):
        return character
    return _ESCAPES.get(character) or ascii(character)[1:-1]


def approval_for(asks: Sequence[Verdict], *, can_save: bool) -> Approval | None:
    """None if what is asked is too long to show."""
    actions = list(dict.fromkeys(verdict.action for verdict in asks))
    reasons = dict.fromkeys(one.why for one in sorted(asks, key=lambda one: one.by_default))
    what = "; ".join(actions)
    why = "; ".join(reasons).replace(f"`{what.partition(': ')[2]}`", "it")
    message = one_line(f"Tandem wants to {what} — asked because {why}")
    # A long run of spaces could push the rest of a command out of sight.
    message = re.sub(r" {20,}", lambda run: f" [{len(run[0])} spaces] ", message)
    if len(message) > LONGEST_PROMPT:
        return None
    choices = (DENY, ALLOW_ONCE, ALWAYS_ALLOW) if can_save else (DENY, ALLOW_ONCE)
    return Approval(message, "\n".join(actions), choices)
