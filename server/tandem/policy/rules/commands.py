"""Judges a command line by each command and redirect in it, and offers a rule that allows it."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tandem.workspace.stage import Stage
from tandem_tools.contract import Runs

from ..shell.git_use import GitCall
from ..shell.part_types import ANYTHING, Command, Line, Redirect, program_name
from .command_patterns import CommandPattern, exact_pattern
from .paths import PathJudge
from .syntax import SAVED, Kind, Mode, Rule, Rules, Verdict, by_rule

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
        extras += (f"a connection to {target}" for target in effect.connect)
        extras += (f"${name}" for name in effect.use)
        extras += (os.path.relpath(path, self._root) for path in effect.use_files)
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
        from .read_only import ReadOnlyJudge, is_filter, names_keep_their_meaning

        read_only = self._stage is not None and ReadOnlyJudge(
            self._root, self._paths, self._stage
        ).is_read_only(text, line)
        filters = [command for command, _ in judged if is_filter(command, self._root)]
        if len(filters) == len(judged):
            filters = []  # there is no other command whose rule or approval they could go with
        filters_are_safe = bool(filters) and names_keep_their_meaning(text, line)
        for command, verdict in judged:
            if verdict.by_default and read_only:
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


_WITH_SUBCOMMANDS = """
    bundle cabal cargo composer dart docker dotnet flutter go gradle gradlew hatch helm just
    kubectl make mix mvn mvnw npm pdm pip pip3 pnpm poetry rake ruff stack swift terraform uv yarn
""".split()  # noqa: SIM905
_CHECKERS = """
    black ctest eslint flake8 gofmt isort jest mocha mypy phpunit prettier pylint pyright pytest
    rspec rubocop rustfmt shellcheck tsc unittest vitest
""".split()  # noqa: SIM905
# With these, the arguments can name any program, or destroy any amount of work.
_OPEN_ENDED = """
    apply clean compose config container create delete destroy dlx env exec explore init node push
    reset restore rm run shell system tool workspace workspaces x
""".split()  # noqa: SIM905
_RUN_PROGRAMS = re.compile(
    r"(uv|poetry|pdm|hatch) run|(bundle|npm|pnpm|yarn) exec|python[\d.]* -m|npx"
)
_RUN_SCRIPTS = re.compile(r"(npm|pnpm|yarn) run")
_NAME = re.compile(r"[a-zA-Z][\w:-]*", re.ASCII)
_PROGRAM = re.compile(r"[\w./-]+", re.ASCII)

_GITHUB_JOBS = re.compile(
    r"gh (pr|issue|run) (checks|comment|create|diff|edit|list|ready|status|view|watch)"
)
_GIT_JOBS = """
    add blame branch cherry-pick commit describe diff fetch grep log ls-files ls-remote merge mv
    pull rev-list rev-parse revert shortlog show stash status switch tag
""".split()  # noqa: SIM905
_NEW_BRANCH = {"checkout": "-q?b", "switch": "-q?c"}
_RISKY_ACTIONS = re.compile(
    r"(clean|filter-branch|filter-repo|prune|update-ref)\b"
    r"|bisect run|reflog (delete|expire)|stash (clear|drop)|submodule foreach"
)
_RISKY_OPTIONS = """
    --discard-changes --exec --extcmd --force-create --force-with-lease --hard --mirror
    --open-files-in-pager --output --receive-pack --skip --strategy --upload-pack
""".split()  # noqa: SIM905
_RISKY_OPTIONS_OF = {
    "branch": "-C -D -M -f",
    "checkout": "-B -f",
    "clone": "-c -u --config --template",
    "fetch": "-f -P --prune-tags",
    "grep": "-O",
    "mv": "-f",
    "pull": "-f -s",
    "merge": "-s",
    "push": "-d -f --delete --prune",
    "rebase": "-s -x",
    "rm": "-f",
    "switch": "-C -f",
    "tag": "-d -f --delete",
    "worktree": "-B -f",
}


def pattern_to_save(command: Command) -> str | None:
    """A prefix such as `cargo test *` for a program that does one job, else the exact command."""
    if is_risky(command):
        return None
    outermost = command
    while outermost.outer:
        outermost = outermost.outer
    exact = exact_pattern(command) and exact_pattern(outermost)
    if command.outer or command.assignments:
        return exact
    words = [word.text for word in command.words]
    # These two are given messages, often in a here-document, which no exact rule could hold.
    if command.program == "git":
        length = _git_prefix_length(command)
    elif command.program == "gh":
        length = 3 if _GITHUB_JOBS.fullmatch(" ".join(words[:3])) else 0
    else:
        length = len(_prefix(words)) if exact else 0
    prefix = Command(command.words[:length])
    if length and all(word.known for word in prefix.words):
        return f"{exact_pattern(prefix)} *"
    return exact


def is_risky(command: Command) -> bool:
    """Whether it is git, and may destroy work or run a program that its arguments name.

    No rule is saved for such a command, and the `*` of a saved rule does not cover it.
    """
    if command.program != "git":
        return False
    call = GitCall(command)
    risky = [*_RISKY_OPTIONS, *_RISKY_OPTIONS_OF.get(call.name, "").split()]
    # Git takes any unambiguous start of a long option.
    if any(name.startswith(option) for option in call.options for name in risky):
        return True
    if _RISKY_ACTIONS.match(call.action(1)) or any(word.computed for word in call.operands):
        return True
    match call.name:
        case "push" | "fetch" | "pull":
            return any(word.text.startswith(("+", ":")) for word in (*call.operands, *call.paths))
        case "checkout":
            return not call.changes_repository  # then it overwrites files
        case "restore":
            return call.options not in ({"--staged"}, {"-S"})
        case _:
            return False


def _git_prefix_length(command: Command) -> int:
    call = GitCall(command)
    start = len(command.words) - len(call.arguments)
    arguments = [word.text for word in call.arguments]
    if option := _NEW_BRANCH.get(call.name):
        for count, argument in enumerate(arguments, 1):
            if re.fullmatch(option, argument):
                return start + count
    if call.name == "push" and len(call.operands) > 1:
        return start + arguments.index(call.operands[0].text) + 1  # up to the remote
    return start if call.name in _GIT_JOBS else 0


def _prefix(words: Sequence[str]) -> Sequence[str]:
    if not words or not _PROGRAM.fullmatch(words[0]):
        return []
    names = [program_name(words[0]), *words[1:]]
    for count in (1, 2):
        if _RUN_PROGRAMS.fullmatch(" ".join(names[:count])):
            inner = _prefix(words[count:])
            return inner and [*words[:count], *inner]
    if names[0] in _CHECKERS:
        return words[:1]
    count = 3 if _RUN_SCRIPTS.fullmatch(" ".join(names[:2])) else 2
    if names[0] not in _WITH_SUBCOMMANDS or len(words) < count:
        return []
    is_one_job = _NAME.fullmatch(words[count - 1]) and (count == 3 or words[1] not in _OPEN_ENDED)
    return words[:count] if is_one_job else []
