"""Puts a chat's approvals, questions, review and plan to the user, as menus."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from tandem.app.events import ApprovalRequested, PlanOffered, ReviewRequested
from tandem.app.present.following import Prompts, Spawn, Waiting
from tandem.app.session import ChatSession
from tandem.core.events import Asked, Event, RunEnded
from tandem.errors import Refused

from .menus import Menus
from .review import TerminalReview

_REVIEW_DIFF_LINES = 200
_PICK = "Pick files and hunks"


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
