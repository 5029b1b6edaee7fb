"""A chat's findings: the faults that a reviewer reported, or that a failed `verify` named."""

from collections.abc import Collection
from pathlib import Path
from typing import Literal

from tandem.frozen import Frozen

from .chat import NEXT_ENTRY, Chat
from .file_contents import load_path, store_path

Origin = Literal["review", "verify"]
Severity = Literal["error", "warning", "info"]

# A fix need not touch the finding's own line. So a finding also goes once a file that its fix
# edited has been applied in full, and returns if that is undone.
_IS_FIXED = """EXISTS (
    SELECT 1 FROM stage_versions AS version
    JOIN entries ON entries.id = version.entry AND entries.run = fix_run
    JOIN decisions ON decisions.chat = ?1 AND decisions.run >= fix_run AND decisions.kind = 'apply'
    JOIN decided_files AS taken ON decision = decisions.id AND taken.path = version.path
    WHERE version.chat = ?1 AND version.new IS NOT NULL AND status = 'applied'
        AND version.path NOT IN (SELECT file FROM staged WHERE chat = ?1)
        AND NOT EXISTS (
            SELECT 1 FROM decisions AS dropped JOIN decided_files ON decision = dropped.id
            WHERE dropped.chat = ?1 AND dropped.kind = 'discard' AND NOT dropped.restored
                AND dropped.run >= fix_run AND path = version.path))"""


class Finding(Frozen):
    id: int
    origin: Origin
    path: Path
    line: int
    """Counted from 1."""
    severity: Severity
    message: str
    digests: bytes
    """Of each line that the file had, so that the line can be found again."""


class Findings:
    def __init__(self, chat: Chat) -> None:
        self._chat, self._database = chat, chat.database

    async def add(self, new: Finding) -> int:
        """Returns the id that it gets."""
        insert = f"""INSERT INTO findings
            (chat, id, entry, origin, path, line, severity, message, digests)
            SELECT ?1, coalesce(max(id), 0) + 1, {NEXT_ENTRY}, ?2, ?3, ?4, ?5, ?6, ?7
            FROM findings WHERE chat = ?1"""
        place = store_path(new.path, self._chat.root), new.line
        values = self._chat.id, new.origin, *place, new.severity, new.message, new.digests
        row = await self._database.write((insert, values))
        return (await self._database.read("SELECT id FROM findings WHERE rowid = ?", row))[0][0]

    async def open(self) -> list[Finding]:
        query = f"""SELECT id, origin, path, line, severity, message, digests FROM findings
            WHERE chat = ?1 AND closed IS NULL AND (fix_run IS NULL OR NOT {_IS_FIXED})
            ORDER BY id"""
        with self._chat.decoding():
            return [
                Finding(id, origin, load_path(path, self._chat.root), *rest)
                for id, origin, path, *rest in await self._database.read(query, self._chat.id)
            ]

    async def close(self, ids: Collection[int]) -> None:
        await self._set(ids, f"closed = {NEXT_ENTRY}")

    async def hand_to_latest_run(self, ids: Collection[int]) -> None:
        await self._set(ids, "fix_run = (SELECT max(id) FROM runs WHERE chat = ?1)")

    async def _set(self, ids: Collection[int], assignment: str) -> None:
        update = f"UPDATE findings SET {assignment} WHERE chat = ?1 AND id = ?2"
        if ids:
            await self._database.write(*((update, (self._chat.id, id)) for id in ids))
