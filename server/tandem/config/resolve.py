"""Combines the sources of settings. An untrusted project's settings may only add restrictions."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from tandem.customizations.claude import ClaudeFile
from tandem.customizations.files import Finding, Locations, short_name
from tandem.customizations.mcp_json import read_mcp_json
from tandem.errors import ConfigError
from tandem.frozen import Frozen
from tandem.policy.hooks.hook import Hook, files_of_hooks
from tandem.policy.rules.syntax import Rule, Rules
from tandem.policy.stores import ProjectFiles, ProjectTrust, Trust

from .settings import (
    Settings,
    SettingsSource,
    content_to_trust,
    from_environment,
    from_toml,
    read_file,
)

Level = Literal["deny", "all", "off"]


class Config(Frozen):
    settings: Settings
    rules: Rules
    hooks: tuple[Hook, ...]
    """Those of the settings, and Claude Code's."""
    project_files: ProjectFiles
    """What trust would cover, as it was read."""
    ignored: tuple[str, ...]
    """The project's settings that are ignored because it is not trusted."""
    findings: tuple[Finding, ...]
    """About `.mcp.json` and Claude Code's settings."""
    folders: tuple[Path, ...] = ()
    """Those of the setting that can be used. `with_folders` finds them."""


def configure(
    places: Locations,
    trust: ProjectTrust,
    editor: Sequence[SettingsSource],
    flags: Sequence[SettingsSource],
) -> Config:
    """Later wins, but rules, hooks and folders add up: no layer can take away a guard."""
    root, user_file = places.root, places.config / "config.toml"
    user = from_toml(user_file, read_file(user_file))
    toml_file, mcp_file = root / ".tandem" / "config.toml", root / ".mcp.json"
    files = {path: read_file(path) for path in (toml_file, mcp_file)}
    project = from_toml(toml_file, files[toml_file])
    scripts = files_of_hooks(_hooks(project.checked()), root)
    files |= {path: content_to_trust(path) for path in scripts}

    trusted = not any(files.values()) or trust.own.holds(files)
    own = project if trusted else _tightening(project, user.checked())
    later = [*editor, *from_environment(os.environ), *flags]
    claude = _claude(places, trust, user, own, project, later)
    ignored = [] if trusted else _left_out(project, own)
    findings = claude.findings
    servers: list[SettingsSource] = []
    if (mcp_json := files[mcp_file]) and trusted:
        servers = _servers(mcp_file, mcp_json, claude.disabled_servers, findings)
    elif mcp_json:
        ignored.append(".mcp.json")
        findings.append(Finding("unused", mcp_file, "not read until you run `tandem trust`"))
    ignored += [f"the allow rules and hooks of {short_name(p, root)}" for p in claude.untrusted]

    checked = [(layer.source, layer.checked()) for layer in (user, *servers, own, *later)]
    settings = _combine([each for _, each in checked])
    return Config(
        settings,
        _rules(checked) + claude.rules,
        (*_hooks(settings), *claude.hooks),
        ProjectFiles(files, claude.to_trust),
        tuple(ignored),
        tuple(findings),
    )


def restrictions_of(places: Locations, settings: Settings) -> Rules:
    """The deny and ask rules in a folder's own files. They need no trust."""
    file = places.root / ".tandem" / "config.toml"
    rules = _rules([(str(file), from_toml(file, read_file(file)).checked())])
    for each in _read(places.project_settings, settings.claude_settings, None, FromClaude()):
        rules += each.take_restrictions()
    return Rules(ask=rules.ask, deny=rules.deny)


@dataclass
class FromClaude:
    rules: Rules = field(default_factory=Rules)
    hooks: list[Hook] = field(default_factory=list[Hook])
    disabled_servers: list[str] = field(default_factory=list[str])
    to_trust: dict[Path, bytes | None] = field(default_factory=dict[Path, bytes | None])
    """What trusting the project would cover, as it was read."""
    untrusted: list[Path] = field(default_factory=list[Path])
    findings: list[Finding] = field(default_factory=list[Finding])


def _claude(
    places: Locations,
    trust: ProjectTrust,
    user: SettingsSource,
    own: SettingsSource,
    project: SettingsSource,
    later: Sequence[SettingsSource],
) -> FromClaude:
    """`own` is as much of the `project`'s settings as is in force."""

    def level(*between: SettingsSource) -> Level:
        deciding = [each for each in (user, *between, *later) if "claude_settings" in each.values]
        return (deciding[-1] if deciding else user).checked().claude_settings

    # Not even a trusted project can turn off the deny rules of the user's own file.
    users = level() if level(own) == "off" else level(own)
    return from_claude(
        places, trust.claude, users=users, projects=level(own), once_trusted=level(project)
    )


def _servers(
    file: Path, data: bytes, disabled: Sequence[str], findings: list[Finding]
) -> list[SettingsSource]:
    """One that Tandem cannot use is left out, and does not stop the run."""
    read = read_mcp_json(file, data, os.environ)
    findings += read.findings
    sources: list[SettingsSource] = []
    for name, server in read.servers.items():
        if server.get("disabled") or name in disabled:
            findings.append(Finding("unused", file, f"the server {name} is disabled"))
            continue
        source = SettingsSource(f"the server {name} is left out", {"mcp": {name: server}})
        try:
            source.checked()
        except ConfigError as error:
            findings.append(Finding("problem", file, str(error)))
        else:
            sources.append(source)
            findings.append(Finding("used", file, f"server {name}"))
    return sources


def _hooks(settings: Settings) -> list[Hook]:
    return [Hook(each.event, each.command, each.matcher, each.timeout) for each in settings.hooks]


def _tightening(project: SettingsSource, user: Settings) -> SettingsSource:
    permissions = project.values.get("permissions", {})
    limits = project.values.get("limits", {})
    values = {
        "permissions": {kind: rules for kind, rules in permissions.items() if kind != "allow"},
        "limits": {
            key: value for key, value in limits.items() if value <= getattr(user.limits, key)
        },
    }
    return SettingsSource(project.source, values)


def _left_out(project: SettingsSource, kept: SettingsSource) -> list[str]:
    names: list[str] = []
    for key, value in project.values.items():
        if key in kept.values:
            names += [f"{key}.{part}" for part in value if part not in kept.values[key]]
        else:
            names.append(key)
    return names


def _combine(layers: Sequence[Settings]) -> Settings:
    values: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.model_dump(exclude_unset=True).items():
            if key in ("hooks", "folders"):
                values[key] = (*values.get(key, ()), *value)
            elif key in ("limits", "mcp") or (key == "lsp" and value):
                values[key] = (values.get(key) or {}) | value
            elif key != "permissions":
                values[key] = value
    return Settings.model_validate(values)


def _rules(layers: Sequence[tuple[str, Settings]]) -> Rules:
    def of(kind: str) -> tuple[Rule, ...]:
        return tuple(
            Rule.parse(text, source)
            for source, layer in layers
            for text in getattr(layer.permissions, kind)
        )

    return Rules(allow=of("allow"), ask=of("ask"), deny=of("deny"))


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
