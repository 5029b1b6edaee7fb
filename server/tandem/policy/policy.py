"""Judges effects by the rules and the mode. It asks nobody and runs nothing."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from pathlib import Path

from tandem.key_redaction import credential_names
from tandem.workspace.folders import Folders
from tandem.workspace.stage import Stage
from tandem_tools.contract import (
    Connects,
    Delegates,
    Effect,
    Nests,
    Reads,
    Remembers,
    Runs,
    Uses,
    Writes,
)
from tandem_tools.external import without_digest
from tandem_tools.web.address import Endpoint

from .rules.any_order_match import wildcard_matches
from .rules.command_patterns import occurs_in
from .rules.commands import ONLY_READS, CommandJudge
from .rules.paths import PathJudge
from .rules.sensitive_files import is_settings_file
from .rules.syntax import (
    SAVED,
    Kind,
    Mode,
    Permission,
    Rule,
    Rules,
    Verdict,
    by_rule,
    split_rule,
    strictest,
)
from .shell.git_use import git_use

MEMORY_TOOL = "Memory"
_NETWORK_KINDS = ("net", "connect")


class Policy:
    def __init__(
        self,
        root: Path,
        mode: Mode,
        rules: Rules,
        *,
        sandboxed: bool,
        protected: Collection[Path] = (),
        readable: Collection[Path] = (),
        stage: Stage | None = None,
        private: Callable[[Path], bool] = lambda path: False,
        added: Collection[Path] = (),
        temporary: Path | None = None,
    ) -> None:
        """`protected`: the project files that hooks name, and Tandem's config and state folders.

        `readable`: folders outside the project that are read as freely as the project is.
        `stage`: the run's. Without it, every command outside a sandbox needs a yes or a rule.
        `private`: whether a file is one of Tandem's own that no rule or approval opens.
        `added`: more folders, which count as the project does.
        `temporary`: the sandbox's temporary folder, which is open in every mode.
        """
        self._stage = Stage() if stage is None else stage
        self._frees_reading = stage is not None and mode == "auto" and not sandboxed
        self.readable = tuple(readable)
        self.root = Path(os.path.realpath(root))
        self.folders = Folders(self.root, added)
        self._mode: Mode = mode
        self._sandboxed = sandboxed
        self._protected, self._private, self._temporary = tuple(protected), private, temporary
        self._adopt(rules)

    def _adopt(self, rules: Rules) -> None:
        root, mode = self.root, self._mode
        self._rules = rules
        self._paths = paths = PathJudge(
            self.folders,
            mode,
            rules,
            self._protected,
            self.readable,
            self._private,
            self._temporary,
        )
        opens = "unsandboxed" if self._sandboxed else "run"
        self._inside = CommandJudge(root, mode, rules, paths, confined=True, opens="run")
        stage = self._stage if self._frees_reading else None
        self._outside = CommandJudge(
            root, mode, rules, paths, confined=False, opens=opens, stage=stage
        )

    def allow(self, rules: Sequence[Rule]) -> None:
        """Add allow rules, with effect from now on."""
        self._adopt(replace(self._rules, allow=(*self._rules.allow, *rules)))

    def drop_revoked(self, saved: Callable[[], Collection[Rule]]) -> None:
        """Drop the rules of `Always allow` that are no longer saved."""
        allow = self._rules.allow
        if any(rule.source == SAVED for rule in allow):
            left = saved()
            kept = tuple(rule for rule in allow if rule.source != SAVED or rule in left)
            if len(kept) < len(allow):
                self._adopt(replace(self._rules, allow=kept))

    def allowing(self, rules: Sequence[Rule]) -> "Policy":
        """A copy with more allow rules, to try them out."""
        more = copy(self)
        more.allow(rules)
        return more

    def judge(self, effects: Sequence[Effect], tool: str = "") -> Verdict:
        return strictest(self.verdicts(effects, tool))

    def verdicts(
        self, effects: Sequence[Effect], tool: str = "", spelled: Mapping[Path, Path] | None = None
    ) -> list[Verdict]:
        """A verdict for each thing the call does. `spelled` has the links it used as paths."""
        verdicts = [one for effect in effects for one in self._effect(effect, spelled or {})]
        if tool and (guarded := self._guarded("tool", tool, f"use {tool}")):
            verdicts.append(guarded)
        return list(dict.fromkeys(verdicts))

    def explain(self, rule_text: str) -> Verdict:
        """The verdict for one action, written like a rule: `run(git push)`."""
        kind, subject = split_rule(rule_text)
        match kind:
            case "read" | "write":
                name = subject[1:] if subject.startswith("//") else os.path.expanduser(subject)
                path = Path(os.path.realpath(self.root / name))
                return self._paths.judge(kind, path, Path(os.path.normpath(self.root / name)))
            case "run" | "unsandboxed":
                return self.judge([self.placed(Runs(subject, unsandboxed=kind == "unsandboxed"))])
            case "net":
                return self.judge([Connects(Rule.parse(rule_text).pattern)])
            case "connect":
                return self._connection(Endpoint.parse(Rule.parse(rule_text).pattern))
            case "use" if not subject.startswith("$"):
                return self.judge_use(Path(os.path.realpath(self.root / subject)))
            case "tool":
                return self._explain_tool(subject)
            case "use":
                return self._variable(Rule.parse(rule_text).pattern[1:], is_credential=True)

    def _explain_tool(self, name: str) -> Verdict:
        if name == MEMORY_TOOL:
            return self.judge([Remembers("")])
        verdict = self.judge([Uses(name)])
        if name.startswith("mcp__") or self.guards_tool(name):
            return verdict
        caveat = "that is, if it is the editor's. A built-in tool is judged by what each call does"
        return replace(verdict, why=f"{verdict.why}; {caveat}")

    def placed(self, command: Runs, *, has_stash: bool = False) -> Runs:
        """The command, set to ask for what git needs, so that it does not first fail without.

        `has_stash`: the latest stash is one that a command made in the sandbox.
        """
        if not self._sandboxed or command.unsandboxed:
            return command
        git = git_use(command.command, self.root, has_stash=has_stash)
        is_online = command.network or bool(command.connect)
        if git.changes_repository or (git.reaches_remote and not is_online):
            return replace(command, unsandboxed=True)
        if is_online or not git.downloads:
            return command
        hosts = [] if self._any_host().decision == "allow" else _hosts_in(command.command)
        return replace(command, connect=tuple(hosts), network=not hosts)

    def is_read_only(self, line: str) -> bool:
        """Whether a command line runs unasked only because all of it can only read. It blocks."""
        if not self._frees_reading:
            return False
        return any(verdict.rule == ONLY_READS for verdict in self._outside.judge(Runs(line)))

    def may_read(self, path: Path) -> bool:
        """Whether the model may see this file with no question asked."""
        return self._paths.judge("read", path).decision == "allow"

    @property
    def denials(self) -> Sequence[Rule]:
        return self._rules.deny

    def broken_by(self, command: Runs, known: Collection[str]) -> Rule | None:
        """A deny rule that a running command does not keep to, of those that are not `known`."""
        for rule in self.denials:
            if str(rule) in known or rule.kind in ("read", "write"):  # the sandbox sees to these
                continue
            alone = copy(self)
            alone._adopt(Rules(deny=(rule,)))
            is_matched = any(each.rule == str(rule) for each in alone.verdicts([command]))
            if is_matched or (command.network and rule.kind in _NETWORK_KINDS):
                return rule
        return None

    @property
    def read_denials(self) -> list[str]:
        return [str(rule) for rule in self._rules.deny if rule.kind == "read"]

    def denies_reading(self, path: Path) -> bool:
        return self._paths.judge("read", path).decision == "deny"

    def may_read_settings(self, path: Path) -> bool:
        """Whether commands may see a secret such as `.npmrc`, less its credentials."""
        return is_settings_file(path) and self._paths.judge("read", path).rule == "secret"

    def may_search(self, path: Path) -> bool:
        """Like `may_read`, for a file in a folder whose search has been authorized.

        That permission covers a folder outside the project, but not the secrets in it.
        """
        verdict = self._paths.judge("read", path)
        return verdict.decision == "allow" or verdict.by_default

    def is_secret(self, path: Path) -> bool:
        """Whether a file is of a kind that holds secrets, whatever the rules say."""
        return self._paths.is_secret(path)

    def guards_tool(self, name: str) -> bool:
        """Whether a deny or ask rule matches `tool(name)`."""
        return self._guarded("tool", name, "") is not None

    def withheld_variables(self) -> set[str]:
        """The variables that a sandboxed command does not get, unless it asks for them."""
        credentials = credential_names(os.environ)
        verdicts = {n: self._variable(n, is_credential=n in credentials) for n in os.environ}
        return {name for name, verdict in verdicts.items() if verdict.decision != "allow"}

    def granted_variables(self) -> set[str]:
        """The variables that an allow rule names."""
        rules = [rule for rule in self._rules.allow if rule.kind == "use"]
        names = os.environ if rules else ()
        return {name for name in names if _first_match(rules, "use", f"${name}")}

    def judge_use(self, path: Path) -> Verdict:
        return self._paths.judge_use(path)

    def granted_files(self) -> list[Path]:
        """What the `use` rules name. Some may be patterns."""
        rules = (rule for rule in self._rules.allow if rule.kind == "use" and rule.names_files)
        return [self.root / rule.pattern.lstrip("/") for rule in rules]

    def usable(self, masked: Collection[Path]) -> set[Path]:
        """Those that every sandboxed command gets as they are."""
        paths = masked if self.granted_files() else ()
        return {path for path in paths if self.judge_use(path).decision == "allow"}

    def denies_using(self, path: Path) -> bool:
        return self.judge_use(path).decision == "deny"

    def allowed_endpoints(self) -> list[Endpoint]:
        rules = (rule for rule in self._rules.allow if rule.kind == "connect")
        return [Endpoint.parse(rule.pattern) for rule in rules]

    def withheld_outside(self) -> list[Path]:
        """The places outside the project that rules forbid the model to read."""
        return self._paths.withheld_outside()

    def may_write(self, path: Path) -> bool:
        """Whether a sandboxed command's write may join the stage."""
        verdict = self._paths.judge("write", path)
        # In ask mode the command itself was approved, and that covers its ordinary writes.
        ordinary = verdict.by_default and bool(self.folders.top_of(path))
        return verdict.decision == "allow" or ordinary

    def _effect(self, effect: Effect, spelled: Mapping[Path, Path]) -> Iterator[Verdict]:
        match effect:
            case Reads(path):
                yield self._paths.judge("read", path, spelled.get(path))
            case Writes(path):
                yield self._paths.judge("write", path, spelled.get(path))
            case Runs():
                confined = self._sandboxed and not effect.unsandboxed
                verdicts = (self._inside if confined else self._outside).judge(effect)
                yield from verdicts
                yield from self._whole_line(effect.command, verdicts[0].action)
                if effect.network:
                    yield replace(self._any_host(), action=verdicts[0].action)
                for verdict in self._grants(effect) if confined else self._git_adds(effect):
                    yield replace(verdict, action=verdicts[0].action)
            case Connects(host, int(port), purpose):
                verdict = self._connection(Endpoint(host, port))
                yield replace(verdict, action=f"{verdict.action} {purpose}".rstrip())
            case Connects(host):
                yield self._named("net", _host(host), f"connect to {host}", "it uses the network")
            case Uses(name):
                yield self._named("tool", name, f"use {name}", "another program runs this tool")
            case Remembers(text):
                why = "it changes the notes that later chats start from"
                usual = "allow" if self._mode == "auto" else "ask"
                yield self._named("tool", MEMORY_TOOL, f"change its memory: {text}", why, usual)
            case Nests() | Delegates():
                pass
            case _:  # a third party's tool can return anything
                yield Verdict("deny", "unknown effect", f"{effect!r} is not an effect")

    def _git_adds(self, command: Runs) -> list[Verdict]:
        from .rules.git_add import private_files_added  # the shell's parser is slow to load

        return private_files_added(command.command, self.root, self.may_search, self._stage)

    def _grants(self, command: Runs) -> Iterator[Verdict]:
        for name in command.use:
            is_credential = bool(credential_names({name: os.environ.get(name, "")}))
            yield self._variable(name, is_credential=is_credential)
        yield from map(self.judge_use, command.use_files)
        for target in () if command.network else command.connect:
            verdict = self._connection(Endpoint.parse(target))
            # The call could have had the whole network for the asking.
            is_allowed = verdict.by_default and self._any_host().decision == "allow"
            yield self._any_host() if is_allowed else verdict

    def _connection(self, target: Endpoint) -> Verdict:
        """A `net` rule that guards a host holds for commands too."""
        name, action = target.short, f"connect to {target.short}"

        def guarded(decision: Permission, rules: Sequence[Rule]) -> Verdict | None:
            own = (r for r in rules if r.kind == "connect")
            rule = next((r for r in own if Endpoint.parse(r.pattern).catches(target)), None)
            rule = rule or _first_match(rules, "net", target.host, loosely=True)
            return rule and by_rule(decision, rule, name, action)

        if verdict := guarded("deny", self._rules.deny):
            return verdict
        if self._mode == "read":
            return Verdict("deny", "mode read", "read mode forbids the network", action)
        if verdict := guarded("ask", self._rules.ask):
            return verdict
        for rule in self._rules.allow:
            if rule.kind == "connect" and Endpoint.parse(rule.pattern).covers(target):
                return by_rule("allow", rule, name, action)
        why = f"{name} is outside the sandbox"
        return Verdict("ask", f"mode {self._mode}", why, action, True, Rule("connect", name))

    def _whole_line(self, line: str, action: str) -> Iterator[Verdict]:
        guards: dict[Permission, Sequence[Rule]] = {
            "deny": self._rules.deny,
            "ask": self._rules.ask,
        }
        for decision, rules in guards.items():
            for rule in rules:
                if rule.kind == "line" and occurs_in(rule.pattern, line):
                    yield by_rule(decision, rule, "the line", action)

    def _named(
        self, kind: Kind, name: str, action: str, why: str, usual: Permission = "ask"
    ) -> Verdict:
        guarded = self._guarded(kind, name, action)
        if self._mode == "read" and not (guarded and guarded.decision == "deny"):
            return Verdict("deny", "mode read", f"{why}, which read mode forbids", action)
        if guarded:
            return guarded
        if rule := _first_match(self._rules.allow, kind, name):
            return by_rule("allow", rule, name, action)
        remedy = None if "*" in name else Rule(kind, name)
        return Verdict(usual, f"mode {self._mode}", why, action, True, remedy)

    def _variable(self, name: str, *, is_credential: bool) -> Verdict:
        """Like a secret file, a credential is judged alike in every mode, and no hook opens it."""
        subject, action = f"${name}", f"use ${name}"
        if guarded := self._guarded("use", subject, action):
            return guarded
        if rule := _first_match(self._rules.allow, "use", subject):
            return by_rule("allow", rule, subject, action)
        if not is_credential:
            return Verdict("allow", "default", f"{subject} holds no credential", action)
        why = f"{subject} holds a credential"
        return Verdict("ask", "secret", why, action, remedy=Rule("use", subject))

    def _guarded(self, kind: Kind, name: str, action: str) -> Verdict | None:
        if rule := _first_match(self._rules.deny, kind, name, loosely=True):
            return by_rule("deny", rule, name, action)
        if rule := _first_match(self._rules.ask, kind, name, loosely=True):
            return by_rule("ask", rule, name, action)
        return None

    def _any_host(self) -> Verdict:
        """A command with the network can reach every host, so only `net(*)` allows it."""
        verdict = self._named("net", "*", "", "it uses the network")
        if verdict.decision == "deny":
            return verdict
        for rule in (*self._rules.deny, *self._rules.ask):
            if rule.kind in _NETWORK_KINDS:
                return Verdict("ask", str(rule), f"it could reach a host that {rule.cited} guards")
        return replace(verdict, broad_remedy=Rule("net", "*"))


def _first_match(
    rules: Sequence[Rule], kind: Kind, name: str, *, loosely: bool = False
) -> Rule | None:
    """`loosely`: case does not count, and `mcp__server` stands for all of that server's tools.

    Nor does the digest count that a tool's name gains when its dots become underscores.
    """
    names = {name, without_digest(name)} if loosely and kind == "tool" else {name}
    for rule in rules:
        if rule.kind == kind:
            patterns = [_host(rule.pattern) if kind == "net" else rule.pattern]
            if loosely and rule.pattern.startswith("mcp__"):
                patterns.append(f"{rule.pattern}__*")
            spell = str.lower if loosely else str
            if any(
                wildcard_matches(spell(p).split("*"), spell(n)) for p in patterns for n in names
            ):
                return rule
    return None


def _hosts_in(line: str) -> list[str]:
    """Those of its URLs, unless one of them cannot go through the proxy."""
    urls = re.findall(r"""(\w+)://(?:[^/\s]*@)?([^/\s"']*)""", line)
    with suppress(ValueError):
        ports = [{"http": 80, "https": 443}.get(scheme) for scheme, _ in urls]
        if all(ports) and not re.search(r"(?<![\w/:])[\w.-]+@[\w.-]+:", line):
            found = (Endpoint.parse(url[1], port) for url, port in zip(urls, ports, strict=True))
            return list(dict.fromkeys(each.short for each in found))
    return []


def _host(name: str) -> str:
    name = name.strip("[]").lower()
    if not name.isascii():
        with suppress(UnicodeError):
            name = name.encode("idna").decode()
    return name.rstrip(".")
