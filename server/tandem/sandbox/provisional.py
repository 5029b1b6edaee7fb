"""Putting staged files on the disk, and taking them off again."""

import glob
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tandem.workspace.files import FileState, read_state, write_state
from tandem.workspace.merge import merge

from .record import FILE, Entry, Record, sync_folder
from .stamps import later_than

ByUser = Callable[[Path, FileState | None], bool]
"""Whether the user may have saved this, rather than the command."""


@dataclass
class Restored:
    displaced: dict[Path, FileState | None] = field(default_factory=dict[Path, FileState | None])
    """What a command made of staged lines. It belongs in the stage."""
    untouched: list[Entry] = field(default_factory=list[Entry])
    """Found as they were before: never written out, or the command took the edit off again."""
    notices: list[str] = field(default_factory=list[str])


def put_out(record: Record, folder: Path) -> None:
    record.save(folder)
    for entry in sorted(record.entries, key=lambda entry: entry.written is not None):
        if read_state(entry.path) != entry.before:
            raise OSError(f"{entry.path} changed just now")
        _write(entry.path, entry.written, entry.stamp)


def put_back(record: Record, folder: Path, by_user: ByUser) -> Restored:
    """Safe to repeat, and at any point of `put_out`. The record goes only when all is done."""
    restored = Restored()
    # New files go first, to make room where a file and a folder changed places.
    for entry in sorted(record.entries, key=lambda entry: entry.before is not None):
        try:
            _put_back(entry, folder, by_user, restored)
        except OSError as error:
            restored.notices.append(_rescue(entry, folder, f"could not be put back ({error})"))
    for made in sorted(record.made, reverse=True):
        with suppress(OSError):
            made.rmdir()
    for parent in {entry.path.parent for entry in record.entries}:
        with suppress(OSError):
            sync_folder(parent)
    (folder / FILE).unlink(missing_ok=True)
    return restored


def _put_back(entry: Entry, folder: Path, by_user: ByUser, restored: Restored) -> None:
    path, now = entry.path, read_state(entry.path)
    if now == entry.before:
        restored.untouched.append(entry)
        return
    wanted = entry.before
    if now != entry.written:
        saved = by_user(path, now)
        wanted = entry.typed if saved else entry.before
        merged = merge(entry.written, wanted, now)
        if saved and merged.conflict:
            what = "was changed while staged edits were written out, and may still hold them"
            restored.notices.append(_rescue(entry, folder, what))
            return
        # The change stays on disk only if it is wholly apart from the staged lines.
        apart = merged.state == now or merge(wanted, entry.written, merged.state).state == now
        if saved or (apart and not merged.conflict):
            wanted = merged.state
        else:
            restored.displaced[path] = now
            if now:  # an editor that Tandem cannot see may have saved it
                copy = _copy(path, now, folder)
                restored.notices.append(
                    f"If the change to {path.name} was a save, it is in {copy}."
                )
    if wanted != now:
        modified = path.lstat().st_mtime_ns if now else 0
        _write(path, wanted, later_than(entry.stamp, modified))


def _write(path: Path, state: FileState | None, stamp: int) -> None:
    if state and path.is_dir() and not path.is_symlink():
        for parent, _, _ in os.walk(path, topdown=False):
            os.rmdir(parent)
    write_state(path, state)
    if state and not state.link:
        os.utime(path, ns=(stamp, stamp))
    if path.suffix == ".py":
        # The version that is applied later may share this one's size and second.
        cache = path.parent / "__pycache__"
        with suppress(OSError):
            for compiled in list(cache.glob(f"{glob.escape(path.stem)}.*.pyc")):
                compiled.unlink()
            cache.rmdir()


def _rescue(entry: Entry, folder: Path, what: str) -> str:
    if entry.before is None:
        return f"{entry.path} {what}. It did not exist before."
    return f"{entry.path} {what}. Its earlier text is in {_copy(entry.path, entry.before, folder)}."


def _copy(path: Path, state: FileState, folder: Path) -> Path:
    copy = Path(tempfile.mkdtemp(prefix="rescued-", dir=folder), path.name)
    write_state(copy, state)
    return copy
