"""The sources of settings, each checked by itself so that an error can name its source."""

import os
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from tandem.errors import ConfigError
from tandem.frozen import Frozen
from tandem.workspace.disk.files import read_state

from .settings import Hook, LanguageServer, Limits, Mcp, OAuth, Permissions, Settings

MOST_BYTES = 1_000_000
_PREFIX = "TANDEM_"
_TABLES: dict[object, tuple[type[BaseModel], ...]] = {
    "hooks": (Hook,),
    "mcp": (Mcp, OAuth),
    "lsp": (LanguageServer,),
}
"""Where to look for the key that was meant, by the setting in which an unknown one stands."""


class SettingsSource(Frozen):
    source: str
    values: Mapping[str, Any]

    def checked(self) -> Settings:
        try:
            return Settings.model_validate(self.values)
        except ValidationError as error:
            problems = "; ".join(map(_describe_error, error.errors()))
            raise ConfigError(f"{self.source}: {problems}") from None


def read_file(path: Path, *, strictly: bool = False) -> bytes | None:
    """None if there is no file. `strictly`, a broken link or a closed folder is an error."""
    try:
        if not (_is_there(path) if strictly else os.path.exists(path)):
            return None
        if path.stat().st_size > MOST_BYTES or not path.is_file():
            raise ConfigError(f"{path}: should be a file of at most {MOST_BYTES:,} bytes")
        return path.read_bytes()
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from error


def _is_there(path: Path) -> bool:
    with suppress(FileNotFoundError, NotADirectoryError):
        return bool(path.lstat())
    return False


def content_to_trust(path: Path) -> bytes | None:
    try:
        state = read_state(Path(os.path.realpath(path)))
    except OSError:
        return os.urandom(16)  # what cannot be read cannot have been trusted
    return state and state.data


def from_toml(path: Path, data: bytes | None) -> SettingsSource:
    try:
        return SettingsSource(str(path), tomllib.loads(_text(path, data or b"")))
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path}: {error}") from error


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


def _describe_error(problem: ErrorDetails) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] != "extra_forbidden":
        message = problem["msg"].removeprefix("Value error, ").replace("valid tuple", "list")
        return f"{key}: {message}"
    tables = _TABLES.get(problem["loc"][0], (Settings, Limits, Permissions))
    names = {name for table in tables for name in table.model_fields} - {problem["loc"][-1]}
    near = get_close_matches(str(problem["loc"][-1]), sorted(map(str, names)), n=2, cutoff=0.75)
    hint = f" (did you mean {' or '.join(near)}?)" if near else ""
    return f"unknown key {key}{hint}"
