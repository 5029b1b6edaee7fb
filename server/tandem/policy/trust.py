"""Whether the user has trusted a project's own configuration, exactly as it is now."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from .json_store import StoredList


class Trust:
    """Callers pass the very bytes that they act on, so a file cannot change in between."""

    def __init__(self, folder: Path) -> None:
        self._file = StoredList(folder / "trust.json", "files")

    def holds(self, files: Mapping[Path, bytes | None]) -> bool:
        """`files` maps each path to its content, or to None if there is no such file."""
        return self._file.read() == _digests(files)

    def grant(self, files: Mapping[Path, bytes | None]) -> None:
        with self._file.editing() as digests:
            digests[:] = _digests(files)


def _digests(files: Mapping[Path, bytes | None]) -> list[str]:
    return [
        f"{hashlib.sha256(data).hexdigest()} {path}"
        for path, data in sorted(files.items())
        if data is not None
    ]
