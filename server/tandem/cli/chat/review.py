"""The review in the terminal: a coloured diff, then all of it, a file or a hunk."""

from collections.abc import Sequence

from tandem.app.changes import FileChange
from tandem.app.frontend import Resolution
from tandem.app.present.status_lines import conflict_in
from tandem.app.session import ChatSession
from tandem.errors import Refused
from tandem.wording import one_line
from tandem.workspace.merge.git_patch import patch
from tandem.workspace.merge.hunks import Hunk
from tandem.workspace.view import name_in

from ..terminal.transcript import Transcript
from .menus import Menus
from .rendering import Renderer

_KEEP, _APPLY, _DISCARD, _HUNKS = "Keep staged", "Apply", "Discard", "Go through its hunks"
_RESOLUTIONS: dict[str, Resolution] = {
    "Keep my lines, and the edits that do not conflict": "mine",
    "Apply Tandem's lines over mine": "theirs",
    "Apply with both sides between conflict markers": "markers",
}


class _Dismissed(Exception):
    pass


class TerminalReview:
    def __init__(
        self, session: ChatSession, renderer: Renderer, transcript: Transcript, menus: Menus
    ) -> None:
        self._session, self._renderer = session, renderer
        self._transcript, self._menus = transcript, menus

    async def show_diff(self, names: Sequence[str] | None = None, most: int | None = None) -> None:
        pending = await self._session.edits.pending(names)
        text = patch(pending.changes, self._session.root).decode(errors="replace")
        lines = self._renderer.patch(text)
        self._transcript.paragraph(lines[:most] or self._renderer.text("Nothing is staged.", "dim"))
        if most and len(lines) > most:
            self._transcript.note(f"{len(lines) - most:,} more lines: /diff shows them all.")
        if conflicts := [name_in(self._session.root, path) for path in pending.conflicts]:
            self._transcript.note(f"{conflict_in(conflicts)} See /review.", "yellow")

    def show_patch(self, text: str) -> None:
        self._transcript.paragraph(self._renderer.patch(text))

    async def go_through(self) -> None:
        """Ask about each file in turn, until the user dismisses a question."""
        changes = await self._session.edits.changes()
        if not changes:
            self._transcript.note("Nothing is staged.")
        try:
            for number, change in enumerate(changes, 1):
                await self._decide_file(change, f"File {number} of {len(changes)}")
        except _Dismissed:
            pass

    async def _decide_file(self, change: FileChange, place: str) -> None:
        session, names = self._session, [change.name]
        await self.show_diff(names)
        title = f"{place}: {one_line(change.name)}"
        if change.conflict:
            choice = await self._ask(title, [_KEEP, *_RESOLUTIONS, _DISCARD])
        else:
            choice = await self._ask(
                title, [_KEEP, _APPLY, _DISCARD, _HUNKS][: 3 + _splits(change)]
            )
        if choice == _HUNKS:
            await self._decide_hunks(change)
        elif choice == _DISCARD:
            await session.discard(names)
        elif choice != _KEEP:
            await self._check_unchanged(change)
            resolution = _RESOLUTIONS.get(choice)
            await (session.resolve(change.name, resolution) if resolution else session.apply(names))

    async def _decide_hunks(self, change: FileChange) -> None:
        """Taking a hunk changes the ids of the others, so each is looked up by its position."""
        kept, count = 0, len(change.hunks)
        for number in range(1, count + 1):
            now = [each for each in await self._session.edits.changes() if each.path == change.path]
            if not now or kept >= len(now[0].hunks):
                return
            hunk = now[0].hunks[kept]
            self._transcript.paragraph(self._renderer.diff(_with_context(hunk, now[0].new or "")))
            title = f"Hunk {number} of {count} in {one_line(change.name)}"
            choice = await self._ask(title, [_KEEP, _APPLY, _DISCARD])
            decide = {_APPLY: self._session.apply, _DISCARD: self._session.discard}.get(choice)
            if not (decide and (await decide([change.name], hunk.id)).ok):
                kept += 1

    async def _check_unchanged(self, shown: FileChange) -> None:
        now = {each.path: each.new for each in await self._session.edits.changes()}
        if now.get(shown.path) != shown.new:
            raise Refused(f"{shown.name} has changed since it was shown. /review starts again.")

    async def _ask(self, title: str, choices: Sequence[str]) -> str:
        index = await self._menus.browse(title, choices)
        if index is None:
            raise _Dismissed
        return choices[index]


def _splits(change: FileChange) -> bool:
    return len(change.hunks) > 1 and change.kind == "modified"


def _with_context(hunk: Hunk, new_text: str, context: int = 3) -> str:
    def lines_of(text: str) -> list[str]:
        return text.removesuffix("\n").split("\n") if text else []

    around, added = lines_of(new_text), lines_of(hunk.new)
    end = hunk.line + len(added)
    above, below = around[max(hunk.line - context, 0) : hunk.line], around[end : end + context]
    parts = [(" ", above), ("-", lines_of(hunk.old)), ("+", added), (" ", below)]
    marked = [mark + line for mark, lines in parts for line in lines]
    return "\n".join([f"@@ line {hunk.line + 1} @@", *marked])
