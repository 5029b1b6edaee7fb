"""Whether the user has trusted a project's own configuration, exactly as it is now."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from tandem.frozen import Frozen

from .json_store import StoredList


class Trust:
    """Callers pass the very bytes that they act on, so a file cannot change in between."""

    def __init__(self, folder: Path, name: str = "trust.json") -> None:
        self._file = StoredList(folder / name, "files")

    def holds(self, files: Mapping[Path, bytes | None]) -> bool:
        """`files` maps each path to its content, or to None if there is no such file."""
        return self._file.read() == _digests(files)

    def grant(self, files: Mapping[Path, bytes | None]) -> None:
        with self._file.editing() as digests:
            digests[:] = _digests(files)


class ProjectFiles(Frozen):
    """Each maps a path to its content, or to None if there is no such file."""

    own: Mapping[Path, bytes | None]
    """`.tandem/config.toml`, `.mcp.json`, and the files that their hooks name."""
    claude: Mapping[Path, bytes | None]
    """Claude Code's settings and their hooks' files, if `claude_settings` would use them."""

    @property
    def present(self) -> list[Path]:
        return [path for path, data in {**self.own, **self.claude}.items() if data is not None]


class ProjectTrust:
    """Two records, so that neither group of files gains or loses trust through the other."""

    def __init__(self, folder: Path) -> None:
        self.own, self.claude = Trust(folder), Trust(folder, "trust-claude.json")

    def grant(self, files: ProjectFiles) -> None:
        self.own.grant(files.own)
        self.claude.grant(files.claude)


def _digests(files: Mapping[Path, bytes | None]) -> list[str]:
    return [
        f"{hashlib.sha256(data).hexdigest()} {path}"
        for path, data in sorted(files.items())
        if data is not None
    ]
