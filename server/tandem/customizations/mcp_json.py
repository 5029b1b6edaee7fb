"""`.mcp.json`. Other agents read it too, so what Tandem lacks is reported and is no error."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from tandem.errors import ConfigError

from .files import Finding, Json, json_object

_WRAPPERS = ("mcpServers", "servers")
_AS_WRITTEN = ("command", "args", "env", "cwd", "url", "headers")
_KNOWN = {*_AS_WRITTEN, "type", "transport", "disabled", "enabled", "timeout", "oauth"}
_ONLY_DESCRIBE = {"description", "name", "comment", "_comment", "$comment"}
_OAUTH = {"clientId": "client_id", "callbackPort": "callback_port", "scopes": "scopes"}
_HTTP = ("streamable-http", "streamable_http", "streamableHttp")
_VARIABLE = re.compile(
    r"\$\{(?:env:)?(?P<name>\w+)(?::-(?P<default>(?:\$\{[^{}]*\}|[^}])*))?\}|\$(?P<bare>\w+)"
)


@dataclass
class McpJson:
    servers: dict[str, Json] = field(default_factory=dict[str, Json])
    """With the keys of the `mcp` setting, and not yet checked."""
    findings: list[Finding] = field(default_factory=list[Finding])


def read_mcp_json(path: Path, data: bytes, environ: Mapping[str, str]) -> McpJson:
    """Raises `ConfigError` if the file as a whole cannot be used."""
    top = json_object(path, data)
    wrapper = next((key for key in _WRAPPERS if key in top), None)
    entries = top[wrapper] if wrapper else {k: v for k, v in top.items() if k != "$schema"}
    if not isinstance(entries, dict):
        raise ConfigError(f"{path}: {wrapper} should map names to objects")
    root = str(path.parent)
    variables = {"workspaceFolder": root, **environ, "CLAUDE_PROJECT_DIR": root}
    read = McpJson()
    for name, entry in cast(Json, entries).items():
        if not isinstance(entry, dict):
            read.findings.append(Finding("unused", path, f"{name} is not a server's settings"))
            continue
        unset: list[str] = []
        server = read.servers[name] = _server(cast(Json, entry), variables, unset)
        if unset and not server.get("disabled"):
            names = ", ".join(dict.fromkeys(unset))
            read.findings.append(Finding("problem", path, f"{name} uses unset variables: {names}"))
        if cast(Json, entry).get("timeout") is not None and "timeout" not in server:
            what = f"the timeout of {name} is not in force: it should be 1000 or more, in ms"
            read.findings.append(Finding("unused", path, what))
        if others := _ignored_keys(cast(Json, entry)):
            what = f"keys of {name} that Tandem does not act on: {', '.join(others)}"
            read.findings.append(Finding("unused", path, what))
    return read


def _server(entry: Json, variables: Mapping[str, str], unset: list[str]) -> Json:
    given = {key: value for key, value in entry.items() if value is not None}
    server = {key: _expanded(given[key], variables, unset) for key in _AS_WRITTEN if key in given}
    if kind := given.get("type", given.get("transport")):
        server["type"] = "http" if kind in _HTTP else kind
    if given.get("disabled") or given.get("enabled") is False:
        server["disabled"] = True
    # In milliseconds. Claude Code ignores less than a second, which other agents read as seconds.
    if isinstance(timeout := given.get("timeout"), int | float) and timeout >= 1000:
        server["timeout"] = timeout / 1000
    if isinstance(given.get("oauth"), dict):
        server["oauth"] = {
            _OAUTH[key]: _expanded(value, variables, unset)
            for key, value in given["oauth"].items()
            if key in _OAUTH
        }
    return server


def _ignored_keys(entry: Json) -> list[str]:
    oauth = cast(Json, entry["oauth"]) if isinstance(entry.get("oauth"), dict) else {}
    return [
        *sorted(set(entry) - _KNOWN - _ONLY_DESCRIBE),
        *(f"oauth.{key}" for key in oauth if key not in _OAUTH),
    ]


def _expanded(value: Any, variables: Mapping[str, str], unset: list[str]) -> Any:
    """As text, with `${NAME}` and `${NAME:-default}` filled in. What is unset stays as written."""

    def filled(found: re.Match[str]) -> str:
        known = variables.get(found["name"] or found["bare"])
        if not known and found["default"] is not None:
            return _VARIABLE.sub(filled, found["default"])
        if known is None and found["name"]:
            unset.append(found["name"])
        return found[0] if known is None else known

    def text(one: Any) -> Any:
        if isinstance(one, int | float):  # people write `"PORT": 3000` and `"DEBUG": true`
            return str(one).lower()
        return _VARIABLE.sub(filled, one) if isinstance(one, str) else one

    if isinstance(value, dict):
        return {key: text(each) for key, each in cast(Json, value).items()}
    return [*map(text, cast(list[Any], value))] if isinstance(value, list) else text(value)
