"""A JSON file of settings."""

import json
from pathlib import Path
from typing import Any, cast

from tandem.errors import ConfigError

Json = dict[str, Any]


def json_object(path: Path, data: bytes) -> Json:
    """A blank file is an empty object. Raises `ConfigError`, naming the line."""
    try:
        value: object = json.loads(data) if data.removeprefix(b"\xef\xbb\xbf").strip() else {}
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}: line {line} is not valid UTF-8") from error
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path}: {error}") from error
    if not isinstance(value, dict):
        raise ConfigError(f"{path}: should hold a JSON object")
    return cast(Json, value)
