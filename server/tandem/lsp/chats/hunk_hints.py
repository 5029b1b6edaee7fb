"""A hint on each staged hunk of an open file, with the actions that take or drop it."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tandem.app.changes import FileChange
from tandem.app.engine import EXPLAINED
from tandem.app.present.status_lines import brief
from tandem.app.session import ChatSession
from tandem.wording import counted
from tandem.workspace.merge.hunks import Hunk

from ..diagnostics_and_actions import Pin, offer
from ..documents import Document
from .services import EditorServices

_MOST_HUNKS = 100
_RESOLUTIONS = {
    "mine": "keep my lines where they conflict",
    "theirs": "take the staged lines over mine",
    "markers": "take both, between conflict markers",
}


class HunkHints:
    def __init__(self, services: EditorServices, session: ChatSession) -> None:
        self._services, self._session = services, session
        self._shown: dict[Path, tuple[str, int]] = {}
        """For each file, the stage's fingerprint and the document's version that they are for."""

    def update(self) -> None:
        """After the stage has changed, or a run has begun."""
        self.remove()
        for document in self._services.documents:
            if self._is_wanted(document):
                self._services.client.spawn(self.show_in(document))

    def remove(self) -> None:
        for path in self._shown:
            self._services.pinned.pin(self._key(path))
        self._shown.clear()

    async def show_in(self, document: Document) -> None:
        path, basis = document.path, self._basis(document)
        if not (path and self._is_wanted(document)) or self._shown.get(path) == basis:
            return
        changes: list[FileChange] = []
        with suppress(*EXPLAINED):  # it has just left the stage
            changes = await self._session.edits.changes([path])
        if self._is_wanted(document) and self._basis(document) == basis:
            self._shown[path] = basis
            pins = (pin for change in changes if change.path == path for pin in self._pins(change))
            self._services.pinned.pin(self._key(path), *pins)

    def _is_wanted(self, document: Document) -> bool:
        is_offered = self._session.state == "idle" and not self._services.client.has_own_ui
        return is_offered and document.path in self._session.stage.files

    def _basis(self, document: Document) -> tuple[str, int]:
        return self._session.stage.fingerprint, document.version

    def _key(self, path: Path) -> str:
        return f"hunks {self._session.id} {path}"

    def _pins(self, change: FileChange) -> Iterator[Pin]:
        if change.kind != "modified" or change.old is None:
            return
        arguments = {"chat": self._session.id, "wait": False}
        shift = 0  # a hunk's line counts in the new text, and the buffer holds the old
        for hunk in change.hunks[:_MOST_HUNKS]:
            first, removed = hunk.line - shift, _line_count(hunk.old)
            shift += _line_count(hunk.new) - removed
            # An insertion lies between two lines, and is offered on both.
            lines = (
                range(first, first + removed) if removed else range(max(first - 1, 0), first + 1)
            )
            if hunk.id in change.conflicting_hunks:
                message = f"Conflict with your typing. {_described(hunk)}"
                offers = [
                    offer(title, "resolve", path=change.name, choice=choice, **arguments)
                    for choice, title in _RESOLUTIONS.items()
                ]
            else:
                message = _described(hunk)
                which = f"this hunk (line {lines[0] + 1})"
                offers = [
                    offer(f"{verb} {which}", verb, paths=[change.name], hunk=hunk.id, **arguments)
                    for verb in ("apply", "discard")
                ]
            yield Pin(offers, message, files=[change.path], lines=lines)


def _line_count(text: str) -> int:
    return text.count("\n") + (bool(text) and not text.endswith("\n"))


def _described(hunk: Hunk) -> str:
    added, removed = _line_count(hunk.new), _line_count(hunk.old)
    if not added:
        return f"Tandem would remove {counted(removed, 'line')}."
    first = next((line for line in hunk.new.split("\n") if line.strip()), "(blank)")
    more = f" (+{added} -{removed})" if max(added, removed) > 1 else ""
    return f"Tandem would {'write' if removed else 'add'}{more}: {brief(first)}"
