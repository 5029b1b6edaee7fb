"""The lock under which a project's files change, and the record of a write that is unfinished."""

import asyncio
import base64
import errno
import json
import os
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .files import FileState, sync_folder

_FORMAT = 1
WRITE_OUT = "written-out.json"
"""The record of staged edits that are on the disk for a command."""

_POLL_SECONDS = 0.05


@dataclass
class Intent:
    file: Path
    """Where this record is kept."""
    path: Path
    old: FileState | None
    new: FileState | None
    made: list[Path]
    """The folders that the write needs, and that did not exist."""
    in_place: bool = False

    @property
    def draft(self) -> Path:
        """The new file while it is being written. It never holds anything of the user's."""
        return self.path.with_name(f".tandem-{self.file.stem.removeprefix('intent-')}.tmp")

    @property
    def spare(self) -> Path:
        """The finished draft, and then whatever that has displaced."""
        return self.draft.with_stem(f"{self.draft.stem}_spare")

    @staticmethod
    def of(path: Path, old: FileState | None, new: FileState | None, records: Path) -> "Intent":
        made = [folder for folder in path.parents if not os.path.lexists(folder)]
        return Intent(records / f"intent-{os.urandom(6).hex()}.json", path, old, new, made)

    def save(self) -> None:
        stored = {
            "format": _FORMAT,
            "path": str(self.path),
            "states": [dump_state(self.old), dump_state(self.new)],
            "made": [str(folder) for folder in self.made],
            "in_place": self.in_place,
        }
        self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(self.file, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(json.dumps(stored).encode())
            if self.in_place:  # only then could a power cut leave the file half written
                file.flush()
                os.fsync(file.fileno())
                sync_folder(self.file.parent)

    @staticmethod
    def load(file: Path) -> "Intent | None":
        """None if the record was cut short, in which case the write had not begun."""
        try:
            stored = json.loads(file.read_bytes())
        except ValueError:
            return None
        if stored["format"] > _FORMAT:
            raise OSError(errno.EINVAL, f"{file} is from a newer Tandem. Run that one first.")
        old, new = map(load_state, stored["states"])
        made = [Path(name) for name in stored["made"]]
        return Intent(file, Path(stored["path"]), old, new, made, stored["in_place"])


def unfinished(records: Path) -> list[Path]:
    return sorted(records.glob("intent-*.json"))


def needs_repair(records: Path) -> bool:
    return os.path.exists(records / WRITE_OUT) or bool(unfinished(records))


def dump_state(state: FileState | None) -> list[Any] | None:
    return state and [base64.b64encode(state.data).decode(), state.mode, state.link]


def load_state(stored: list[Any] | None) -> FileState | None:
    return FileState(base64.b64decode(stored[0]), stored[1], stored[2]) if stored else None


@asynccontextmanager
async def project_lock(folder: Path, *, wait: bool = True) -> AsyncGenerator[bool]:
    """The lock under which a project's files change: one apply or write-out at a time.

    `folder` is the project's private one. Yields whether it is held. Raises `OSError`.
    """
    from filelock import FileLock

    await asyncio.to_thread(folder.mkdir, parents=True, exist_ok=True, mode=0o700)
    lock = FileLock(folder / "turn.lock", thread_local=False)
    try:
        while True:
            with suppress(TimeoutError):
                lock.acquire(blocking=False)
            if lock.is_locked or not wait:
                break
            await asyncio.sleep(_POLL_SECONDS)  # a file lock has nothing to wait on
        yield lock.is_locked
    finally:
        lock.release()
