"""File changes as the journal stores them: each content once, by its hash."""

import hashlib
import os
import sqlite3
import stat
from pathlib import Path
from typing import Any

from tandem.workspace.disk.files import FileState
from tandem.workspace.stage import Change

from .database import Database

CHANGE_COLUMNS = "path, base, base_mode, new, new_mode, moved_from"
_SELECT = """SELECT path, base_mode, new_mode, moved_from,
    (SELECT rowid FROM blobs WHERE hash = base) AS base_row,
    (SELECT rowid FROM blobs WHERE hash = new) AS new_row"""

# Contents go through `blobopen`, since SQLite makes two more copies of a value in a statement.


def store_blob(connection: sqlite3.Connection, chat: str, data: bytes) -> bytes:
    """Returns the hash. The content stays until every chat that stored it is deleted."""
    digest = hashlib.sha256(data).digest()
    if not connection.execute("SELECT 1 FROM blobs WHERE hash = ?", (digest,)).fetchone():
        added = connection.execute("INSERT INTO blobs VALUES (?, zeroblob(?))", (digest, len(data)))
        with connection.blobopen("blobs", "data", added.lastrowid or 0) as blob:
            blob.write(data)
    connection.execute("INSERT OR IGNORE INTO blob_uses VALUES (?, ?)", (chat, digest))
    return digest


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
            values += store_blob(connection, chat, state.data), state.mode | kind
    return *values, change.moved_from and store_path(change.moved_from, root)


async def load_changes(database: Database, root: Path, source: str, *values: Any) -> list[Change]:
    """`source` is the query from its FROM on, over a table that has `CHANGE_COLUMNS`."""

    def load(connection: sqlite3.Connection) -> list[Change]:
        return [
            Change(
                load_path(row["path"], root),
                _state(connection, row["base_row"], row["base_mode"]),
                _state(connection, row["new_row"], row["new_mode"]),
                load_path(row["moved_from"], root) if row["moved_from"] else None,
            )
            for row in connection.execute(f"{_SELECT} {source}", values).fetchall()
        ]

    return await database.read_together(load)


def store_path(path: Path, root: Path) -> bytes:
    """Relative to the project if it lies inside, so that the project can be moved."""
    return os.fsencode(path.relative_to(root) if root in path.parents else path)


def load_path(stored: bytes, root: Path) -> Path:
    return root / os.fsdecode(stored)


def _state(connection: sqlite3.Connection, row: int | None, mode: int) -> FileState | None:
    if row is None:
        return None
    with connection.blobopen("blobs", "data", row, readonly=True) as blob:
        return FileState(blob.read(), stat.S_IMODE(mode), stat.S_ISLNK(mode))
