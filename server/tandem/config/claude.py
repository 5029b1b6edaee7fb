"""How much of Claude Code's settings files is in force, by `claude_settings` and by trust."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from tandem.customizations.claude_settings.file import ClaudeFile
from tandem.customizations.findings import Finding
from tandem.customizations.locations import Locations
from tandem.errors import ConfigError
from tandem.policy.hooks.hook import Hook
from tandem.policy.hooks.script_files import files_of_hooks
from tandem.policy.rules.syntax import Rules
from tandem.policy.trust import Trust

from .sources import content_to_trust, read_file

Level = Literal["deny", "all", "off"]


@dataclass
class FromClaude:
    rules: Rules = field(default_factory=Rules)
    hooks: list[Hook] = field(default_factory=list[Hook])
    disabled_servers: list[str] = field(default_factory=list[str])
    to_trust: dict[Path, bytes | None] = field(default_factory=dict[Path, bytes | None])
    """What trusting the project would cover, as it was read."""
    untrusted: list[Path] = field(default_factory=list[Path])
    findings: list[Finding] = field(default_factory=list[Finding])


def from_claude(
    places: Locations, trust: Trust, *, users: Level, projects: Level, once_trusted: Level
) -> FromClaude:
    """The levels are for the user's file and the project's. The project may ask for another."""
    taken = FromClaude()
    own = _read([places.user_settings], users, places.claude, taken)
    shared = _read(places.project_settings, projects, None, taken)
    for file in (*own, *shared):
        taken.rules += file.take_restrictions()
        taken.disabled_servers += file.disabled_servers

    if users == "all":
        # A project cannot turn off the user's hooks, which may be guards.
        _take_all(taken, own, deciding=own)
    else:
        _withhold(own, 'unless claude_settings = "all"')

    if "all" in (projects, once_trusted) and any(file.loosens for file in shared):
        scripts = files_of_hooks((hook for file in shared for hook in file.hooks), places.root)
        taken.to_trust = {path: content_to_trust(path) for path in scripts}
        taken.to_trust |= {file.path: file.data for file in shared}
        if projects == "all" and trust.holds(taken.to_trust):
            _take_all(taken, shared, [*own, *shared])
        else:
            taken.untrusted = [file.path for file in shared if file.loosens]
            _withhold(shared, "until you run `tandem trust`")
    else:
        _withhold(shared, 'unless claude_settings = "all" and the project is trusted')
    for file in (*own, *shared):
        taken.findings += file.findings or [Finding("used", file.path, "it has no rules or hooks")]
    return taken


def _read(
    paths: list[Path], level: Level, anchor: Path | None, taken: FromClaude
) -> list[ClaudeFile]:
    if level == "off":
        why = 'not read, since claude_settings = "off"'
        taken.findings += [Finding("unused", path, why) for path in paths if os.path.lexists(path)]
        return []
    try:
        found = ((path, read_file(path, strictly=True)) for path in paths)
        return [ClaudeFile(path, data, anchor) for path, data in found if data is not None]
    except ConfigError as error:
        advice = 'It may hold deny rules, so correct it, or set claude_settings = "off"'
        raise ConfigError(f"{error}. {advice}") from error


def _take_all(taken: FromClaude, files: list[ClaudeFile], deciding: list[ClaudeFile]) -> None:
    """Any of the `deciding` files can turn the hooks off."""
    for file in files:
        rules, hooks = file.take_all(hooks_are_off=any(each.hooks_are_off for each in deciding))
        taken.rules += rules
        taken.hooks = list(dict.fromkeys([*taken.hooks, *hooks]))  # one in two files runs once


def _withhold(files: list[ClaudeFile], why: str) -> None:
    for file in files:
        file.withhold(why)
