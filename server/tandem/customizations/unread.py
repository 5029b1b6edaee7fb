"""Other agents' files that Tandem does not read, so that `doctor` can say so."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .files import Unusable, names_in
from .findings import Finding
from .locations import Locations

_IMPORT = "To use it, import it from AGENTS.md with `@`"
_MCP = "Put its MCP servers in .mcp.json, or under `mcp` in config.toml"
_RULES = "Write its rules under `permissions` in config.toml"
_HOOKS = "Write its hooks under `hooks` in config.toml"
_AGENTS = "An agent is a Markdown file here"
_SKILLS = "A skill is skills/NAME/SKILL.md"

_IN_PROJECT = {
    ".cursorrules": _IMPORT,
    ".cursor/rules": _IMPORT,
    ".github/copilot-instructions.md": _IMPORT,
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
