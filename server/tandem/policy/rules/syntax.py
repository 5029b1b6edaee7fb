"""Rules as users write them, such as `run(git log *)`, and the verdicts that they lead to."""

import re
from collections.abc import Callable, Iterable
from dataclasses import field
from typing import Literal, Self, cast, get_args

from tandem.frozen import Frozen
from tandem_tools.web.address import Endpoint

from . import command_patterns, path_patterns

Kind = Literal["read", "write", "run", "unsandboxed", "net", "connect", "tool", "use"]

SAVED = "saved by Always allow"
"""The source of the rules that the user did not write, but was offered."""

_FORMS = (
    "read(GLOB), write(GLOB), run(PATTERN), unsandboxed(PATTERN), net(HOST), "
    "connect(HOST:PORT), tool(NAME), use(GLOB) or use($NAME)"
)

Mode = Literal["auto", "ask", "read"]
Permission = Literal["allow", "ask", "deny"]

_STRICTNESS = {"allow": 0, "ask": 1, "deny": 2}


class RuleError(ValueError):
    """A rule is malformed. The message quotes it and says how."""


class Rule(Frozen):
    kind: Kind | Literal["line"]
    """`line` cannot be written. It comes from Claude Code's settings: see `whole_lines`."""
    pattern: str
    source: str = field(default="", compare=False)
    """Where it was written, for explanations."""

    @classmethod
    def parse(cls, text: str, source: str = "") -> Self:
        """Raises `RuleError` if the rule is malformed, or can match nothing."""
        return cls(*_checked(text, _check_form, _check_can_match), source)

    @classmethod
    def load(cls, text: str, source: str) -> Self:
        """For a stored rule, which must still open if it can match nothing."""
        return cls(*_checked(text, _check_form), source)

    @property
    def names_files(self) -> bool:
        return _names_files(self.kind, self.pattern)

    def __str__(self) -> str:
        return f"{self.kind}({self.pattern})"

    @property
    def cited(self) -> str:
        return f"{self} ({self.source})" if self.source else str(self)


class Rules(Frozen):
    allow: tuple[Rule, ...] = ()
    ask: tuple[Rule, ...] = ()
    deny: tuple[Rule, ...] = ()

    def __add__(self, more: "Rules") -> "Rules":
        return Rules(self.allow + more.allow, self.ask + more.ask, self.deny + more.deny)


def split_rule(text: str) -> tuple[Kind, str]:
    match = re.fullmatch(r"\s*(\w+)\(([^\0]*)\)\s*", text, re.DOTALL)
    if not match or match[1] not in get_args(Kind) or not match[2].strip():
        raise RuleError(f"{text!r} is not a valid rule: write {_FORMS}")
    return cast(Kind, match[1]), match[2] if match[2].endswith("\\ ") else match[2].strip()


def _checked(text: str, *checks: Callable[[Kind, str], None]) -> tuple[Kind, str]:
    kind, pattern = split_rule(text)
    try:
        for check in checks:
            check(kind, pattern)
    except ValueError as error:
        raise RuleError(f"{text!r} is not a valid rule: {error}") from error
    return kind, pattern


def _names_files(kind: str, pattern: str) -> bool:
    return kind in ("read", "write") or (kind == "use" and not pattern.startswith("$"))


def _check_form(kind: Kind, pattern: str) -> None:
    if _names_files(kind, pattern) and pattern.startswith("!"):
        raise ValueError("`!` negates nothing here; use a deny rule")
    if kind in ("run", "unsandboxed"):
        command_patterns.CommandPattern(pattern)
    if kind == "net" and re.search(r"[/\s@]|^[^:]*:[^:]*$", pattern):
        raise ValueError("give a host alone, with no scheme, port or path")
    if kind == "connect":
        Endpoint.parse(pattern)
    # A name in capitals is a variable that lacks its dollar sign.
    if kind == "use" and not re.fullmatch(r"\$[\w*]+|(?![A-Z\d_]+$)[^$].*", pattern):
        raise ValueError("give one variable, as in use($DATABASE_URL), or a file")


def _check_can_match(kind: Kind, pattern: str) -> None:
    if _names_files(kind, pattern):
        path_patterns.check_can_match(pattern)
    elif kind in ("run", "unsandboxed"):
        command_patterns.check_can_match(pattern)
    elif kind in ("use", "connect"):
        return
    elif sign := re.search(r"""[\s,;|(){}?^$\\'"]|^!""", pattern):
        raise ValueError(f"no name holds {sign[0]!r}; give one name, with `*` for any text")
    elif kind == "net" and (pattern.startswith(".") or ".." in pattern):
        raise ValueError("no host has an empty part; write `*.example.com` for subdomains")
    elif "[" in pattern and (kind == "tool" or ":" not in pattern):
        raise ValueError("`*` is the only wildcard here")


class Verdict(Frozen):
    """The policy's decision on an effect."""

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
