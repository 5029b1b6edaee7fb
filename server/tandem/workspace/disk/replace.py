"""The one way to change a file of the user's: check it, record the intent, then replace it.

A complete draft is exchanged with the file, and the file that comes out is compared once more.
If it holds a save that arrived at the last moment, it is put back. Where a new file could not
stand in for the old one, the old one is overwritten instead, and the record can restore it.
"""

import errno
import hashlib
import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from .files import FileState, open_no_follow, read_state, write_new, write_state
from .names import diverted, is_misspelled
from .syscalls import (
    Metadata,
    exchange,
    exclusively,
    is_open_for_writing,
    read_metadata,
    rename_if_absent,
    write_metadata,
)
from .write_record import Intent, unfinished

READ_ONLY = "it is read-only; make it writable with `chmod u+w`, and try again"


class Changed(OSError):
    """The file was not what the caller had seen, so it was left alone."""

    def __init__(self, path: Path) -> None:
        super().__init__(errno.EBUSY, "it changed just now", str(path))


def replace_file(
    path: Path,
    old: FileState | None,
    new: FileState | None,
    records: Path,
    *,
    modified_ns: int | None = None,
    metadata: Metadata | None = None,
    even_read_only: bool = False,
) -> None:
    """Turn `old` into `new`, where None is no file. Raises `Changed`, or another `OSError`.

    `records` is a private folder, on which `recover` must not run meanwhile. It holds `old` only
    until this returns, so keeping it for an undo is up to the caller. A file that is replaced
    keeps its metadata. One that is created gets `metadata`, as far as that is permitted.
    """
    _check(path, old)
    if old == new:
        return
    if not even_read_only and is_read_only(path, old, new):
        raise PermissionError(errno.EACCES, READ_ONLY, str(path))
    intent = Intent.of(path, old, new, records)
    try:
        _perform(intent, modified_ns, metadata)
    except OSError as error:
        notices: list[str] = []
        if isinstance(error, Changed):
            intent.in_place = False  # nothing was overwritten, so nothing may be rolled back
        with suppress(OSError):  # the record stays, and `recover` tries again
            notices = _clean_up(intent, failed=True)
        if notices:
            raise OSError(error.errno, " ".join(notices), str(path)) from error
        # If only the tidying up failed, the caller has to know that the file did change.
        if isinstance(error, Changed) or read_state(path) != new:
            raise
    else:
        with suppress(OSError):
            intent.file.unlink()


def recover(records: Path) -> list[str]:
    """Clean up after writes that were interrupted, and return notices for the user.

    Each file is left whole, and no draft is left. If this raises, the record is still there.
    """
    notices: list[str] = []
    for file in unfinished(records):
        if intent := Intent.load(file):
            notices += _clean_up(intent, failed=False)
        else:
            file.unlink()
    return notices


def is_read_only(path: Path, old: FileState | None, new: FileState | None) -> bool:
    """Whether this would put other bytes in a read-only file, without making it writable."""
    if old is None or new is None or old.link or old.data == new.data:
        return False
    if not new.link and new.mode & ~old.mode & stat.S_IWUSR:
        return False
    return not (old.mode & 0o222 and os.access(path, os.W_OK))  # root has access to anything


def state_at(path: Path, root: Path | None = None) -> FileState | None:
    """A file does not count if it lies behind a link, or if the disk spells its name otherwise."""
    return None if diverted(path) or is_misspelled(path, root) else read_state(path)


def remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in sorted(folders, reverse=True):
        if not diverted(folder):
            with suppress(OSError):
                folder.rmdir()


def set_aside(path: Path, state: FileState, records: Path) -> Path:
    """Keep a copy for the user. The same bytes always go to the same place."""
    digest = hashlib.sha256(os.fsencode(path) + b"\0" + state.data).hexdigest()
    copy = records / f"rescued-{digest[:12]}" / path.name
    copy.parent.mkdir(mode=0o700, exist_ok=True)
    write_state(copy, state)
    return copy


def _check(path: Path, old: FileState | None) -> None:
    if diverted(path):
        raise OSError(errno.ELOOP, "a folder on its path has become a link", str(path))
    if read_state(path) != old:
        raise Changed(path)


def _perform(intent: Intent, modified_ns: int | None, metadata: Metadata | None) -> None:
    old, new = intent.old, intent.new
    if new is None:
        _delete(intent)
    elif old is None:
        _create(intent, new, modified_ns, metadata)
    elif old.link or new.link:
        _write_draft(intent, new, modified_ns, None)
        if not _exchange(intent):
            os.replace(intent.spare, intent.path)
    elif old.data == new.data or not _replace_by_draft(intent, new, modified_ns):
        intent.in_place = True
        intent.save()
        _overwrite(intent.path, old, new, modified_ns)


def _delete(intent: Intent) -> None:
    intent.save()
    _check(intent.path, intent.old)
    os.rename(intent.path, intent.spare)
    if read_state(intent.spare) != intent.old:
        raise Changed(intent.path)
    intent.spare.unlink()


def _create(
    intent: Intent, new: FileState, modified_ns: int | None, metadata: Metadata | None
) -> None:
    _write_draft(intent, new, modified_ns, metadata)
    _check(intent.path, None)
    if intent.path.is_dir() and not intent.path.is_symlink():
        for folder, _, _ in os.walk(intent.path, topdown=False):
            os.rmdir(folder)  # empty folders in its place are removed
    try:
        rename_if_absent(intent.spare, intent.path)
    except FileExistsError:
        raise Changed(intent.path) from None


def _replace_by_draft(intent: Intent, new: FileState, modified_ns: int | None) -> bool:
    """False if a new file would lose the old one's other names, its writer or its metadata."""
    path = intent.path
    if sys.platform != "linux" or os.lstat(path).st_nlink > 1 or is_open_for_writing(path):
        return False
    if _write_draft(intent, new, modified_ns, read_metadata(path)) and _exchange(intent):
        return True
    intent.spare.unlink()
    return False


def _write_draft(
    intent: Intent, new: FileState, modified_ns: int | None, metadata: Metadata | None
) -> bool:
    """Leave the new file at `intent.spare`. False if it could not be given the metadata."""
    intent.save()
    intent.path.parent.mkdir(parents=True, exist_ok=True)
    write_new(intent.draft, new)
    complete = True
    if not new.link:
        if modified_ns is not None:
            os.utime(intent.draft, ns=(modified_ns, modified_ns))
        try:
            if metadata:
                write_metadata(intent.draft, metadata)
        except OSError as error:
            if error.errno not in (errno.EPERM, errno.EACCES, errno.EINVAL, errno.ENOTSUP):
                raise
            complete = False
        os.chmod(intent.draft, new.mode)
    os.rename(intent.draft, intent.spare)
    return complete


def _exchange(intent: Intent) -> bool:
    """False, and the file is untouched, if the file system cannot exchange files."""
    _check(intent.path, intent.old)
    if not exchange(intent.spare, intent.path):
        return False
    # A program that opened the file just before the exchange has yet to write its save.
    if not intent.spare.is_symlink() and is_open_for_writing(intent.spare):
        exchange(intent.spare, intent.path)
        raise Changed(intent.path)
    if read_state(intent.spare) != intent.old:
        raise Changed(intent.path)
    intent.spare.unlink()
    return True


def _overwrite(path: Path, old: FileState, new: FileState, modified_ns: int | None = None) -> None:
    _check(path, old)
    if old.data != new.data:
        if not os.access(path, os.W_OK):
            os.chmod(path, old.mode | stat.S_IWUSR)
        with open(path, "r+b", opener=open_no_follow) as file:
            with exclusively(file.fileno()):
                if file.read() != old.data:
                    raise Changed(path)
                # The file grows first and shrinks last, so a full disk stops this before any harm.
                file.write(new.data[len(old.data) :])
                file.seek(0)
                file.write(new.data[: len(old.data)])
                if len(new.data) < len(old.data):
                    file.truncate()
                file.flush()
            os.fsync(file.fileno())
    if modified_ns is not None:
        with suppress(PermissionError):  # only the owner may choose a time
            os.utime(path, ns=(modified_ns, modified_ns))
    if stat.S_IMODE(os.lstat(path).st_mode) != new.mode:
        os.chmod(path, new.mode)


def _clean_up(intent: Intent, *, failed: bool) -> list[str]:
    """Safe to repeat, and at any point of `_perform`. The record goes last."""
    notices: list[str] = []
    if not diverted(intent.path):
        if os.path.lexists(intent.draft):
            intent.draft.unlink()
        notices += _clear_spare(intent)
        if intent.in_place and intent.old and intent.new:
            notices += _roll_back(intent, intent.old, intent.new, failed=failed)
        remove_if_empty(intent.made)
    intent.file.unlink(missing_ok=True)
    return notices


def _clear_spare(intent: Intent) -> list[str]:
    """A spare that is neither the old file nor the new one is a save, and goes back."""
    path, spare = intent.path, intent.spare
    ours = (None, intent.old, intent.new)
    if read_state(spare) not in ours and read_state(path) == intent.new:
        if intent.new is None:
            rename_if_absent(spare, path)
        else:
            exchange(spare, path)
    left = read_state(spare)
    if left is None:
        return []
    notices: list[str] = []
    if left not in ours:
        copy = set_aside(path, left, intent.file.parent)
        notices.append(f"{path} was saved while Tandem replaced it. That save is in {copy}.")
    spare.unlink()
    return notices


def _roll_back(intent: Intent, old: FileState, new: FileState, *, failed: bool) -> list[str]:
    """After a failure, even a file that reads as `new` may not have reached the disk."""
    now = read_state(intent.path)
    ours = {mode & 0o777 for mode in (old.mode, old.mode | stat.S_IWUSR, new.mode)}
    if now and now.mode & 0o777 not in ours:  # the user has changed the mode since
        old, new = replace(old, mode=now.mode), replace(new, mode=now.mode)
    if now is None or now == old or (now == new and not failed):
        return []
    if not now.link and (now.data == new.data or _is_half_written(now.data, old.data, new.data)):
        _overwrite(intent.path, now, old)
        return [] if failed else [f"Restored {intent.path}, which was left half written."]
    if failed:
        return []  # it was saved meanwhile
    copy = set_aside(intent.path, old, intent.file.parent)
    return [
        f"Writing {intent.path} was interrupted, and it has changed since. "
        f"Its earlier text is in {copy}."
    ]


def _is_half_written(now: bytes, old: bytes, new: bytes) -> bool:
    if len(now) < len(old):
        return False
    places = zip(now, zip_longest(old, new), strict=False)
    return len(now) <= max(len(old), len(new)) and all(byte in both for byte, both in places)
