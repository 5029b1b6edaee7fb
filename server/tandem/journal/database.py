"""The SQLite file, behind one thread, so that waiting for it never holds up the event loop."""

import asyncio
import errno
import json
import logging
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

from tandem.core.ports import RecordingFailed
from tandem.key_redaction import redact
from tandem.wording import well_formed

from .schema import MIGRATIONS, Migration

log = logging.getLogger(__name__)

T = TypeVar("T")
Statement = tuple[str, Sequence[Any]]
Write = Statement | Callable[[sqlite3.Connection], None]
"""A function runs inside the transaction. Secrets are not removed from what it stores."""

BUSY_SECONDS = 10
UNREADABLE = "one of its records cannot be read"

_CAUSES = {
    "SQLITE_FULL": "the disk is full",
    "SQLITE_BUSY": "it is locked by another process",
    "SQLITE_LOCKED": "it is locked by another process",
    "SQLITE_READONLY": "it is read-only",
    "SQLITE_CORRUPT": "it is corrupt; move it away to start a new one",
    "SQLITE_NOTADB": "it is corrupt; move it away to start a new one",
    "SQLITE_IOERR": "the disk is full or failing",
    "SQLITE_CANTOPEN": "it cannot be opened, and may be read-only",
}
_SYSTEM_CAUSES = {
    errno.ENOSPC: "the disk is full",
    errno.EROFS: "it is read-only",
    errno.EACCES: "it is read-only for this user",
}
_DAMAGED_VALUE = ("malformed JSON", "Could not decode to UTF-8")
"""SQLite has no error code for these."""


class Damaged(RecordingFailed):
    """A row cannot be read, which concerns its own chat alone."""

    def __init__(self, cause: str, chat: str | None = None) -> None:
        super().__init__(
            f"{f'Chat {chat}' if chat else 'The chat'} is damaged in Tandem's journal: {cause}. "
            f"Other chats can still be used. `tandem delete {chat or 'ID'}` removes this one."
        )
        self.cause = cause


class Corrupt(RecordingFailed):
    """SQLite finds its own structures damaged, such as a table or the search index."""


class Database:
    """Every failure is a `RecordingFailed`. `secrets` are removed from text values."""

    def __init__(
        self,
        path: Path,
        secrets: Sequence[str] = (),
        migrations: Sequence[Migration] = MIGRATIONS,
    ) -> None:
        self.path = path
        self._secrets = secrets
        self._migrations = migrations
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="journal")
        self._connection: sqlite3.Connection | None = None
        self._waiting: list[Write] = []
        self._timer: asyncio.TimerHandle | None = None

    async def read(self, sql: str, *values: Any) -> list[sqlite3.Row]:
        return await self.scan(list, sql, *values)

    async def scan(self, take: Callable[[Iterator[sqlite3.Row]], T], sql: str, *values: Any) -> T:
        """Rows are fetched only as `take` asks for them. It runs in the journal's thread."""
        given = [self._storable(value) for value in values]

        def scan(connection: sqlite3.Connection) -> T:
            with closing(connection.execute(sql, given)) as rows:
                return take(rows)

        return await self._submit(scan)

    async def read_together(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """All that `work` reads is of one moment. It runs in the journal's thread."""

        def read(connection: sqlite3.Connection) -> T:
            with connection:
                connection.execute("BEGIN")
                return work(connection)

        return await self._submit(read)

    async def write(self, *writes: Write) -> int:
        """Do these as one transaction, and return the id that the last statement inserted."""
        return await self._submit(partial(self._transact, writes))

    async def write_durably(self, *writes: Write) -> None:
        """Like `write`, which survives a crash, but these survive a power cut too."""

        def write(connection: sqlite3.Connection) -> None:
            connection.execute("PRAGMA synchronous = FULL")
            try:
                self._transact(writes, connection)
            finally:
                connection.execute("PRAGMA synchronous = NORMAL")

        await self._submit(write)

    def write_soon(self, *writes: Write, within: float = 0) -> None:
        """Like `write`, and in order with it, but nobody waits: a failure is only logged.

        For `within` seconds they can wait to go to the thread with the next read or write.
        """

        def submit() -> None:
            self._thread.submit(self._write_unawaited, self._take_waiting())

        self._waiting += writes
        if within:
            self._timer = self._timer or asyncio.get_running_loop().call_later(within, submit)
        else:
            submit()

    async def shrink(self) -> None:
        """Give the space of deleted rows back to the file system."""

        def shrink(connection: sqlite3.Connection) -> None:
            if connection.execute("PRAGMA auto_vacuum").fetchone()[0]:
                connection.executescript("PRAGMA incremental_vacuum")
            else:  # a file from format 1 has to be rewritten once
                connection.executescript("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

        await self._submit(shrink)

    async def close(self) -> None:
        if self._connection or self._waiting:
            await self._submit(sqlite3.Connection.close)
            self._connection = None
        self._thread.shutdown()

    def failure(self, error: sqlite3.Error | OSError) -> RecordingFailed:
        if str(error).startswith(_DAMAGED_VALUE):
            return Damaged(UNREADABLE)
        name: str = getattr(error, "sqlite_errorname", "")
        if isinstance(error, OSError):
            cause = _SYSTEM_CAUSES.get(error.errno or 0)
        else:
            cause = next((text for code, text in _CAUSES.items() if name.startswith(code)), None)
        detail = f"{cause} ({error})" if cause else str(error)
        kind = Corrupt if name.startswith("SQLITE_CORRUPT") else RecordingFailed
        return kind(f"Tandem cannot use its journal, {self.path}: {detail}.")

    async def _submit(self, work: Callable[[sqlite3.Connection], T]) -> T:
        def in_order(waiting: Sequence[Write]) -> T:
            self._write_unawaited(waiting)
            return self._attempt(work)

        submitted = self._thread.submit(in_order, self._take_waiting())
        # Shielded, so that cancelling the caller does not drop a write that is still queued.
        return await asyncio.shield(asyncio.wrap_future(submitted))

    def _take_waiting(self) -> list[Write]:
        if self._timer:
            self._timer.cancel()
        waiting, self._waiting, self._timer = self._waiting, [], None
        return waiting

    def _write_unawaited(self, writes: Sequence[Write]) -> None:
        try:
            if writes:
                self._attempt(partial(self._transact, writes))
        except RecordingFailed as error:
            log.warning("%s", error)

    def _attempt(self, work: Callable[[sqlite3.Connection], T]) -> T:
        try:
            self._connection = self._connection or self._connect()
            return work(self._connection)
        except json.JSONDecodeError as error:
            raise Damaged(UNREADABLE) from error
        except (sqlite3.Error, OSError) as error:
            raise self.failure(error) from error

    def _transact(self, writes: Sequence[Write], connection: sqlite3.Connection) -> int:
        with connection:
            cursor = connection.execute("BEGIN IMMEDIATE")
            for write in writes:
                if callable(write):
                    write(connection)
                else:
                    cursor.execute(write[0], [self._storable(value) for value in write[1]])
            return cursor.lastrowid or 0

    def _storable(self, value: Any) -> Any:
        return well_formed(redact(value, self._secrets)) if isinstance(value, str) else value

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.path.exists():
            self.path.touch(mode=0o600)
        connection = sqlite3.connect(self.path, timeout=BUSY_SECONDS, isolation_level=None)
        try:
            connection.execute("PRAGMA secure_delete = ON")
            if self._version(connection) < len(self._migrations):
                self._migrate(connection)
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute("PRAGMA journal_size_limit = 4000000")  # or the WAL never shrinks
            connection.execute("PRAGMA foreign_keys = ON")
        except BaseException:
            connection.close()
            raise
        connection.row_factory = sqlite3.Row
        return connection

    def _version(self, connection: sqlite3.Connection) -> int:
        with closing(connection.execute("PRAGMA user_version")) as cursor:
            version: int = cursor.fetchone()[0]
        if version > len(self._migrations):
            raise RecordingFailed(
                f"The journal {self.path} has format version {version}, from a newer Tandem. "
                "It was left untouched; upgrade Tandem to use it."
            )
        return version

    def _migrate(self, connection: sqlite3.Connection) -> None:
        # SQLite does not wait for its own locks while it switches to WAL.
        with FileLock(f"{self.path}.lock", timeout=BUSY_SECONDS, mode=0o600):
            if not self._version(connection):
                connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
            connection.execute("PRAGMA journal_mode = WAL")
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                for migration in self._migrations[self._version(connection) :]:
                    for step in migration:
                        if isinstance(step, str):
                            connection.execute(step)
                        else:
                            step(connection)
                connection.execute(f"PRAGMA user_version = {len(self._migrations)}")
