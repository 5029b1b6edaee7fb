"""The durable record of a write-out, from which the disk is put back."""

import base64
import json
from dataclasses import field
from pathlib import Path
from typing import Any

from tandem.frozen import Frozen
from tandem.workspace.disk.files import FileState, sync_folder, write_state
from tandem.workspace.disk.metadata import Metadata
from tandem.workspace.disk.write_record import dump_state, load_state

FILE = "written-out.json"
_FORMAT = 1


class RecordError(Exception):
    """The record cannot be read, or its files cannot be restored. It stays on disk."""


class Entry(Frozen):
    path: Path
    before: FileState | None
    """What the disk held."""
    typed: FileState | None
    """What the user had, unsaved typing included."""
    written: FileState | None
    mtime: int
    """The modification time of `written`."""
    metadata: Metadata | None = None
    """Of `before`, in case the file has to be created again."""


class Folder(Frozen):
    path: Path
    mode: int
    metadata: Metadata | None


class Record(Frozen):
    entries: list[Entry]
    made: list[Path]
    """The folders that did not exist."""
    removed: list[Folder] = field(default_factory=list[Folder])
    """The folders that a staged file replaces."""

    def save(self, folder: Path) -> None:
        entries = [
            {
                "path": str(entry.path),
                "stamp": entry.mtime,
                "states": [dump_state(each) for each in (entry.before, entry.typed, entry.written)],
                "metadata": _dump_metadata(entry.metadata),
            }
            for entry in self.entries
        ]
        stored = {
            "format": _FORMAT,
            "entries": entries,
            "made": [str(made) for made in self.made],
            "removed": [[str(f.path), f.mode, _dump_metadata(f.metadata)] for f in self.removed],
        }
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
            removed = [
                Folder(Path(name), mode, _load_metadata(metadata))
                for name, mode, metadata in stored.get("removed", [])
            ]
            return Record(entries, [Path(name) for name in stored["made"]], removed)
        except (ValueError, LookupError, TypeError) as error:
            raise RecordError(
                f"{file} is damaged, so staged edits may have been left on disk. "
                "Check the project's files, then delete it."
            ) from error


def _entry(stored: dict[str, Any]) -> Entry:
    before, typed, written = map(load_state, stored["states"])
    metadata = _load_metadata(stored.get("metadata"))
    return Entry(Path(stored["path"]), before, typed, written, stored["stamp"], metadata)


def _dump_metadata(metadata: Metadata | None) -> list[Any] | None:
    if metadata is None:
        return None
    attributes = {
        name: base64.b64encode(data).decode() for name, data in metadata.attributes.items()
    }
    return [metadata.owner, metadata.group, attributes]


def _load_metadata(stored: list[Any] | None) -> Metadata | None:
    if stored is None:
        return None
    owner, group, attributes = stored
    return Metadata(
        owner, group, {name: base64.b64decode(text) for name, text in attributes.items()}
    )
