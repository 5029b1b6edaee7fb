"""The sources of settings, each checked by itself so that an error can name its source."""

import json
import os
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, cast

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from tandem.errors import ConfigError

from .settings import Limits, Mcp, Permissions, Settings

MOST_BYTES = 1_000_000
_PREFIX = "TANDEM_"


@dataclass(frozen=True)
class SettingsSource:
    source: str
    values: Mapping[str, Any]

    def checked(self) -> Settings:
        try:
            return Settings.model_validate(self.values)
        except ValidationError as error:
            problems = "; ".join(map(_describe_error, error.errors()))
            raise ConfigError(f"{self.source}: {problems}") from None


def read_file(path: Path) -> bytes | None:
    if not os.path.exists(path):
        return None
    try:
        if not path.is_file() or path.stat().st_size > MOST_BYTES:
            raise ConfigError(f"{path}: should be a file of at most {MOST_BYTES:,} bytes")
        return path.read_bytes()
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from error


def from_toml(path: Path, data: bytes | None) -> SettingsSource:
    try:
        return SettingsSource(str(path), tomllib.loads(_text(path, data or b"")))
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path}: {error}") from error


def from_mcp_json(path: Path, data: bytes | None) -> SettingsSource:
    """Other agents read this file too, so unknown keys are not an error."""
    try:
        servers = json.loads(_text(path, data or b"{}")).get("mcpServers", {})
        known = {
            name: {key: _expanded(value) for key, value in each.items() if key in Mcp.model_fields}
            for name, each in servers.items()
        }
    except ValueError as error:
        raise ConfigError(f"{path}: {error}") from error
    except AttributeError as error:
        raise ConfigError(f"{path}: mcpServers should map names to objects") from error
    return SettingsSource(str(path), {"mcp": known})


def from_environment(environ: Mapping[str, str]) -> list[SettingsSource]:
    """`TANDEM_MODE=read`, or `TANDEM_LIMITS__STEPS=50`. All but plain text is written as TOML."""
    sources: list[SettingsSource] = []
    for variable, text in sorted(environ.items()):
        if variable.startswith(_PREFIX) and text:
            keys = variable.removeprefix(_PREFIX).lower().split("__")
            value: Any = text
            if keys[0] not in ("model", "verify", "key_command"):  # `true` is a fine command
                with suppress(tomllib.TOMLDecodeError):
                    value = tomllib.loads(f"value = {text}")["value"]
            for key in reversed(keys):
                value = {key: value}
            sources.append(SettingsSource(variable, value))
    return sources


def _text(path: Path, data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}: line {line} is not valid UTF-8") from error


def _expanded(value: Any) -> Any:
    """With `${VARIABLE}` filled in."""
    if isinstance(value, dict):
        return {key: _expanded(each) for key, each in cast(dict[str, Any], value).items()}
    if isinstance(value, list):
        return [_expanded(each) for each in cast(list[Any], value)]
    return os.path.expandvars(value) if isinstance(value, str) else value


def _describe_error(problem: ErrorDetails) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] != "extra_forbidden":
        message = problem["msg"].removeprefix("Value error, ").replace("valid tuple", "list")
        return f"{key}: {message}"
    tables: tuple[type[BaseModel], ...] = (Settings, Limits, Permissions)
    names = {name for table in tables for name in table.model_fields} - {problem["loc"][-1]}
    near = get_close_matches(str(problem["loc"][-1]), sorted(map(str, names)), n=2, cutoff=0.75)
    hint = f" (did you mean {' or '.join(near)}?)" if near else ""
    return f"unknown key {key}{hint}"
