"""Rules as users write them: `run(git log *)`, `read(secrets/**)`."""

import re
from dataclasses import dataclass, field
from typing import Literal, Self, cast, get_args

from .globs import to_regex
from .patterns import CommandPattern

Kind = Literal["read", "write", "run", "unsandboxed", "net", "tool"]

_FORMS = "read(GLOB), write(GLOB), run(PATTERN), unsandboxed(PATTERN), net(HOST) or tool(NAME)"


class RuleError(ValueError):
    """A rule is malformed. The message quotes it and says how."""


@dataclass(frozen=True)
class Rule:
    kind: Kind
    pattern: str
    source: str = field(default="", compare=False)
    """Where it was written, for explanations."""

    @classmethod
    def parse(cls, text: str, source: str = "") -> Self:
        kind, pattern = split_rule(text)
        try:
            _validate(kind, pattern)
        except (ValueError, re.error) as error:
            raise RuleError(f"{text!r} is not a valid rule: {error}") from error
        return cls(kind, pattern, source)

    def __str__(self) -> str:
        return f"{self.kind}({self.pattern})"

    @property
    def cited(self) -> str:
        return f"{self} ({self.source})" if self.source else str(self)


@dataclass(frozen=True)
class Rules:
    allow: tuple[Rule, ...] = ()
    ask: tuple[Rule, ...] = ()
    deny: tuple[Rule, ...] = ()


def split_rule(text: str) -> tuple[Kind, str]:
    match = re.fullmatch(r"\s*(\w+)\(([^\0]*)\)\s*", text, re.DOTALL)
    if not match or match[1] not in get_args(Kind) or not match[2].strip():
        raise RuleError(f"{text!r} is not a valid rule: write {_FORMS}")
    return cast(Kind, match[1]), match[2] if match[2].endswith("\\ ") else match[2].strip()


def _validate(kind: Kind, pattern: str) -> None:
    if kind in ("read", "write"):
        re.compile(to_regex(re.sub("^/+", "/", pattern)))
    elif kind in ("run", "unsandboxed"):
        CommandPattern(pattern)
    elif kind == "net" and re.search(r"[/\s@]|^[^:]*:[^:]*$", pattern):
        raise ValueError("give a host alone, with no scheme, port or path")
