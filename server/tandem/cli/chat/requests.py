"""Puts a chat's approvals, questions, review and plan to the user, as menus."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any

from tandem.app.events import ApprovalRequested, PlanOffered, Requested, Settled
from tandem.app.session import ChatSession
from tandem.core.events import Answered, Asked, Event, RunEnded, RunStarted
from tandem.errors import Refused

from .menus import Menus
from .review import TerminalReview

Spawn = Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]

_REVIEW_DIFF_LINES = 200
_PICK = "Pick files and hunks"
_PLAN = "plan"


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
        self._open: dict[str, asyncio.Task[None]] = {}

    def on_event(self, event: Event) -> None:
        match event:
            case ApprovalRequested():
                self._open[event.request] = self._spawn(self._approve(event))
            case Requested():
                self._open[event.request] = self._spawn(self._decide(event))
            case Asked() if event.options:
                self._open[event.question] = self._spawn(self._answer(event))
            case PlanOffered():
                self._open[_PLAN] = self._spawn(self._offer_plan())
            case Settled(request=id) | Answered(question=id):
                self._withdraw(id)
            case RunStarted():
                self.withdraw_all()
            case RunEnded():
                self.withdraw_all()
                self._spawn(self._after_run(event))
            case _:
                pass

    def withdraw_all(self) -> None:
        for id in list(self._open):
            self._withdraw(id)

    def _withdraw(self, id: str) -> None:
        task = self._open.pop(id, None)
        if task and task is not asyncio.current_task():
            task.cancel()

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

    async def _decide(self, request: Requested) -> None:
        choices = [*request.choices, _PICK]
        picked = await self._menus.ask(request.message, choices, "Or ask for changes.")
        choice = picked and choices[picked.index]
        del self._open[request.request]  # so that settling it does not cancel this task
        self._session.settle(request.request, None if choice == _PICK else choice)
        if choice == _PICK:
            await self._review.go_through()

    async def _answer(self, asked: Asked) -> None:
        if picked := await self._menus.ask(asked.text, asked.options, "Or answer in your words."):
            await self._session.answer(asked.options[picked.index], asked.question)

    async def _offer_plan(self) -> None:
        choices = ["Keep planning", "Carry it out"]
        picked = await self._menus.ask("The plan is ready.", choices, "Or ask for changes.")
        del self._open[_PLAN]
        if picked and picked.index:
            await self._carry_out_plan()
