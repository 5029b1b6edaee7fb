"""The durable record of a write-out, from which the disk is put back."""

import base64
import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tandem.workspace.files import FileState, write_state

FILE = "written-out.json"
_FORMAT = 1


class RecordError(Exception):
    """The record cannot be understood. It is left as it is."""


@dataclass(frozen=True)
class Entry:
    path: Path
    before: FileState | None
    """What the disk held."""
    typed: FileState | None
    """What the user had, unsaved typing included."""
    written: FileState | None
    stamp: int
    """The modification time of `written`."""


@dataclass(frozen=True)
class Record:
    entries: list[Entry]
    made: list[Path]
    """The folders that did not exist."""

    def save(self, folder: Path) -> None:
        entries = [
            {
                "path": str(entry.path),
                "stamp": entry.stamp,
                "states": [_dump(state) for state in (entry.before, entry.typed, entry.written)],
            }
            for entry in self.entries
        ]
        stored = {"format": _FORMAT, "entries": entries, "made": [str(f) for f in self.made]}
        write_state(folder / FILE, FileState(json.dumps(stored).encode(), 0o600))
        sync_folder(folder)

    @staticmethod
    def load(folder: Path) -> "Record":
        file = folder / FILE
        try:
            stored = json.loads(file.read_bytes())
            if stored["format"] > _FORMAT:
                raise RecordError(f"{file} is from a newer Tandem. Run that one to restore it.")
            entries = [_entry(entry) for entry in stored["entries"]]
            return Record(entries, [Path(name) for name in stored["made"]])
        except (ValueError, KeyError, TypeError) as error:
            raise RecordError(
                f"{file} is damaged, so staged edits may have been left on disk. "
                "Check the project's files, then delete it."
            ) from error


def sync_folder(folder: Path) -> None:
    """Make a rename in the folder survive a power cut."""
    if sys.platform != "win32" and folder.is_dir():
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def _dump(state: FileState | None) -> list[Any] | None:
    return state and [base64.b64encode(state.data).decode(), state.mode, state.link]


def _entry(stored: dict[str, Any]) -> Entry:
    before, typed, written = (
        FileState(base64.b64decode(state[0]), state[1], state[2]) if state else None
        for state in stored["states"]
    )
    return Entry(Path(stored["path"]), before, typed, written, stored["stamp"])
