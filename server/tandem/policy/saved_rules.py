"""The rules that `Always allow` has saved for a project."""

import re
from collections.abc import Iterable
from pathlib import Path

from .json_store import StoredError, StoredList
from .rules.syntax import SAVED, Rule, RuleError


class SavedRules:
    def __init__(self, folder: Path) -> None:
        """`folder` is the project's private state folder, which the model cannot write to."""
        self._file = StoredList(folder / "allowed.json", "allow")

    def load(self) -> tuple[Rule, ...]:
        try:
            return tuple(_loaded(text) for text in self._file.read())
        except RuleError as error:
            raise StoredError(f"{self._file.path}: {error}") from error

    def add(self, rules: Iterable[Rule]) -> None:
        with self._file.editing() as texts:
            texts[:] = dict.fromkeys([*texts, *map(str, rules)])


def _loaded(text: str) -> Rule:
    rule = Rule.load(text, SAVED)
    if rule.kind not in ("read", "write"):
        return rule
    # A saved path names one file. Older versions left its braces unescaped.
    pattern = re.sub(r"(\\.)|\{", lambda found: found[1] or r"\{", rule.pattern)
    return Rule(rule.kind, pattern, SAVED)
