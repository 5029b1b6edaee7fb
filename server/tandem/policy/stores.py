"""The user's stored choices: the projects that they trust, and the rules of `Always allow`."""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Generator, Iterable, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from tandem.frozen import Frozen

from .rules.syntax import SAVED, Rule, RuleError

VERSION = 1
LOCK_SECONDS = 10


class StoredError(Exception):
    """A stored file cannot be used, and was left as it is. The message names it."""


class StoredList:
    """A list of strings under one key."""

    def __init__(self, path: Path, key: str) -> None:
        self.path = path
        self._key = key

    def read(self) -> list[str]:
        try:
            data: Any = json.loads(self.path.read_bytes())
            version, items = data["version"], data.get(self._key)
        except FileNotFoundError:
            return []
        except OSError as error:
            raise StoredError(f"Cannot read {self.path}: {error.strerror}") from error
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise self._damaged() from error
        if isinstance(version, int) and version > VERSION:
            raise StoredError(f"{self.path} was written by a newer Tandem. Upgrade to use it.")
        if version != VERSION or not isinstance(items, list):
            raise self._damaged()
        if not all(isinstance(item, str) for item in cast(list[object], items)):
            raise self._damaged()
        return cast(list[str], items)

    @contextmanager
    def editing(self) -> Generator[list[str]]:
        """Change the list in place. The file is locked meanwhile, and replaced atomically."""
        from filelock import FileLock

        try:
            for folder in (*reversed(self.path.parent.parents), self.path.parent):
                if not folder.exists():
                    folder.mkdir(mode=0o700, exist_ok=True)
            with FileLock(f"{self.path}.lock", timeout=LOCK_SECONDS, mode=0o600):
                items = self.read()
                yield items
                self._write(items)
        except OSError as error:
            raise StoredError(f"Cannot write {self.path}: {error.strerror or error}") from error

    def _write(self, items: list[str]) -> None:
        descriptor, name = tempfile.mkstemp(dir=self.path.parent, prefix=self.path.name)
        try:
            with open(descriptor, "w", encoding="utf-8") as file:
                json.dump({"version": VERSION, self._key: items}, file, indent=2)
                file.flush()
                os.fsync(descriptor)
            os.replace(name, self.path)
        finally:
            Path(name).unlink(missing_ok=True)

    def _damaged(self) -> StoredError:
        return StoredError(f"{self.path} is damaged. Repair or delete it.")


class SavedRules:
    """The rules that `Always allow` has saved for a project."""

    def __init__(self, folder: Path) -> None:
        """`folder` is the project's private state folder, which the model cannot write to."""
        self._file = StoredList(folder / "allowed.json", "allow")

    def load(self) -> tuple[Rule, ...]:
        try:
            return tuple(_loaded(text) for text in self._file.read())
        except RuleError as error:
            raise StoredError(f"{self._file.path}: {error}") from error

    def add(self, rules: Iterable[Rule]) -> None:
        with self._file.editing() as texts:
            texts[:] = dict.fromkeys([*texts, *map(str, rules)])

    def texts(self) -> list[str]:
        """As they are stored, so one that no longer loads can still be seen and removed."""
        return self._file.read()

    def remove(self, text: str) -> None:
        with self._file.editing() as texts:
            texts[:] = [each for each in texts if each != text]


def _loaded(text: str) -> Rule:
    rule = Rule.load(text, SAVED)
    if rule.kind not in ("read", "write"):
        return rule
    # A saved path names one file. Older versions left its braces unescaped.
    pattern = re.sub(r"(\\.)|\{", lambda found: found[1] or r"\{", rule.pattern)
    return Rule(rule.kind, pattern, SAVED)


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
