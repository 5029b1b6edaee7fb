"""Where the user's set-up is, how it is read without exposing a secret, and what became of it."""

import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal, cast

from tandem.errors import ConfigError
from tandem.frozen import Frozen
from tandem.workspace.text.file_text import FileText

MOST_BYTES = 1_000_000
MOST_FOLDERS = 500

Json = dict[str, Any]


class Locations(Frozen):
    """Where the files are. In each list, an earlier place hides a later one."""

    root: Path
    config: Path
    """The folder of Tandem's `config.toml`."""

    @property
    def claude(self) -> Path:
        return _user_folder("CLAUDE_CONFIG_DIR", ".claude")

    @property
    def codex(self) -> Path:
        return _user_folder("CODEX_HOME", ".codex")

    @property
    def user_instructions(self) -> list[Path]:
        codex = [self.codex / "AGENTS.override.md", self.codex / "AGENTS.md"]
        return [self.config / "AGENTS.md", *codex, self.claude / "CLAUDE.md"]

    def in_project(self, name: str) -> list[Path]:
        """The project's folders called `skills`, `commands` or `agents`."""
        return [self.root / folder / name for folder in (".agents", ".claude", ".codex")]

    def of_user(self, name: str) -> list[Path]:
        folders = (self.config, Path.home() / ".agents", self.claude, self.codex)
        return [folder / name for folder in folders]

    @property
    def user_settings(self) -> Path:
        return self.claude / "settings.json"

    @property
    def project_settings(self) -> list[Path]:
        files = [self.root / ".claude" / name for name in ("settings.json", "settings.local.json")]
        # The project may be the home folder.
        return [file for file in files if file != self.user_settings]


def _user_folder(variable: str, name: str) -> Path:
    chosen = os.path.expanduser(os.environ.get(variable, ""))
    return Path(chosen) if os.path.isabs(chosen) else Path.home() / name


class Unusable(Exception):
    """A file cannot be used. The message says why, to follow the file's name."""


class Reader(Frozen):
    """Reads for the project or for the user, whose files may lead to different places."""

    may_read: Callable[[Path], bool]
    """Given a path with its links resolved."""
    refusal: str

    def text(self, path: Path) -> str:
        target = Path(os.path.realpath(path))
        if not self.may_read(target):
            raise Unusable(self.refusal)
        try:
            size = target.stat().st_size
            if not target.is_file() or size > MOST_BYTES:
                raise Unusable(f"it is not a file of at most {MOST_BYTES:,} bytes")
            text = FileText.decode(target.read_bytes(), target)
        except OSError as error:
            raise Unusable(f"it cannot be read: {error.strerror}") from error
        if text.binary:
            raise Unusable("it is not text")
        return text.plain

    def markdown_files(self, folder: Path, suffixes: tuple[str, ...] = (".md",)) -> Iterator[Path]:
        """At any depth, in order of name. Raises `Unusable` for a folder that it must leave out."""
        seen: set[str] = set()
        for parent, folders, names in os.walk(folder, onerror=_unlisted, followlinks=True):
            target = os.path.realpath(parent)
            if target in seen:
                folders.clear()
                continue
            seen.add(target)
            if len(seen) > MOST_FOLDERS:
                raise Unusable(f"it has more than {MOST_FOLDERS} folders")
            if os.path.islink(parent) and not self.may_read(Path(target)):
                folders.clear()
                yield Path(parent)  # reading it fails, and so reports the link
                continue
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            visible = (name for name in sorted(names) if not name.startswith("."))
            yield from (Path(parent, name) for name in visible if name.endswith(suffixes))


def names_in(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError as error:
        _unlisted(error)
        return []


def _unlisted(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise Unusable(f"{error.filename} cannot be listed: {error.strerror}")


class Finding(Frozen):
    """What became of each file that was found, for `doctor` and for a run's warnings."""

    status: Literal["used", "unused", "problem"]
    """`unused` is for `doctor` alone. A `problem` is also a warning in each run."""
    path: Path
    text: str

    def described(self, root: Path) -> str:
        return f"{short_name(self.path, root)}: {self.text}"


def short_name(path: Path, root: Path) -> str:
    """Relative to the project, or else to the home folder."""
    for folder, prefix in ((root, ""), (Path.home(), "~/")):
        if path.is_relative_to(folder):
            return prefix + path.relative_to(folder).as_posix()
    return str(path)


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
