"""A look at the journal that needs none of Tandem's other modules, and changes nothing."""

import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

FILE = "journal.sqlite3"


def file_status(journal: Path) -> list[tuple[int, int]]:
    """It differs after each write. Empty if there is no journal."""
    found: list[tuple[int, int]] = []
    for path in (journal, f"{journal}-wal"):
        try:
            status = os.stat(path)
        except OSError:
            break
        found.append((status.st_mtime_ns, status.st_size))
    return found


def has_edits_or_findings(journal: Path, roots: Sequence[Path], *, edits: bool) -> bool:
    """False too if the journal cannot be read, which the next command reports."""
    import sqlite3  # a server that finds no journal never needs it

    rows = ["staged ON"] if edits else []
    rows.append("findings ON closed IS NULL AND")  # last, since an older journal has no such table
    query = "SELECT 1 FROM chats JOIN {} chat = chats.id WHERE project = ? LIMIT 1"
    try:
        with closing(sqlite3.connect(f"{journal.as_uri()}?mode=rw", uri=True)) as connection:
            return any(
                connection.execute(query.format(each), [os.fsencode(root)]).fetchall()
                for each in rows
                for root in roots
            )
    except sqlite3.Error:
        return False
