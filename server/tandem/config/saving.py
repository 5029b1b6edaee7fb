"""Changing settings in a config file, whose comments and layout stay."""

from collections.abc import Mapping
from pathlib import Path

from tandem.errors import Refused

from .settings import read_file


def save_settings(file: Path, values: Mapping[str, str | None]) -> None:
    """None removes a setting. The file is written in place, since it is often a link."""
    import tomlkit

    try:
        document = tomlkit.parse((read_file(file) or b"").decode("utf-8-sig"))
        for name, value in values.items():
            if value is not None:
                document[name] = value
            elif name in document:
                del document[name]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(document.as_string().encode())
    except (OSError, ValueError) as error:
        raise Refused(f"{file} cannot be changed: {error}") from error
