"""A chat's findings as diagnostics, with the actions that fix and dismiss them."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from lsprotocol import types

from tandem.app.engine import EXPLAINED
from tandem.app.findings.actions import open_findings
from tandem.app.findings.tracking import OpenFinding
from tandem.app.present.status_lines import brief
from tandem.app.session import ChatSession

from ..code_actions import Pin, offer
from .editor import EditorServices
from .patch_page import PatchPage

_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "info": types.DiagnosticSeverity.Information,
}


class FindingHints:
    def __init__(
        self, services: EditorServices, session: ChatSession, page: Path, patch: PatchPage
    ) -> None:
        self._services, self._session, self._page, self._patch = services, session, page, patch
        self.shown: Sequence[OpenFinding] = ()
        self._paths: set[Path] = set()
        self._lock = asyncio.Lock()
        self._is_due = self._is_removed = False

    def update_soon(self) -> None:
        if not self._is_due:
            self._is_due = True
            self._services.client.spawn(self.update())

    async def follow_typing(self, path: Path | None) -> None:
        if path in self._paths or (self._paths and path == self._patch.path):
            await self.update()

    async def update(self) -> None:
        async with self._lock:
            self._is_due, session = False, self._session
            with suppress(*EXPLAINED):  # the user's next command on this chat reports it
                self._paths = await session.findings.paths()
                found = await open_findings(session) if self._paths else []
                if not self._is_removed:
                    self._show(found)

    def remove(self) -> None:
        self._is_removed = True
        self._show([])

    def _show(self, found: Sequence[OpenFinding]) -> None:
        client, chat = self._services.client, self._session.id
        self._services.pinned.pin(f"findings {chat}", *self._pins(found))
        if client.draws_state and [*found] != [*self.shown]:
            findings = [vars(each) for each in found]
            client.notify("tandem/findingsChanged", {"chat": chat, "findings": findings})
        self.shown = found

    def _pins(self, found: Sequence[OpenFinding]) -> Iterator[Pin]:
        chat, is_idle = self._session.id, self._session.state == "idle"
        fix_all = [offer(f"fix all {len(found)} findings", "fix", chat=chat)] if found[1:] else []
        for each in found:
            which, quoted = {"chat": chat, "finding": each.id}, f"“{brief(each.message, 40)}”"
            offers = [offer(f"fix {quoted}", "fix", **which), *fix_all] if is_idle else []
            offers.append(offer(f"dismiss {quoted}", "dismiss", **which))
            severity, path = _SEVERITIES[each.severity], Path(each.file)
            if line := each.users_line:
                message = f"In the staged edit: {each.message}" if each.is_staged else each.message
                yield Pin(
                    offers, message, files=[path], lines=range(line - 1, line), severity=severity
                )
            if (row := self._patch.row_of(path, each.line - 1)) is not None:
                lines = range(row, row + 1)
                yield Pin(
                    offers, each.message, files=[self._patch.path], lines=lines, severity=severity
                )
        if found and is_idle:
            yield Pin(fix_all or [offer("fix the finding", "fix", chat=chat)], files=[self._page])
