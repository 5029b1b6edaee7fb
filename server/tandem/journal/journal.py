"""The chats of all projects."""

import ctypes
import logging
import os
import struct
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tandem.core.ports import RecordingFailed
from tandem.errors import Refused
from tandem.frozen import Frozen

from .chat import Chat
from .database import Database
from .forks import deletion_of
from .peek import FILE
from .search import purge_deleted, write_to_index

log = logging.getLogger(__name__)

_AT_FDCWD = -100
_STATX_BTIME = 0x800
_STATX_BYTES, _BTIME_OFFSET = 256, 80


class Summary(Frozen):
    chat: str
    title: str
    updated: float
    reason: str | None
    """How its last run ended; None if that is still going, or crashed."""
    staged: int
    """How many files it has staged."""
    attempt_of: str | None
    """For an attempt that was not the best: the chat whose prompt it worked on."""
    running: bool
    """Whether its last run is still going, in any process."""


class Journal:
    def __init__(self, folder: Path, secrets: Sequence[str] = ()) -> None:
        self.database = Database(folder / FILE, secrets)

    def new(self, root: Path) -> Chat:
        """A chat that is not stored until `Chat.create`."""
        return Chat.new(self.database, root)

    async def find(self, chat: str) -> Chat | None:
        rows = await self.database.read("SELECT project FROM chats WHERE id = ?", chat)
        return Chat(self.database, chat, Path(os.fsdecode(rows[0][0]))) if rows else None

    async def roots(self) -> list[Path]:
        rows = await self.database.read("SELECT DISTINCT project FROM chats")
        return [Path(os.fsdecode(row["project"])) for row in rows]

    async def summaries(self, root: Path, limit: int | None) -> list[Summary]:
        """The project's chats, newest first."""
        rows = await self.database.read(
            """SELECT id, CAST(title AS BLOB), updated,
                   CASE WHEN EXISTS (SELECT 1 FROM runs WHERE chat = chats.id) THEN (
                       SELECT CAST(CASE WHEN json_valid(ended) THEN json_extract(ended, '$.reason')
                                        WHEN ended IS NOT NULL THEN 'error' END AS BLOB)
                       FROM runs WHERE chat = chats.id ORDER BY id DESC LIMIT 1
                   ) ELSE (  -- it has had only the user's own commands
                       SELECT CAST('done' AS BLOB) FROM mail WHERE chat = chats.id
                   ) END,
                   (SELECT count(*) FROM staged WHERE chat = chats.id), attempt_of
               FROM chats WHERE project = ? ORDER BY updated DESC LIMIT ?""",
            os.fsencode(root),
            -1 if limit is None else limit,
        )
        # Text is read as bytes, so that a damaged row does not hide the others.
        return [
            Summary(
                id,
                title.decode(errors="replace"),
                updated,
                reason and reason.decode(errors="replace"),
                staged,
                attempt_of,
                running=reason is None and self._is_locked(id, root),
            )
            for id, title, updated, reason, staged, attempt_of in rows
        ]

    async def with_findings(self, root: Path, limit: int) -> list[str]:
        """The project's latest chats that have findings which nobody has closed."""
        query = """SELECT id FROM chats WHERE project = ? AND attempt_of IS NULL
            AND EXISTS (SELECT 1 FROM findings WHERE chat = chats.id AND closed IS NULL)
            ORDER BY updated DESC LIMIT ?"""
        return [row["id"] for row in await self.database.read(query, os.fsencode(root), limit)]

    async def lost_attempts(self, chat: Chat) -> list[Chat]:
        """Those that ended, and that the user has neither gone on with nor decided on."""
        rows = await self.database.read(
            """SELECT id FROM (
                   SELECT id, (
                       SELECT min(entries.id) FROM entries WHERE chat = ?1 AND kind = 'trace'
                       AND instr(body, chats.id) AND instr(body, '{"type": "attempt_ended"') = 1
                   ) AS ended FROM chats WHERE project = ?2 AND attempt_of = ?1
               ) AS attempt
               WHERE ended IS NOT NULL AND NOT EXISTS (
                   SELECT 1 FROM entries WHERE chat = attempt.id AND kind = 'message' AND id > ended
               ) AND NOT EXISTS (
                   SELECT 1 FROM decisions WHERE chat = attempt.id AND entry > ended
               )""",
            chat.id,
            os.fsencode(chat.root),
        )
        return [Chat(self.database, row["id"], chat.root) for row in rows]

    async def delete(self, *chats: Chat) -> None:
        writes = [write for chat in chats for write in deletion_of(chat)]
        await write_to_index(self.database, *writes)
        # Both need spare disk space. They are deleted anyway, and the next delete tries again.
        for clean_up in (purge_deleted, Database.shrink):
            try:
                await clean_up(self.database)
            except RecordingFailed as error:
                log.warning("a deleted chat may have left bytes: %s", error)

    async def former_place(self, root: Path) -> Path | None:
        """Where the project's folder was, if it has been renamed since it was last seen."""
        identity = folder_identity(root)
        rows = await self.database.read("SELECT path FROM projects WHERE identity = ?", identity)
        places = [Path(os.fsdecode(row["path"])) for row in rows]
        if identity and root not in places:
            await self.database.write(
                ("REPLACE INTO projects VALUES (?, ?)", (os.fsencode(root), identity))
            )
        # A folder that is mounted in two places has not moved.
        return next((place for place in places if folder_identity(place) != identity), None)

    async def move_project(self, old: Path, new: Path) -> None:
        await self.database.write(
            (
                "UPDATE chats SET project = ? WHERE project = ?",
                (os.fsencode(new), os.fsencode(old)),
            ),
            ("DELETE FROM projects WHERE path = ?", (os.fsencode(old),)),
        )

    async def close(self) -> None:
        await self.database.close()

    def _is_locked(self, chat: str, root: Path) -> bool:
        folder = self.database.path.parent / "chats" / chat
        try:
            # A journal that can only be read is still listed.
            with suppress(RecordingFailed), Chat(self.database, chat, root).locked(folder, 0):
                pass
        except Refused:
            return True
        return False


def folder_identity(folder: Path) -> str | None:
    """Recognizes a folder after it has been renamed.

    Its inode and time of creation; None if it is gone, or its file system keeps no such time.

    The inode alone would not do, since a new folder often gets that of one just deleted.
    """
    try:
        status = os.stat(folder)
    except OSError:
        return None
    created = (
        _creation_time_on_linux(folder)
        if sys.platform == "linux"
        else getattr(status, "st_birthtime", 0)
    )
    return f"{status.st_ino} {created}" if created else None


def _creation_time_on_linux(folder: Path) -> int:
    """In nanoseconds; 0 if unknown. Python has no call for this on Linux."""
    statx = getattr(ctypes.CDLL(None), "statx", None)
    result = ctypes.create_string_buffer(_STATX_BYTES)
    if statx is None or statx(_AT_FDCWD, os.fsencode(folder), 0, _STATX_BTIME, result) != 0:
        return 0
    (known,) = struct.unpack_from("I", result)
    seconds, nanoseconds = struct.unpack_from("qI", result, _BTIME_OFFSET)
    return seconds * 10**9 + nanoseconds if known & _STATX_BTIME else 0
