"""One of Claude Code's permission rules, as Tandem's rules."""

import re
from pathlib import Path

from tandem.frozen import Frozen
from tandem.policy.rules.syntax import Rule, RuleError
from tandem.policy.rules.whole_lines import has_operator
from tandem.workspace.search.globs import escape
from tandem_tools.editor_and_mcp_tools import NAME_LENGTH, SHORTENED_LENGTH

from ..tool_names import has_counterpart, tandem_name

_RULE = re.compile(r"\s*([^\s():]+)\s*(?:\((.*)\))?\s*", re.DOTALL)
_READERS = ("Read", "Glob", "Grep", "LS", "NotebookRead")
_WRITERS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
_BASH_PARAMETER = re.compile(r"(command|description|run_in_background|timeout)\s*:(?!\*$)")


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
