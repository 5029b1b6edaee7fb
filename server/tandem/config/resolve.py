"""Combines the sources of settings. An untrusted project's settings may only add restrictions."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tandem.policy.hooks.script_files import files_of_hooks
from tandem.policy.rules.syntax import Rule, Rules
from tandem.policy.trust import Trust
from tandem.workspace.disk.files import read_state

from .settings import Settings
from .sources import SettingsSource, from_environment, from_mcp_json, from_toml, read_file


@dataclass(frozen=True)
class Config:
    settings: Settings
    rules: Rules
    project_files: Mapping[Path, bytes | None]
    """What trust would cover, as it was read."""
    ignored: tuple[str, ...]
    """The project's settings that are ignored because it is not trusted."""


def configure(
    root: Path,
    user_file: Path,
    trust: Trust,
    editor: Sequence[SettingsSource],
    flags: Sequence[SettingsSource],
) -> Config:
    """Later wins, except that rules and hooks add up: no layer can take away a guard."""
    user = from_toml(user_file, read_file(user_file))
    toml_file, mcp_file = root / ".tandem" / "config.toml", root / ".mcp.json"
    files = {path: read_file(path) for path in (toml_file, mcp_file)}
    project = from_toml(toml_file, files[toml_file])
    files |= {path: _content(path) for path in files_of_hooks(project.checked().hooks, root)}

    ignored: tuple[str, ...] = ()
    if not any(files.values()) or trust.holds(files):
        own = [from_mcp_json(mcp_file, files[mcp_file]), project]
    else:
        tightening = _tightening(project, user.checked())
        own = [tightening]
        ignored = (*_left_out(project, tightening), *([".mcp.json"] if files[mcp_file] else []))

    layers = [user, *own, *editor, *from_environment(os.environ), *flags]
    checked = [(layer.source, layer.checked()) for layer in layers]
    return Config(_combine([each for _, each in checked]), _rules(checked), files, ignored)


def _content(path: Path) -> bytes | None:
    try:
        state = read_state(path.resolve())
    except OSError:
        return os.urandom(16)  # what cannot be read cannot have been trusted
    return state and state.data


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
