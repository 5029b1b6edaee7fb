"""Combines the sources of settings. An untrusted project's settings may only add restrictions."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tandem.customizations.findings import Finding, short_name
from tandem.customizations.locations import Locations
from tandem.customizations.mcp_json import read_mcp_json
from tandem.errors import ConfigError
from tandem.frozen import Frozen
from tandem.policy.hooks.hook import Hook
from tandem.policy.hooks.script_files import files_of_hooks
from tandem.policy.rules.syntax import Rule, Rules
from tandem.policy.trust import ProjectFiles, ProjectTrust

from .claude import FromClaude, Level, from_claude
from .settings import Settings
from .sources import SettingsSource, content_to_trust, from_environment, from_toml, read_file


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


def configure(
    places: Locations,
    trust: ProjectTrust,
    editor: Sequence[SettingsSource],
    flags: Sequence[SettingsSource],
) -> Config:
    """Later wins, except that rules and hooks add up: no layer can take away a guard."""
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
            if key == "hooks":
                values[key] = (*values.get(key, ()), *value)
            elif key in ("limits", "mcp", "lsp"):
                values[key] = values.get(key, {}) | value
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
