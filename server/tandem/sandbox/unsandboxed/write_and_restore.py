"""Writes staged files to the disk, and restores the disk afterwards."""

import glob
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from tandem.workspace.disk.files import FileState, sync_folder
from tandem.workspace.disk.links import diverted
from tandem.workspace.disk.metadata import read_metadata, write_metadata
from tandem.workspace.disk.replace import (
    Changed,
    recover,
    remove_if_empty,
    replace_file,
    set_aside,
    state_at,
)
from tandem.workspace.merge.three_way import merge

from ..shared.mtimes import later_than
from .write_out_record import FILE, Entry, Folder, Record

_TRIES = 8
_PYTHON_CACHE = "__pycache__"

ByUser = Callable[[Path, FileState | None], bool]
"""Whether the user may have saved this, rather than the command."""


@dataclass
class Restored:
    displaced: dict[Path, FileState | None] = field(default_factory=dict[Path, FileState | None])
    """Files in which the command changed staged lines. These versions belong in the stage."""
    untouched: list[Entry] = field(default_factory=list[Entry])
    """Files that had their original content: never written out, or reverted by the command."""
    notices: list[str] = field(default_factory=list[str])
    failed: list[Entry] = field(default_factory=list[Entry])
    """These are still written out, and still on record."""


def record_of(entries: list[Entry]) -> Record:
    """Add the folders that writing these out will make and remove."""
    written = [entry.path for entry in entries if entry.written]
    needed = {parent for path in written for parent in path.parents}
    needed |= {
        entry.path.with_name(_PYTHON_CACHE) for entry in entries if entry.path.suffix == ".py"
    }
    in_the_way = (
        Path(name) for path in written if _is_folder(path) for name, _, _ in os.walk(path)
    )
    removed = [Folder(f, stat.S_IMODE(f.stat().st_mode), read_metadata(f)) for f in in_the_way]
    return Record(entries, [folder for folder in needed if not _is_folder(folder)], removed)


def put_out(record: Record, folder: Path, reached: list[Entry]) -> None:
    """Adds to `reached` each entry that may be on the disk, even if this raises."""
    record.save(folder)
    for entry in sorted(record.entries, key=lambda entry: entry.written is not None):
        reached.append(entry)
        try:
            replace_file(entry.path, entry.before, entry.written, folder, modified_ns=entry.mtime)
        except Changed:
            reached.pop()
            raise
        _remove_compiled(entry.path)


def put_back(record: Record, folder: Path, by_user: ByUser) -> Restored:
    """Safe to repeat, and at any point of `put_out`. What fails stays on record."""
    restored = Restored(notices=recover(folder))
    # New files go first, to make room where a file and a folder changed places.
    for entry in record.entries:
        if entry.before is None:
            _try_to_put_back(entry, folder, by_user, restored)
    for removed in record.removed:
        _make_again(removed)
    for entry in record.entries:
        if entry.before is not None:
            _try_to_put_back(entry, folder, by_user, restored)
    remove_if_empty({*record.made, *(made / _PYTHON_CACHE for made in record.made)})
    for parent in {entry.path.parent for entry in record.entries}:
        with suppress(OSError):
            sync_folder(parent)
    if restored.failed:
        with suppress(OSError):  # if this fails, the full record still works
            replace(record, entries=restored.failed).save(folder)
    else:
        (folder / FILE).unlink(missing_ok=True)
    return restored


def _try_to_put_back(entry: Entry, folder: Path, by_user: ByUser, restored: Restored) -> None:
    try:
        for _ in range(_TRIES):
            with suppress(Changed):
                return _put_back(entry, folder, by_user, restored)
        raise Changed(entry.path)
    except OSError as error:
        restored.failed.append(entry)
        notice = f"{entry.path} could not be put back ({error.strerror or error})."
        with suppress(OSError):  # the record has the earlier text too
            notice += f" {_earlier_text(entry, folder)}"
        restored.notices.append(f"{notice} Tandem will try again.")


def _put_back(entry: Entry, folder: Path, by_user: ByUser, restored: Restored) -> None:
    path, now = entry.path, state_at(entry.path)
    if now == entry.before:
        restored.untouched.append(entry)
        return
    wanted, displaced = entry.before, False
    if now != entry.written:
        saved = by_user(path, now)
        wanted = entry.typed if saved else entry.before
        merged = merge(entry.written, wanted, now, path)
        if saved and merged.conflict:
            what = "was changed while staged edits were written out, and may still hold them"
            restored.notices.append(f"{path} {what}. {_earlier_text(entry, folder)}")
            return
        # The change stays on disk only if it does not touch the staged lines.
        apart = merged.state == now or merge(wanted, entry.written, merged.state, path).state == now
        if saved or (apart and not merged.conflict):
            wanted = merged.state
        else:
            displaced = True
    if displaced and now:  # an editor that Tandem cannot see may have saved it
        copy = set_aside(path, now, folder)
        restored.notices.append(
            f"{path.name} changed while staged edits were written out. "
            f"If that was a save, it is in {copy}."
        )
    if wanted != now:
        mtime = later_than(entry.mtime, path.lstat().st_mtime_ns if now else 0)
        replace_file(
            path,
            now,
            wanted,
            folder,
            modified_ns=mtime,
            metadata=entry.metadata,
            even_read_only=True,
        )
        _remove_compiled(path)
    if displaced:
        restored.displaced[path] = now


def _make_again(folder: Folder) -> None:
    if os.path.lexists(folder.path) or diverted(folder.path):
        return
    with suppress(OSError):  # a file is still in its place, which is reported for that file
        folder.path.mkdir()
        os.chmod(folder.path, folder.mode)
        if folder.metadata:
            write_metadata(folder.path, folder.metadata)


def _remove_compiled(path: Path) -> None:
    """Remove the `.pyc` files, which a later version of the same size and second would reuse."""
    if path.suffix == ".py":
        with suppress(OSError):
            for compiled in list(
                path.with_name(_PYTHON_CACHE).glob(f"{glob.escape(path.stem)}.*.pyc")
            ):
                compiled.unlink()


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink() and not diverted(path)


def _earlier_text(entry: Entry, folder: Path) -> str:
    if entry.before is None:
        return "It did not exist before."
    return f"Its earlier text is in {set_aside(entry.path, entry.before, folder)}."
