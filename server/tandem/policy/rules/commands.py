"""Judges a command line by each command and redirect in it."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tandem.workspace.stage import Stage
from tandem_tools.contract import Runs

from ..shell.part_types import ANYTHING, Command, Line, Redirect
from ..verdict import Mode, Verdict, by_rule
from .command_patterns import CommandPattern
from .command_prefixes import is_risky, pattern_to_save
from .paths import PathJudge
from .syntax import SAVED, Kind, Rule, Rules

ONLY_READS = "only reads"

_Patterns = list[tuple[Rule, CommandPattern]]
_OUTPUTS = (Path("/dev/stdout"), Path("/dev/stderr"))


class CommandJudge:
    """Judges either sandboxed commands or unsandboxed ones."""

    def __init__(
        self,
        root: Path,
        mode: Mode,
        rules: Rules,
        paths: PathJudge,
        *,
        confined: bool,
        opens: Kind,
        stage: Stage | None = None,
    ) -> None:
        """`opens` is the kind of allow rule that is meant for these commands.

        With `stage`, a command that only reads what is not staged needs no rule.
        """
        self._stage = stage
        self._root = root
        self._mode = mode
        self._paths = paths
        self._confined = confined
        self._opens: Kind = opens
        kinds = ("run",) if confined else ("run", "unsandboxed")
        self._deny, self._ask = _patterns(rules.deny, kinds), _patterns(rules.ask, kinds)
        self._allow = _patterns(rules.allow, (opens,) if confined else (opens, "unsandboxed"))
        self._guards_files = any(r.kind in ("read", "write") for r in (*rules.deny, *rules.ask))

    def judge(self, effect: Runs) -> list[Verdict]:
        where = " outside the sandbox" if self._opens == "unsandboxed" else ""
        extras = ["the network"] if effect.network else []
        extras += (f"${name}" for name in effect.use)
        having = f" with {' and '.join(extras)}" if extras else ""
        action = f"run{where}{having}: {effect.command}"
        return [replace(verdict, action=action) for verdict in self._verdicts(effect.command)]

    def _verdicts(self, text: str) -> Iterator[Verdict]:
        if self._mode == "read" and not self._confined:
            yield Verdict("deny", "mode read", "in read mode commands run only in a sandbox")
            return
        from ..shell.reader import read_line

        line = read_line(text, self._root)
        yield from map(self._doubt, dict.fromkeys(line.doubts))
        yield from self._commands(text, line)
        if not line.doubts and all(command.incidental for command in line.commands):
            # Even a line that starts no program needs permission: `> file` empties a file.
            yield self._unguarded(Command((replace(ANYTHING, source=text),)))
        for redirect in line.redirects:
            yield from self._redirect(redirect, line)

    def _commands(self, text: str, line: Line) -> Iterator[Verdict]:
        judged = [(one, verdict) for one in line.commands if (verdict := self._command(one))]
        if not any(verdict.by_default for _, verdict in judged):
            yield from (verdict for _, verdict in judged)
            return
        from .read_only_commands import ReadOnlyJudge, is_filter, names_keep_their_meaning

        only_looks = self._stage is not None and ReadOnlyJudge(
            self._root, self._paths, self._stage
        ).only_looks(text, line)
        filters = [command for command, _ in judged if is_filter(command, self._root)]
        if len(filters) == len(judged):
            filters = []  # there is no other command whose rule or approval they could go with
        filters_are_safe = bool(filters) and names_keep_their_meaning(text, line)
        for command, verdict in judged:
            if verdict.by_default and only_looks:
                yield Verdict("allow", ONLY_READS, "it can only read, and only what may be read")
            elif not (verdict.by_default and command in filters):
                yield verdict
            elif filters_are_safe:
                yield Verdict("allow", f"mode {self._mode}", f"{_cited(command)} reads no file")
            else:
                yield replace(verdict, remedy=None)

    def _command(self, command: Command) -> Verdict | None:
        subject = _cited(command)
        for rule, pattern in self._deny:
            if pattern.catches(command):
                return by_rule("deny", rule, subject, "")
        for rule, pattern in self._ask:
            if pattern.catches(command):
                return by_rule("ask", rule, subject, "")
        for rule, pattern in (*self._deny, *self._ask):
            if pattern.may_catch(command):
                return Verdict("ask", str(rule), f"{subject} may turn out to match {rule.cited}")
            if pattern.catches_arguments(command):
                why = f"{subject} may run its arguments, which match {rule.cited}"
                return Verdict("ask", str(rule), why)
        return None if command.incidental else self._unguarded(command)

    def _unguarded(self, command: Command) -> Verdict:
        for rule, pattern in self._allow:
            is_saved_prefix = rule.source == SAVED and rule.pattern.endswith(" *")
            if pattern.covers(command) and not (is_saved_prefix and is_risky(command)):
                return by_rule("allow", rule, _cited(command), "")
        verdict = self._default(f"no rule allows {_cited(command)}")
        if verdict.decision == "allow":
            return verdict
        pattern = pattern_to_save(command)
        remedy = Rule(self._opens, pattern) if pattern else None
        return replace(verdict, remedy=remedy, broad_remedy=Rule(self._opens, "*"))

    def _default(self, lack: str) -> Verdict:
        rule = f"mode {self._mode}"
        if self._confined and self._mode != "ask":
            return Verdict("allow", rule, "a command in the sandbox needs no approval")
        return Verdict("ask", rule, lack, by_default=True)

    def _doubt(self, doubt: str) -> Verdict:
        for rule, _ in (*self._deny, *self._ask):
            why = f"the line could hide a match for {rule.cited}, as {doubt}"
            return Verdict("ask", str(rule), why)
        verdict = self._default(f"no rule can allow the line, as {doubt}")
        return replace(verdict, by_default=self._confined or not self._guards_files)

    def _redirect(self, redirect: Redirect, line: Line) -> Iterator[Verdict]:
        if redirect.paths is None:
            if not self._confined:
                why = f"there is no telling which file `{redirect.source}` is"
                yield Verdict("ask", "unknown file", why)
            return
        # A file that was opened for reading could be reopened, by these names, for writing.
        outputs = _OUTPUTS if all(other.writes for other in line.redirects) else ()
        for path in sorted(redirect.paths - {Path("/dev/null"), *outputs}):
            verdict = self._paths.judge(
                "write" if redirect.writes else "read",
                Path(os.path.realpath(path)),
                Path(os.path.normpath(path)),
            )
            # The sandbox enforces file rules itself. This only reports a denial earlier.
            if not self._confined or (verdict.decision == "deny" and verdict.rule != "mode read"):
                yield verdict


def _patterns(rules: Sequence[Rule], kinds: Sequence[str]) -> _Patterns:
    return [(rule, CommandPattern(rule.pattern)) for rule in rules if rule.kind in kinds]


def _cited(command: Command) -> str:
    """Enough to tell which part is meant. Prompts show the whole line beside it."""
    words = (*command.assignments, *command.words)
    source = " ".join("…" if "\n" in word.source else word.source for word in words)
    return f"`{source}`" if len(source) <= 60 else f"`{source[:60]}…`"
