"""The policy's decision on an effect."""

from collections.abc import Iterable
from typing import Literal

from tandem.frozen import Frozen

from .rules.syntax import Rule

Mode = Literal["auto", "ask", "read"]
Permission = Literal["allow", "ask", "deny"]

_STRICTNESS = {"allow": 0, "ask": 1, "deny": 2}


class Verdict(Frozen):
    decision: Permission
    rule: str
    """The rule or default that decided."""
    why: str
    action: str = ""
    """What was judged, in full, worded to follow "wants to": `write src/a.py`."""
    by_default: bool = False
    """The mode requires approval and no rule does, so a hook may answer instead of the user."""
    remedy: Rule | None = None
    """The allow rule that `Always allow` would save."""
    broad_remedy: Rule | None = None
    """A broader allow rule, for when there is no narrow one. It is suggested but never saved."""


def by_rule(decision: Permission, rule: Rule, subject: str, action: str) -> Verdict:
    return Verdict(
        decision, str(rule), f"{subject} matches the {decision} rule {rule.cited}", action
    )


def strictest(verdicts: Iterable[Verdict]) -> Verdict:
    nothing = Verdict("allow", "default", "it needs no approval")
    return max(verdicts, key=_strictness, default=nothing)


def _strictness(verdict: Verdict) -> tuple[int, bool]:
    return _STRICTNESS[verdict.decision], not verdict.by_default
