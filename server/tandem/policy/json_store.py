"""Small private JSON files with a format version."""

import json
import os
import tempfile
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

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
