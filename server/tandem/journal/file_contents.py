"""File changes as the journal stores them: each content once, by its hash."""

import hashlib
import os
import sqlite3
import stat
from pathlib import Path
from typing import Any

from tandem.workspace.disk.files import FileState
from tandem.workspace.stage import Change

from .database import UNREADABLE, Damaged, Database

CHANGE_COLUMNS = "path, base, base_mode, new, new_mode, moved_from"
_PIECE_BYTES = 2**20
_DEFAULT_MODE = 1 << 16
"""A bit above those of `st_mode`, for `FileState.default_mode`."""

# Contents go through `blobopen`, since SQLite makes two more copies of a value in a statement.


def store_blob(connection: sqlite3.Connection, chat: str, data: bytes) -> bytes:
    """Returns the hash. The content stays until every chat that stored it is deleted."""
    digest = hashlib.sha256(data).digest()
    row = _row_of(connection, digest)
    if row is None or not _holds(connection, row, data):  # damage must not spread to this chat
        connection.execute("DELETE FROM blobs WHERE hash = ?", (digest,))
        added = connection.execute("INSERT INTO blobs VALUES (?, zeroblob(?))", (digest, len(data)))
        with connection.blobopen("blobs", "data", added.lastrowid or 0) as blob:
            blob.write(data)
    connection.execute("INSERT OR IGNORE INTO blob_uses VALUES (?, ?)", (chat, digest))
    return digest


def load_blob(connection: sqlite3.Connection, digest: bytes, what: str) -> bytes:
    """`what` names the content in the error, if it is no longer what was stored."""
    if (row := _row_of(connection, digest)) is not None:
        with connection.blobopen("blobs", "data", row, readonly=True) as blob:
            data = blob.read()
        if hashlib.sha256(data).digest() == digest:
            return data
    raise Damaged(f"its copy of {what} is no longer what was stored, and was not used")


def store_change(
    connection: sqlite3.Connection, chat: str, root: Path, change: Change
) -> tuple[Any, ...]:
    """Store its contents, and return the values for `CHANGE_COLUMNS`."""
    values: list[Any] = [store_path(change.path, root)]
    for state in (change.base, change.new):
        if state is None:
            values += None, None
        else:
            kind = stat.S_IFLNK if state.link else stat.S_IFREG
            if state.default_mode:
                kind |= _DEFAULT_MODE
            values += store_blob(connection, chat, state.data), state.mode | kind
    return *values, change.moved_from and store_path(change.moved_from, root)


async def load_changes(database: Database, root: Path, source: str, *values: Any) -> list[Change]:
    """`source` is the query from its FROM on, over a table that has `CHANGE_COLUMNS`."""

    def load(connection: sqlite3.Connection) -> list[Change]:
        return [
            Change(
                load_path(row["path"], root),
                _state(connection, row, "base"),
                _state(connection, row, "new"),
                load_path(row["moved_from"], root) if row["moved_from"] else None,
            )
            for row in connection.execute(f"SELECT {CHANGE_COLUMNS} {source}", values).fetchall()
        ]

    return await database.read_together(load)


def store_path(path: Path, root: Path) -> bytes:
    """Relative to the project if it lies inside, so that the project can be moved."""
    return os.fsencode(path.relative_to(root) if root in path.parents else path)


def load_path(stored: bytes, root: Path) -> Path:
    if b"\0" in stored:
        raise Damaged(UNREADABLE)
    return root / os.fsdecode(stored)


def _state(connection: sqlite3.Connection, row: sqlite3.Row, side: str) -> FileState | None:
    if row[side] is None:
        return None
    data = load_blob(connection, row[side], row["path"].decode(errors="replace"))
    is_default, mode = divmod(row[f"{side}_mode"], _DEFAULT_MODE)
    return FileState(data, stat.S_IMODE(mode), stat.S_ISLNK(mode), bool(is_default))


def _row_of(connection: sqlite3.Connection, digest: bytes) -> int | None:
    found = connection.execute("SELECT rowid FROM blobs WHERE hash = ?", (digest,)).fetchone()
    return found[0] if found else None


def _holds(connection: sqlite3.Connection, row: int, data: bytes) -> bool:
    with connection.blobopen("blobs", "data", row, readonly=True) as blob:
        return len(blob) == len(data) and all(
            blob.read(_PIECE_BYTES) == data[start : start + _PIECE_BYTES]
            for start in range(0, len(data), _PIECE_BYTES)
        )
