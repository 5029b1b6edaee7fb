"""A chat's findings, each on the line where it is now. One whose line has changed is left out."""

import asyncio
import os
import struct
import zlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tandem.core.events import Emit
from tandem.errors import Refused
from tandem.frozen import Frozen
from tandem.journal.chat import Chat
from tandem.journal.findings import Finding, Findings, Origin, Severity
from tandem.wording import counted, well_formed
from tandem.workspace.merge.diff import differences
from tandem.workspace.stage import Stage
from tandem.workspace.text.lines import Lines
from tandem.workspace.view import ProjectView
from tandem_tools.contract import ToolError

from ..events import FindingsClosed, Found


class OpenFinding(Frozen):
    id: int
    path: str
    line: int
    """In the view, counted from 1."""
    severity: Severity
    message: str
    origin: Origin
    file: str
    """The absolute path."""
    users_line: int | None
    """The same place in the user's own text. None if they have no such file yet."""
    is_staged: bool
    """The line is only in the stage, so `users_line` is where it would go."""

    def event(self) -> Found:
        return Found(self.id, self.path, self.line, self.severity, self.message)


class ChatFindings:
    def __init__(self, chat: Chat, emit: Emit) -> None:
        self._stored, self._emit = Findings(chat), emit

    async def add(
        self,
        view: ProjectView,
        origin: Origin,
        path: Path,
        line: int,
        severity: Severity,
        message: str,
    ) -> str:
        """Returns the line's text. Raises `ToolError` if the view has no such line."""
        lines, name = await _lines(view, path), view.name_of(path)
        if not 1 <= line <= len(lines):
            raise ToolError(f"{name} has {counted(len(lines), 'line')}, so no line {line}.")
        digests, message = await asyncio.to_thread(_digests, lines), well_formed(message)
        id = await self._stored.add(Finding(0, origin, path, line, severity, message, digests))
        self._emit(Found(id, name, line, severity, message))
        return lines[line - 1]

    async def ids(self, origin: Origin | None = None) -> list[int]:
        """Whether or not their lines are still there."""
        return [each.id for each in await self._stored.open() if origin in (None, each.origin)]

    async def paths(self) -> set[Path]:
        """The files in which typing can move a finding, or bring one back."""
        return {each.path for each in await self._stored.open()}

    async def close(self, ids: Collection[int]) -> None:
        if ids:
            await self._stored.close(ids)
            self._emit(FindingsClosed(tuple(ids)))

    async def hand_to_latest_run(self, ids: Collection[int]) -> None:
        await self._stored.hand_to_latest_run(ids)

    async def open(self, view: ProjectView, id: int | None = None) -> list[OpenFinding]:
        """All of them by file and line, or just that one."""
        stored = [each for each in await self._stored.open() if id in (None, each.id)]
        found: list[OpenFinding] = []
        for path in sorted({each.path for each in stored}):
            with suppress(ToolError):  # the file has gone
                lines = users = await _lines(view, path)
                if view.stage.get(path):
                    users = None
                    with suppress(ToolError):
                        users = await _lines(view.with_stage(Stage()), path)
                here = [each for each in stored if each.path == path]
                found += await asyncio.to_thread(_placed, here, view.name_of(path), lines, users)
        if id is not None and not found:
            raise Refused(f"There is no open finding {id}. `findings` lists them.")
        return found


async def _lines(view: ProjectView, path: Path) -> list[str]:
    return Lines.of(await view.read(path)).texts


def _digests(lines: Sequence[str]) -> bytes:
    """A line that is only indented anew is still that line."""
    sums = [zlib.crc32(line.strip().encode(errors="replace")) for line in lines]
    return struct.pack(f"<{len(sums)}I", *sums)


def _split(digests: bytes) -> list[str]:
    return digests.hex(" ", 4).split()


def _placed(
    findings: Sequence[Finding], name: str, lines: list[str], users: list[str] | None
) -> list[OpenFinding]:
    now, placed = _split(_digests(lines)), list[OpenFinding]()
    for each in findings:
        then = _split(each.digests)
        line, is_kept = _follow(then, now, each.line - 1)
        if not is_kept:
            own = then[each.line - 1]
            if then.count(own) != 1 or now.count(own) != 1:
                continue
            line = now.index(own)  # it was cut and pasted
        fields = each.severity, each.message, each.origin, os.fspath(each.path)
        found = OpenFinding(each.id, name, line + 1, *fields, None, is_staged=True)
        if users is not None:
            users_line, is_theirs = _follow(lines, users, line)
            users_line = min(users_line + 1, max(len(users), 1))
            found = replace(found, users_line=users_line, is_staged=not is_theirs)
        placed.append(found)
    return sorted(placed, key=lambda each: each.line)


def _follow(old: Sequence[str], new: Sequence[str], line: int) -> tuple[int, bool]:
    """Where that line of `old` is in `new`, and whether it is itself there or has been replaced."""
    shift = 0
    for start, end, new_start, new_end in differences(old, new):
        if line < start:
            break
        if line < end:
            return min(new_start + line - start, max(new_end - 1, new_start)), False
        shift = new_end - end
    return line + shift, True
