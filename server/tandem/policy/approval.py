"""The question that the user is asked before a call runs."""

import re
from collections.abc import Awaitable, Callable, Sequence

from tandem.core.events import CallKind
from tandem.frozen import Frozen
from tandem.wording import one_line

from .rules.syntax import Rule
from .verdict import Verdict

DENY, ALLOW_ONCE, ALWAYS_ALLOW = "Deny", "Allow once", "Always allow"

LONGEST_PROMPT = 4000
"""In characters. A longer one is refused, since cutting it could hide the part that matters."""


class Approval(Frozen):
    message: str
    """One line that is safe to show."""
    detail: str
    """The full command or path, as it is."""
    choices: tuple[str, ...]
    call: str | None = None
    """The id of the tool call that it is about, if any."""
    kind: CallKind = "other"
    paths: tuple[str, ...] = ()
    diff: str = ""
    reason: str = ""
    """Why the user is asked: the end of `message`, as a sentence of its own."""


class Preview(Frozen):
    """What a call would do to the user's files, as far as that is known before it runs."""

    action: str = ""
    """Such as `delete a.py`, where rules know only of a write."""
    diff: str = ""
    note: str = ""


class Denial(Frozen):
    """The answer `Deny`, with what the model should do instead."""

    instead: str


Approver = Callable[[Approval], Awaitable[str | Denial | None]]
"""Returns the choice that was picked, or None if the prompt was dismissed."""


def approval_for(
    asks: Sequence[Verdict], saves: Sequence[Rule], preview: Preview
) -> Approval | None:
    """None if the request is too long to show. `saves` are the rules of `Always allow`."""
    actions = list(dict.fromkeys(preview.action or verdict.action for verdict in asks))
    reasons = dict.fromkeys(one.why for one in sorted(asks, key=lambda one: one.by_default))
    what = "; ".join(actions)
    why = "; ".join(reasons).replace(f"`{what.partition(': ')[2]}`", "it")
    # The other rules allow just what the message shows already.
    wider = ", ".join(str(rule) for rule in saves if rule.pattern.endswith(" *"))
    offer = f". {ALWAYS_ALLOW} saves {wider}" if wider else ""
    note = f". {preview.note}" if preview.note else ""
    message = one_line(f"Tandem wants to {what} — asked because {why}{note}{offer}")
    # A long run of spaces could push the rest of a command out of sight.
    message = re.sub(r" {20,}", lambda run: f" [{len(run[0])} spaces] ", message)
    if len(message) > LONGEST_PROMPT:
        return None
    choices = (DENY, ALLOW_ONCE, ALWAYS_ALLOW) if saves else (DENY, ALLOW_ONCE)
    reason = one_line(f"Asked because {why}{note}{offer}.")
    return Approval(message, "\n".join(actions), choices, diff=preview.diff, reason=reason)
