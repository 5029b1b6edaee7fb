"""The record of a write-out, from which it is judged and taken back, after a crash too."""

import base64
import glob
import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tandem.frozen import Frozen
from tandem.workspace.disk.files import FileState, sync_folder, write_state
from tandem.workspace.disk.names import diverted, respell_folders
from tandem.workspace.disk.replace import remove_if_empty, replace_file, set_aside, state_at
from tandem.workspace.disk.syscalls import Metadata, write_metadata
from tandem.workspace.disk.write_record import WRITE_OUT, dump_state, load_state
from tandem.workspace.merge.moves import respellings
from tandem.workspace.merge.three_way import merge
from tandem.workspace.stage import Change
from tandem_tools.contract import ToolError

from ..git.index import Git, IndexChanges, make_changes, reverse
from ..layers.staged import later_than

_FORMAT = 2
PYTHON_CACHE = "__pycache__"


class Entry(Frozen):
    path: Path
    before: FileState | None
    """What the disk held."""
    typed: FileState | None
    """What the user had, unsaved typing included."""
    written: FileState | None
    metadata: Metadata | None = None
    """Of `before`, in case the file has to be created again."""


@dataclass
class Record:
    """It is kept in `folder`, the project's private one. Its methods block."""

    folder: Path
    chat: str | None
    """In which the edits can come to count as applied. With None, they are always taken back."""
    entries: list[Entry] = field(default_factory=list[Entry])
    made: list[Path] = field(default_factory=list[Path])
    """The folders that did not exist."""
    removed: list[tuple[Path, int, Metadata | None]] = field(default_factory=list[Any])
    """The folders that may have gone, each with its mode."""
    index: dict[str, IndexChanges] = field(default_factory=dict[str, IndexChanges])
    """What was done to each repository's index."""
    git: dict[str, str] = field(default_factory=dict[str, str])
    """Each repository's state when the command began."""

    def as_left(self) -> list[FileState | None]:
        """What each entry's file holds now. One that cannot be read counts as gone."""
        states: list[FileState | None] = [None] * len(self.entries)
        respelled = self._respelled()
        for number, entry in enumerate(self.entries):
            with suppress(OSError):
                states[number] = state_at(entry.path, respelled.get(entry.path))
        return states

    def is_untouched(self, *, after_crash: bool = False) -> bool:
        """Whether the files and git are as they were put there."""
        found = list(zip(self.entries, self.as_left(), strict=True))
        if after_crash:  # which may have come halfway out, or halfway back
            found = [(entry, now) for entry, now in found if now != entry.before]
        return all(now == entry.written for entry, now in found) and all(
            Git(Path(top)).state() == state for top, state in self.git.items()
        )

    def take_back(self, *, after_crash: bool = False) -> list[str]:
        """Returns notices. Safe to repeat. If it raises `ToolError`, the record stays."""
        notices, failures, respelled = list[str](), list[str](), self._respelled()

        def put_back(entry: Entry) -> None:
            try:
                notices.extend(self._put_back(entry, respelled.get(entry.path), after_crash))
            except OSError as error:
                failures.append(f"{entry.path} could not be put back ({error.strerror or error}).")

        # New files go first, to make room where a file and a folder changed places.
        for entry in (entry for entry in self.entries if not entry.before):
            put_back(entry)
        for folder, mode, metadata in sorted(self.removed, key=lambda each: each[0]):
            if not (os.path.lexists(folder) or diverted(folder)):
                with suppress(OSError):  # a file is still in its place, which is reported
                    folder.mkdir()
                    folder.chmod(mode)
                    if metadata:
                        write_metadata(folder, metadata)
        for entry in (entry for entry in self.entries if entry.before):
            put_back(entry)
        remove_if_empty({*self.made, *(made / PYTHON_CACHE for made in self.made)})
        if failures:
            again = f"Tandem will try again, unless you delete {self.folder / WRITE_OUT}."
            raise ToolError(" ".join([*notices, *failures, again]))
        for top, changes in self.index.items():
            self.git = {}  # so that a crash from here on does not look like the command's doing
            self.save()
            try:
                make_changes(reverse(changes), Git(Path(top)))
            except ToolError as error:
                notices.append(f"Git's index still has what the model added. {error}")
        self.remove()
        return notices

    def _put_back(self, entry: Entry, top: Path | None, after_crash: bool) -> list[str]:
        path, now = entry.path, state_at(entry.path, top)
        wanted, notices = entry.before, list[str]()
        if now != entry.before and now != entry.written and after_crash:
            # The user may have worked on it for days, so this is an ordinary undo.
            undone = merge(entry.written, entry.typed, now, path)
            if undone.conflict:
                copy = entry.before and set_aside(path, entry.before, self.folder)
                earlier = f"Its earlier text is in {copy}." if copy else "It did not exist before."
                return [f"{path} has changed, and may still hold staged edits. {earlier}"]
            wanted = undone.state
        elif now and now != entry.before and now != entry.written:
            copy = set_aside(path, now, self.folder)
            notices.append(
                f"{path.name} changed during a command. If that was a save, it is in {copy}."
            )
        if wanted != now:
            later = later_than(path.lstat().st_mtime_ns if now else 0)
            options: dict[str, Any] = {"metadata": entry.metadata, "even_read_only": True}
            replace_file(path, now, wanted, self.folder, modified_ns=later, **options)
            remove_compiled(path)
        if top and wanted:
            respell_folders(path, top)
        return notices

    def _respelled(self) -> dict[Path, Path]:
        """Both halves of each move that changes only case, with the folder that they share."""
        moves = respellings([Change(each.path, each.before, each.written) for each in self.entries])
        return {path: Path(os.path.commonpath(pair)) for pair in moves.items() for path in pair}

    def save(self) -> None:
        entries = [
            {
                "path": str(entry.path),
                "states": [dump_state(each) for each in (entry.before, entry.typed, entry.written)],
                "metadata": _dump_metadata(entry.metadata),
            }
            for entry in self.entries
        ]
        removed = [[str(path), mode, _dump_metadata(data)] for path, mode, data in self.removed]
        stored = {"format": _FORMAT, "entries": entries, "chat": self.chat, "removed": removed}
        stored |= {"made": list(map(str, self.made)), "index": self.index, "git": self.git}
        write_state(self.folder / WRITE_OUT, FileState(json.dumps(stored).encode(), 0o600))
        sync_folder(self.folder)

    def remove(self) -> None:
        for parent in {entry.path.parent for entry in self.entries}:
            with suppress(OSError):
                sync_folder(parent)
        (self.folder / WRITE_OUT).unlink(missing_ok=True)

    @staticmethod
    def load(folder: Path) -> "Record":
        """Format 1 has no chat and nothing about git."""
        file = folder / WRITE_OUT
        try:
            stored = json.loads(file.read_bytes())
            if stored["format"] > _FORMAT:
                raise ToolError(f"{file} is from a newer Tandem. Run that one to restore it.")
            return Record(
                folder,
                stored.get("chat"),
                list(map(_load_entry, stored["entries"])),
                list(map(Path, stored["made"])),
                [(Path(p), mode, _load_metadata(m)) for p, mode, m in stored.get("removed", [])],
                stored.get("index", {}),
                stored.get("git", {}),
            )
        except (ValueError, LookupError, TypeError) as error:
            raise ToolError(
                f"{file} is damaged, so staged edits may have been left on disk. "
                "Check the project's files, then delete it."
            ) from error


def remove_compiled(path: Path) -> None:
    """Remove the `.pyc` files, which a later version of the same size and second would reuse."""
    pattern = f"{PYTHON_CACHE}/{glob.escape(path.stem)}.*.pyc"
    with suppress(OSError):
        for compiled in list(path.parent.glob(pattern)) if path.suffix == ".py" else ():
            compiled.unlink()


def _load_entry(stored: dict[str, Any]) -> Entry:
    before, typed, written = map(load_state, stored["states"])
    return Entry(
        Path(stored["path"]), before, typed, written, _load_metadata(stored.get("metadata"))
    )


def _dump_metadata(metadata: Metadata | None) -> list[Any] | None:
    if metadata is None:
        return None
    attributes = {name: base64.b64encode(v).decode() for name, v in metadata.attributes.items()}
    return [metadata.owner, metadata.group, attributes]


def _load_metadata(stored: list[Any] | None) -> Metadata | None:
    if stored is None:
        return None
    owner, group, attributes = stored
    return Metadata(owner, group, {name: base64.b64decode(v) for name, v in attributes.items()})
