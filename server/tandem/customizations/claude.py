"""One settings file of Claude Code: its rules and hooks in Tandem's terms, and what is left out."""

import re
import shlex
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from tandem.errors import ConfigError
from tandem.frozen import Frozen
from tandem.policy.hooks.hook import EVENTS, Hook
from tandem.policy.rules.command_patterns import has_operator
from tandem.policy.rules.syntax import Rule, RuleError, Rules
from tandem.wording import counted, listed
from tandem.workspace.search.globs import escape
from tandem_tools.external import NAME_LENGTH, SHORTENED_LENGTH

from .agents import claude_names, has_counterpart, tandem_name
from .files import Finding, json_object

_RULE = re.compile(r"\s*([^\s():]+)\s*(?:\((.*)\))?\s*", re.DOTALL)
_READERS = ("Read", "Glob", "Grep", "LS", "NotebookRead")
_WRITERS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
_BASH_PARAMETER = re.compile(r"(command|description|run_in_background|timeout)\s*:(?!\*$)")

_PROJECT_VARIABLE = "${CLAUDE_PROJECT_DIR}"


class _Permissions(BaseModel, extra="allow", defer_build=True):
    allow: list[str] | None = None
    ask: list[str] | None = None
    deny: list[str] | None = None


class _Contents(BaseModel, extra="allow", defer_build=True):
    permissions: _Permissions | None = None
    hooks: dict[str, Any] | None = None
    hooks_are_off: bool = Field(default=False, alias="disableAllHooks")
    disabled_servers: list[str] = Field(default=[], alias="disabledMcpjsonServers")


class ClaudeFile:
    """One of Claude Code's settings files in Tandem's terms, and what has no equivalent."""

    def __init__(self, path: Path, data: bytes, anchor: Path | None) -> None:
        """`anchor` is where `/path` starts, if not in the project. Raises `ConfigError`."""
        try:
            self._contents = _Contents.model_validate(json_object(path, data))
        except ValidationError as error:
            raise ConfigError(f"{path}: {_first_fault(error)}") from None
        self.path, self.data = path, data
        self._permissions = self._contents.permissions or _Permissions()
        self._translator = Translator(str(path), anchor)
        self.findings: list[Finding] = []
        ignored = [*(self._contents.model_extra or ())]
        ignored += [f"permissions.{key}" for key in self._permissions.model_extra or ()]
        if ignored := [key for key in ignored if key != "$schema"]:
            self._note(f"settings that Tandem does not act on: {listed(ignored)}")

    @property
    def hooks_are_off(self) -> bool:
        return self._contents.hooks_are_off

    @property
    def disabled_servers(self) -> list[str]:
        return self._contents.disabled_servers

    @property
    def loosens(self) -> bool:
        """Whether it has allow rules or hooks."""
        return bool(self._permissions.allow or self._contents.hooks)

    def take_restrictions(self) -> Rules:
        written, translator = self._permissions, self._translator
        for text in (*(written.deny or ()), *(written.ask or ())):
            if "(" not in text and not has_counterpart(text.strip().removesuffix(":*")):
                self._note(f"the rule {text} names no tool of Tandem's own")
        return Rules(
            deny=self._rules("deny", written.deny or [], translator.denying),
            ask=self._rules("ask", written.ask or [], translator.restricting),
        )

    @cached_property
    def hooks(self) -> list[Hook]:
        return [hook for hook in self._translated_hooks if isinstance(hook, Hook)]

    def take_all(self, *, hooks_are_off: bool) -> tuple[Rules, list[Hook]]:
        """Its allow rules and hooks, which are then reported as in force."""
        allow = self._rules("allow", self._permissions.allow or [], self._translator.allowing)
        if hooks_are_off:
            if self._contents.hooks:
                self._note("its hooks are not in force, since disableAllHooks is set")
            return Rules(allow=allow), []
        self.findings += [each for each in self._translated_hooks if isinstance(each, Finding)]
        if self.hooks:
            self.findings.append(Finding("used", self.path, counted(len(self.hooks), "hook")))
        return Rules(allow=allow), self.hooks

    def withhold(self, why: str) -> None:
        """Its allow rules and hooks are not in force."""
        allow, hooks = self._permissions.allow or [], self._contents.hooks or {}
        parts = [counted(len(allow), "allow rule")] if allow else []
        parts += [f"hooks for {listed([*hooks])}"] if hooks else []
        if parts:
            self._note(f"not in force {why}: {'; '.join(parts)}")

    @cached_property
    def _translated_hooks(self) -> list[Hook | Finding]:
        events = (self._contents.hooks or {}).items()
        found = [
            each
            for event, groups in events
            if event in EVENTS
            for each in self._hooks_for(event, groups)
        ]
        if others := [event for event, _ in events if event not in EVENTS]:
            why = f"hooks for events that Tandem does not have: {listed(others, 50)}"
            found.append(Finding("unused", self.path, why))
        return found

    def _hooks_for(self, event: str, written: object) -> Iterator[Hook | Finding]:
        status = "problem" if event == "PreToolUse" else "unused"
        try:
            groups = TypeAdapter(list[Group]).validate_python(written)
        except ValidationError as error:
            yield Finding(
                status, self.path, f"hooks.{event} is not in force: {_first_fault(error)}"
            )
            return
        for matcher, handler in ((one.matcher, each) for one in groups for each in one.hooks):
            try:
                yield translate(event, matcher or "", handler, self._translator)
            except Untranslatable as error:
                guards = event == "PreToolUse" and not handler.in_background
                status = "problem" if guards else "unused"
                what = f"`{handler.command[:80]}`" if handler.command else f"of type {handler.type}"
                yield Finding(
                    status, self.path, f"the {event} hook {what} is not in force: {error}"
                )

    def _rules(
        self, kind: str, texts: list[str], translated: Callable[[str], list[Rule]]
    ) -> tuple[Rule, ...]:
        rules: list[Rule] = []
        failed = 0
        for text in texts:
            try:
                rules += translated(text)
            except Untranslatable as error:
                failed += 1
                why = f"the {kind} rule {text[:200]} is not in force: {error}"
                self._note(why, is_guard=kind != "allow")
        if len(texts) > failed:
            in_force = counted(len(texts) - failed, f"{kind} rule")
            self.findings.append(Finding("used", self.path, in_force))
        return tuple(dict.fromkeys(rules))

    def _note(self, text: str, *, is_guard: bool = False) -> None:
        """The user counts on a guard, so one that is not in force is a warning in each run."""
        self.findings.append(Finding("problem" if is_guard else "unused", self.path, text))


def _first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    message = "Input should be an object" if fault["type"] == "model_type" else fault["msg"]
    return ": ".join(filter(None, [".".join(map(str, fault["loc"])), message]))


class Untranslatable(Exception):
    """The message says why."""


class Translator(Frozen):
    source: str
    anchor: Path | None
    """Where `/path` starts, if not at the project's root."""

    def allowing(self, text: str) -> list[Rule]:
        """Never more than the rule allows in Claude Code."""
        tool, detail = _split(text)
        if text.endswith(":*"):
            raise Untranslatable("a rule is written Tool or Tool(detail)")
        if tool == "Bash":
            return self._rules(f"run({_command(detail)})")
        if tool in _READERS or tool in _WRITERS:
            kind = "read" if tool in _READERS else "write"
            return self._rules(f"{kind}({self._glob(detail or '**')})")
        if tool == "WebFetch":
            # `net(*)` would also give commands the network.
            host = "*.*" if detail in ("", "domain:*") else _host(detail)
            if host != "*.*" and "*" in host.removeprefix("*."):
                raise Untranslatable("here `*` would match dots too, and so more hosts")
            return self._rules(f"net({host})")
        if tool == "WebSearch":
            raise Untranslatable("allow `net(HOST)` for the host of `search_url` instead")
        if re.fullmatch(r"mcp__[^*]+?(__.*)?", tool) and not detail:
            return self._rules(f"tool({tandem_name(tool)})")
        if "*" in tool:
            raise Untranslatable("an allow rule must name its tool or MCP server")
        if not has_counterpart(tool) or tool.startswith("mcp__"):
            raise Untranslatable(_no_such(tool))
        return []  # such as Skill and Agent, which need no approval

    def restricting(self, text: str) -> list[Rule]:
        """For a deny or ask rule: never less than it stops in Claude Code."""
        tool, detail = _split(text)
        if not detail:
            return self._rules(*_whole_tool(tool))
        if tool == "Bash":
            return self._restricted_command(detail)
        if tool in _READERS or tool in _WRITERS:
            kind = "read" if tool in _READERS else "write"
            return self._rules(f"{kind}({self._glob(_at_any_depth(detail))})")
        if tool == "WebFetch":
            return self._rules(f"net({_host(detail)})")
        if tandem_name(tool) in ("Delegate", "Skill") and not re.match(
            r"(model|isolation):", detail
        ):
            name = re.sub(r"[ :]\*$", "", detail).removeprefix("/")
            return self._rules(f"tool({tandem_name(tool)}:{name})")
        raise Untranslatable(_no_such(tool))

    def denying(self, text: str) -> list[Rule]:
        """What may not be read may not be changed either."""
        rules, (tool, detail) = self.restricting(text), _split(text)
        if tool == "Read" and detail:
            rules += [Rule("write", rule.pattern, self.source) for rule in rules]
        return rules

    def _restricted_command(self, detail: str) -> list[Rule]:
        if re.fullmatch(r"dangerouslyDisableSandbox\s*:\s*(true|\*)", detail):
            return self._rules("unsandboxed(*)")
        pattern = _command(detail)
        try:
            return self._rules(f"run({pattern})")
        except Untranslatable:
            if not has_operator(pattern):
                raise
        if re.search(r":\*.", pattern):
            raise Untranslatable("`:*` may only end a rule. Elsewhere, write `*`")
        return [Rule("line", pattern, self.source)]

    def _glob(self, path: str) -> str:
        if re.match(r"/(?!/)", path) and self.anchor:
            return f"//{escape(self.anchor.as_posix().lstrip('/'))}{path}"
        return "**" if path in (".", "./") else path

    def _rules(self, *texts: str) -> list[Rule]:
        try:
            return [Rule.parse(text, self.source) for text in texts]
        except RuleError as error:
            raise Untranslatable(str(error).partition("is not a valid rule: ")[2]) from error


def _split(text: str) -> tuple[str, str]:
    """The tool, and what is in the brackets. `Bash(*)` is `Bash`."""
    found = _RULE.fullmatch(text.removesuffix(":*"))  # people write `Bash:*` for `Bash`
    if not found:
        raise Untranslatable("a rule is written Tool or Tool(detail)")
    detail = re.sub(r"\\([()])", r"\1", found[2] or "").strip()
    return found[1], "" if detail in ("*", ":*", "*:*") else detail


def _whole_tool(tool: str) -> list[str]:
    name = tandem_name(tool)
    if len(name) > NAME_LENGTH:
        name = f"{name[:SHORTENED_LENGTH]}*"
    # Other tools do the same things: Grep reads, and Delete and Move change files.
    effects = {"Bash": ["run(*)"], "Read": ["read(**)"], "Edit": ["write(**)"]}
    return [f"tool({name})", *effects.get(tool, ())]


def _command(pattern: str) -> str:
    if _BASH_PARAMETER.match(pattern):
        raise Untranslatable("Tandem's rules match a command, not a call's other arguments")
    return pattern or "*"


def _at_any_depth(path: str) -> str:
    """In a deny or ask rule, `./.env` and `secrets/**` also match in subfolders."""
    found = re.fullmatch(r"(?:\./)?(?!~/|\.\.?/|\.$|!)([^/]+)(/\*\*|/)?", path)
    return f"**/{found[1]}{found[2] or ''}" if found and found[1] != "**" else path


def _host(detail: str) -> str:
    found = re.fullmatch(r"domain\s*:\s*(\S+)", detail)
    if not found:
        raise Untranslatable("it should be written WebFetch(domain:HOST)")
    return found[1]


def _no_such(tool: str) -> str:
    if has_counterpart(tool):
        return f"Tandem's rules cannot match the arguments of {tool}"
    return f"Tandem has no tool {tool}"


class Handler(BaseModel, defer_build=True):
    type: str = "command"
    command: str = ""
    args: list[str] | None = None
    timeout: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    condition: str = Field(default="", alias="if")
    in_background: bool = Field(default=False, alias="async")
    wakes: bool = Field(default=False, alias="asyncRewake")
    shell: str = "bash"


class Group(BaseModel, defer_build=True):
    matcher: str | None = None
    hooks: list[Handler]


def translate(event: str, matcher: str, handler: Handler, rules: Translator) -> Hook:
    """Raises `Untranslatable`."""
    if handler.type != "command" or not handler.command.strip():
        raise Untranslatable("Tandem runs only hooks that are commands")
    if handler.in_background or handler.wakes:
        raise Untranslatable("Tandem runs no hook in the background")
    if handler.shell != "bash" and handler.args is None:
        raise Untranslatable("Tandem runs hooks only in bash")
    about_a_call = event.endswith("ToolUse")
    if handler.condition and not about_a_call:
        raise Untranslatable("`if` never holds for this event")
    pattern = _regex(matcher) if about_a_call else ""
    if event == "SessionStart" and not re.fullmatch(_regex(matcher) or ".*", "startup"):
        raise Untranslatable("Tandem runs it only for `startup`, a chat's first prompt")
    return Hook(
        event,
        _shell_line(handler),
        pattern,
        handler.timeout or (30 if event == "UserPromptSubmit" else 600),
        from_claude=True,
        tool_names=claude_names(pattern),
        only_if=tuple(rules.restricting(handler.condition)) if handler.condition else (),
    )


def _regex(matcher: str) -> str:
    """For the whole name. Claude Code takes a list of names, or an expression for any part."""
    if matcher.strip() in ("", "*"):
        return ""
    if re.fullmatch(r"[\w ,|-]+", matcher):
        return "|".join(re.findall(r"[\w-]+", matcher))
    try:
        return re.compile(f".*(?:{matcher}).*").pattern
    except (re.error, OverflowError, RecursionError) as error:
        raise Untranslatable(f"its matcher is not a regular expression: {error}") from error


def _shell_line(handler: Handler) -> str:
    if handler.args is None:
        return handler.command
    return " ".join(map(_word, (handler.command, *handler.args)))


def _word(text: str) -> str:
    """Quoted for the shell, which is left to fill in only the project's folder."""
    pieces = [piece and shlex.quote(piece) for piece in text.split(_PROJECT_VARIABLE)]
    return f'"{_PROJECT_VARIABLE}"'.join(pieces) or "''"
