"""The instructions, skills, commands and agents of a project and its user."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from tandem.errors import ConfigError
from tandem.policy.policy import Policy

from .agents import Agent, read_agents
from .files import Finding, Locations, Reader, Unusable, names_in
from .instructions import Instructions
from .markdown import NamedFiles
from .prompts import Prompt, read_commands, read_skills


class Catalog:
    """Each kind is read when it is first needed, and then kept. Each run has its own catalog."""

    def __init__(self, places: Locations, policy: Policy, state: Path) -> None:
        def is_no_secret(path: Path) -> bool:
            private = path == places.config / "config.toml" or path.is_relative_to(state)
            return not (private or policy.is_secret(path))

        self._places, self._policy = places, policy
        self._readers = (
            Reader(policy.may_read, "it is outside the project, a secret, or withheld by a rule"),
            Reader(is_no_secret, "it may hold secrets"),
        )
        self.instructions = Instructions(places, *self._readers, policy.folders)

    @cached_property
    def skills(self) -> Mapping[str, Prompt]:
        """Those that the model may load."""
        return {
            name: skill
            for name, skill in sorted(self._skills.by_name.items())
            if skill.for_model and not self._policy.guards_tool(f"Skill:{name}")
        }

    @cached_property
    def agents(self) -> Mapping[str, Agent]:
        named = sorted(self._agents.by_name.items())
        return {n: agent for n, agent in named if not self._policy.guards_tool(f"Delegate:{n}")}

    @cached_property
    def commands(self) -> Mapping[str, Prompt]:
        """All that `/NAME` reaches. A skill hides a command of the same name."""
        prompts = self._commands.by_name | self._skills.by_name
        return {name: each for name, each in sorted(prompts.items()) if each.for_user}

    def command_in(self, prompt: str) -> tuple[Prompt, str] | None:
        """The command that a prompt starts with, and its arguments.

        `/review` also finds `git:review`, or a file with `name: review`, if that is the only one.
        Raises `ConfigError` for a command whose file is there but cannot be used.
        """
        first, *rest = prompt.split(maxsplit=1) or [""]
        if not first.startswith("/") or "/" in first[1:]:
            return None
        name = first[1:]
        alike = [
            each
            for each in self.commands.values()
            if name and (each.alias == name or each.name.endswith(f":{name}"))
        ]
        if command := self.commands.get(name) or (alike[0] if len(alike) == 1 else None):
            return command, "".join(rest)
        if alike:
            raise ConfigError(f"{first} could be {' or '.join(f'/{n.name}' for n in alike)}.")
        for finding in (*self._commands.findings, *self._skills.findings):
            path = finding.path
            own_name = path.parent.name if path.name == "SKILL.md" else path.stem
            if finding.status == "problem" and own_name == name.rpartition(":")[2]:
                raise ConfigError(finding.described(self._places.root))
        return None

    def problems(self) -> list[Finding]:
        """With what every run needs. Commands are left unread."""
        _ = self.instructions.general
        found = (*self.instructions.findings, *self._skills.findings, *self._agents.findings)
        return [finding for finding in found if finding.status == "problem"]

    def findings(self) -> list[Finding]:
        _ = self.instructions.general
        withheld = [
            Finding("unused", each.path, "a deny or ask rule keeps it from the model")
            for tool, named in (("Skill", self._skills), ("Delegate", self._agents))
            for each in named.by_name.values()
            if self._policy.guards_tool(f"{tool}:{each.name}")
        ]
        hidden = [
            Finding("unused", command.path, f"hidden by the skill {name}")
            for name, command in self._commands.by_name.items()
            if name in self._skills.by_name
        ]
        kinds = (self.instructions, self._skills, self._commands, self._agents)
        return [*(finding for kind in kinds for finding in kind.findings), *withheld, *hidden]

    @cached_property
    def _skills(self) -> NamedFiles[Prompt]:
        return read_skills(self._places, *self._readers)

    @cached_property
    def _commands(self) -> NamedFiles[Prompt]:
        return read_commands(self._places, *self._readers)

    @cached_property
    def _agents(self) -> NamedFiles[Agent]:
        return read_agents(self._places, *self._readers)


_IMPORT = "To use it, import its text with `@`, from a file of instructions that is in use"
_MCP = "Put its MCP servers in .mcp.json, or under `mcp` in config.toml"
_RULES = "Write its rules under `permissions` in config.toml"
_HOOKS = "Write its hooks under `hooks` in config.toml"
_AGENTS = "An agent is a Markdown file here"
_SKILLS = "A skill is skills/NAME/SKILL.md"

_IN_PROJECT = {
    ".windsurfrules": _IMPORT,
    ".clinerules": _IMPORT,
    "GEMINI.md": _IMPORT,
    ".claudeignore": "To keep its files from the model, deny `read(…)` for them",
    ".claude/output-styles": _IMPORT,
    ".claude/.mcp.json": _MCP,
    ".claude/mcp.json": _MCP,
    ".cursor/mcp.json": _MCP,
    ".vscode/mcp.json": _MCP,
    ".codex/config.toml": _MCP,
    ".codex/rules": _RULES,
    ".codex/hooks.json": _HOOKS,
}
_MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")


def unread_files(places: Locations) -> Iterator[Finding]:
    """Other agents' files that Tandem does not read, so that `doctor` can say so."""
    advice = {
        **{places.root / name: text for name, text in _IN_PROJECT.items()},
        Path.home() / ".claude.json": _MCP,
        places.claude / "plugins": "Copy the skills, commands and agents that you want from it",
        places.claude / "output-styles": _IMPORT,
        places.codex / "config.toml": _MCP,
        places.codex / "rules": _RULES,
        places.codex / "hooks.json": _HOOKS,
        **{Path(folder, "managed-settings.json"): _RULES for folder in _MANAGED},
    }
    for folder in (places.root / ".codex" / "agents", places.codex / "agents"):
        advice |= dict.fromkeys(sorted(folder.glob("*.toml")), _AGENTS)
    for folder in (*places.in_project("skills"), *places.of_user("skills")):
        advice |= dict.fromkeys(_misplaced_skills(folder), _SKILLS)
    for path, text in advice.items():
        if os.path.lexists(path):
            yield Finding("unused", path, f"not read. {text}")


def _misplaced_skills(folder: Path) -> Iterator[Path]:
    with suppress(Unusable):  # reading the skills reports it
        for path in (folder / name for name in names_in(folder) if not name.startswith(".")):
            is_loose = path.suffix == ".md" and path.stem.upper() != "README"
            if (is_loose or os.path.isdir(path)) and not os.path.lexists(path / "SKILL.md"):
                yield path
