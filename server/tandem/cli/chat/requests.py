"""Puts a chat's approvals, questions, plan and review to the user, as menus."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from tandem.app.comments import SEND_COMMENTS
from tandem.app.events import ApprovalRequested, PlanOffered, ReviewRequested
from tandem.app.findings.actions import open_findings
from tandem.app.frontend import Resolution
from tandem.app.present.following import Prompts, Spawn, Waiting
from tandem.app.present.status_lines import conflict_in
from tandem.app.session import ChatSession
from tandem.app.staged_edits import FileChange
from tandem.core.events import Asked, Event, RunEnded
from tandem.errors import Refused
from tandem.wording import counted, one_line
from tandem.workspace.merge.git_patch import patch
from tandem.workspace.merge.hunks import Hunk
from tandem.workspace.text.lines import Lines

from ..terminal.transcript import Transcript
from .menus import Menus
from .rendering import Renderer

_KEEP, _APPLY, _DISCARD, _HUNKS = "Keep staged", "Apply", "Discard", "Go through its hunks"
_RESOLUTIONS: dict[str, Resolution] = {
    "Keep my lines, and the edits that do not conflict": "mine",
    "Apply Tandem's lines over mine": "theirs",
    "Apply with both sides between conflict markers": "markers",
}
_COMMENT = "Comment on it"
_ON_A_LINE = re.compile(r"(?:([1-9]\d{0,8}): +)?(.*)", re.DOTALL)
_REVIEW_DIFF_LINES = 200
_PICK = "Pick files and hunks"


class _Dismissed(Exception):
    pass


class TerminalReview:
    """Shows a coloured diff, then takes all of it, a file or a hunk."""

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
        if conflicts := [*map((await self._session.edits.folders()).name_of, pending.conflicts)]:
            self._transcript.note(f"{conflict_in(conflicts)} See /review.", "yellow")

    def note(self, text: str) -> None:
        self._transcript.note(text)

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
            await self._offer_to_send()
        except _Dismissed:
            pass

    async def _offer_to_send(self) -> None:
        session = self._session
        if count := sum(bool(each.path) for each in session.log.state.queued):
            choices = ["Keep for my next prompt", "Send now"]
            if await self._ask(counted(count, "comment"), choices) != choices[0]:
                await session.send(session.frontend.request(SEND_COMMENTS))

    async def _decide_file(self, change: FileChange, place: str) -> None:
        session, names = self._session, [change.name]
        await self.show_diff(names)
        title = f"{place}: {one_line(change.name)}"
        if change.conflict:
            choice = await self._ask(title, [_KEEP, *_RESOLUTIONS, _DISCARD])
        else:
            choices = [_KEEP, _APPLY, _DISCARD, _HUNKS][: 3 + _splits(change)]
            line = change.hunks[0].line if change.hunks else 0
            choice = await self._ask_or_comment(title, choices, change, line)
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
            choice = await self._ask_or_comment(title, [_KEEP, _APPLY, _DISCARD], now[0], hunk.line)
            decide = {_APPLY: self._session.apply, _DISCARD: self._session.discard}.get(choice)
            if not (decide and (await decide([change.name], hunk.id)).ok):
                kept += 1

    async def _check_unchanged(self, shown: FileChange) -> None:
        now = {each.path: each.new for each in await self._session.edits.changes()}
        if now.get(shown.path) != shown.new:
            raise Refused(f"{shown.name} has changed since it was shown. /review starts again.")

    async def _ask_or_comment(
        self, title: str, choices: Sequence[str], change: FileChange, line: int
    ) -> str:
        line = max(min(line, len(Lines.of(change.new or "").texts) - 1), 0)
        while (choice := await self._ask(title, [*choices, _COMMENT])) == _COMMENT:
            about = f"Your comment on {one_line(change.name)}, line {line + 1}"
            typed = await self._menus.text(about, "`12: TEXT` is for line 12. Esc goes back.")
            if (found := _ON_A_LINE.fullmatch(typed)) and found[2]:
                at = int(found[1]) - 1 if found[1] else line
                try:
                    await self._session.comment(
                        change.name, at, found[2], None if change.new else ""
                    )
                except Refused as refusal:
                    self._transcript.note(f"{refusal} Not kept: {found[2]}", "red")
        return choice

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


class RequestMenus:
    def __init__(
        self,
        session: ChatSession,
        menus: Menus,
        review: TerminalReview,
        spawn: Spawn,
        carry_out_plan: Callable[[], Awaitable[None]],
    ) -> None:
        self._session, self._menus, self._review = session, menus, review
        self._spawn, self._carry_out_plan = spawn, carry_out_plan
        self._prompts = Prompts(self._ask, spawn)
        self._plan_menu: asyncio.Task[None] | None = None

    def follow(self, event: Event | None) -> None:
        state = self._session.log.state
        self._prompts.follow(state)
        if isinstance(event, RunEnded):
            self._spawn(self._after_run(event))
        elif isinstance(event, PlanOffered):
            self._plan_menu = self._spawn(self._offer_plan())
        elif self._plan_menu and not state.has_plan:
            self._plan_menu.cancel()

    def withdraw_all(self) -> None:
        self._prompts.withdraw_all()
        if self._plan_menu:
            self._plan_menu.cancel()

    async def _ask(self, waiting: Waiting) -> None:
        match waiting:
            case ApprovalRequested():
                await self._approve(waiting)
            case ReviewRequested():
                await self._decide(waiting)
            case Asked():
                if waiting.options:  # any other is answered in the draft
                    await self._answer(waiting)

    async def _after_run(self, ended: RunEnded) -> None:
        await self._session.wait()
        await self._session.refresh()
        if self._session.review_is_due or ended.conflicts:
            await self._review.show_diff(most=_REVIEW_DIFF_LINES)
        if self._session.log.state.mode == "read" and await open_findings(self._session):
            self._review.note("/findings lists them. /fix-findings and /dismiss take one, or all.")
        await self._session.review()

    async def _approve(self, request: ApprovalRequested) -> None:
        hint = "`1: TEXT` denies, and says what to do instead." if request.call else ""
        self._review.show_patch(request.diff)
        picked = await self._menus.ask(
            request.message_in_lines, request.choices, hint, takes_text=bool(hint)
        )
        with suppress(Refused):  # it has just timed out
            choice = picked and request.choices[picked.index]
            self._session.settle(request.request, choice, picked.text if picked else "")

    async def _decide(self, request: ReviewRequested) -> None:
        choices = [*request.choices, _PICK]
        picked = await self._menus.ask(request.message, choices, "Or ask for changes.")
        choice = picked and choices[picked.index]
        self._session.settle(request.request, None if choice == _PICK else choice)
        if choice == _PICK:
            self._spawn(self._review.go_through())  # this task ends with the request

    async def _answer(self, asked: Asked) -> None:
        if picked := await self._menus.ask(asked.text, asked.options, "Or answer in your words."):
            await self._session.answer(asked.options[picked.index], asked.question)

    async def _offer_plan(self) -> None:
        choices = ["Keep planning", "Carry it out"]
        picked = await self._menus.ask("The plan is ready.", choices, "Or ask for changes.")
        self._plan_menu = None
        if picked and picked.index:
            await self._carry_out_plan()
