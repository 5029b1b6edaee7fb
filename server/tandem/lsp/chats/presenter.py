"""One chat in this editor: its run, what is shown of it, and the review at its end."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from lsprotocol import types

from tandem.app.engine import EXPLAINED
from tandem.app.present.status_lines import brief, install_advice, verification_label
from tandem.app.review.review import Outcome, Review
from tandem.app.run.active import ActiveRun
from tandem.core import events
from tandem.journal.chat import Chat
from tandem.policy.approval import Approval

from ..pinned_actions import Pin, offer
from .chat_page import ChatPage
from .progress import Progress
from .review_hints import ReviewHints
from .services import EditorServices

SHOW_DIFF, APPLY, DISCARD = "Show diff", "Apply", "Discard"

_SHORT_ANSWER = 160
_ANSWER_IN_REVIEW = 80
_MOST_DIFFS = 3
_SETTLE_SECONDS = 0.3
_TYPING_SECONDS = 5
"""Whoever typed this recently is likely to go on."""


class ChatPresenter:
    def __init__(self, services: EditorServices, chat: Chat) -> None:
        self._services, self.chat = services, chat
        self.page = ChatPage(services, chat)
        self.staging = ReviewHints(services, chat, self.page)
        self.run: ActiveRun | None = None
        self.progress: Progress | None = None
        self.ended: events.RunEnded | None = None
        self.questions: set[str] = set()
        """The ids of those that wait for an answer."""
        self._shown = False
        self._refreshing: asyncio.Task[None] | None = None
        self._review: asyncio.Task[None] | None = None

    def attend(self, run: ActiveRun) -> asyncio.Task[None]:
        """Follow a run that has just started. The task ends once its edits are settled."""
        self._void_review()
        self.run, self.ended, self.progress = run, None, Progress(self._services.client)
        self.staging.hide()
        self.staging.verified = None
        self.progress.begin()
        stop = offer("stop the run", "cancel", chat=self.chat.id)
        self._services.pinned.pin(f"run {self.chat.id}", Pin([stop, self._open_page()]))
        self._pin_news()
        return self._services.client.spawn(self._see_through(run, self.progress))

    def hear(self, event: events.Event) -> None:
        client = self._services.client
        client.event(self.chat.id, event.to_json())
        if self.progress:
            self.progress.follow(event)
        match event:
            case events.Notice(text, "info"):
                client.tell(text)
            case events.Notice(text) if text not in self._services.warned:
                self._services.warned.add(text)
                client.warn(text)
            case events.ModelSwitched():
                client.warn(f"falling back to {event.model}: {brief(event.why)}")
            case events.Asked():
                self.questions.add(event.question)
                self._present(f"Tandem asks: {brief(event.text, 200)} Answer in the chat.")
            case events.Answered():
                self.questions.discard(event.question)
                self._pin_news()
            case events.RunStarted() | events.ToolEnded() | events.Steered():
                self.refresh_soon()
            case _:
                pass

    async def approve(self, approval: Approval) -> str | None:
        if self.progress:
            self.progress.say("Waiting for your approval")
        return await self._services.prompts.ask(self.chat.id, approval)

    async def show(self) -> None:
        await self.adopt_page()
        await self.page.show()

    async def adopt_page(self) -> None:
        self._shown = True
        self._pin_news()
        send = offer("send", "send", chat=self.chat.id)
        self._services.pinned.pin(
            f"page {self.chat.id}", Pin([send], urgent=True, files=[self.page.path])
        )
        await self.page.refresh()

    async def show_diff(self) -> None:
        if await self.page.write_patch(self._answer()):
            await self._services.client.show(self.page.patch_path)
        else:
            self._services.client.tell("nothing is staged.")

    async def decide(self, action: Callable[[Review], Awaitable[Outcome]]) -> Outcome:
        outcome = await self.staging.decide(action)
        if self.ended and outcome.verb == "Applied":
            applied = outcome.ok and not self.staging.files
            self.ended = replace(self.ended, applied=applied, conflicts=tuple(outcome.conflicts))
        if outcome.files:
            self._void_review()
        self.refresh_soon()
        return outcome

    def refresh_soon(self) -> None:
        async def refresh() -> None:
            await asyncio.sleep(_SETTLE_SECONDS)
            while self.page.is_being_written:  # noqa: ASYNC110
                await asyncio.sleep(_SETTLE_SECONDS)
            self._refreshing = None
            if self._shown:
                await self.page.refresh()
            if self.staging.verified and not self.run:
                await self.staging.refresh()

        if not self._refreshing and (self._shown or self.staging.verified):
            self._refreshing = self._services.client.spawn(refresh())

    @property
    def at_rest(self) -> bool:
        """There is nothing about it that the editor must keep in mind."""
        page_open = self._services.documents.at(self.page.path)
        return not (self.run or self.staging.files or page_open)

    def leave(self) -> None:
        self.staging.hide()
        self._pin_news()
        self._services.pinned.pin(f"page {self.chat.id}")

    def status(self) -> dict[str, Any]:
        state = "idle" if not self.run else "paused" if self.run.steering.paused else "running"
        return {
            "chat": self.chat.id,
            "state": state,
            "doing": self.progress.doing if self.run and self.progress else None,
            "reason": self.ended and self.ended.reason,
            "staged": sorted(self.staging.files.values()),
            "verified": self.staging.verified,
            "requests": [each.to_json() for each in self._services.prompts.approvals(self.chat.id)],
        }

    async def _see_through(self, run: ActiveRun, progress: Progress) -> None:
        try:
            self.ended = ended = await asyncio.shield(run.ended)
        finally:
            if self.run is run:
                self.run = None
                self._services.pinned.pin(f"run {self.chat.id}")
            progress.end(self.ended.reason if self.ended else "error")
        self.staging.verified = ended.verified
        if ended.applied:
            self.staging.undoable = [self.chat.root / name for name in ended.changed]
        self._announce(ended)
        self.refresh_soon()
        await self.staging.refresh()
        if self._services.documents.at(self.page.patch_path):  # never review against an old diff
            await self.page.write_patch(ended.text)

        settings = run.config.settings
        offered = settings.apply == "ask" and settings.mode != "read" and not ended.conflicts
        if offered and self.staging.files and not self.run and not self._services.client.has_own_ui:
            self._review = self._services.client.spawn(self._offer_review(ended))
            # The prompt stays open past this: only whoever waits for the run stops waiting.
            await asyncio.wait([self._review], timeout=settings.limits.approval_seconds)

    def _announce(self, ended: events.RunEnded) -> None:
        client, text = self._services.client, brief(ended.text, _SHORT_ANSWER)
        if ended.reason == "error":
            client.tell(brief(ended.text, 500), types.MessageType.Error)
        elif ended.conflicts:
            names = ", ".join(ended.conflicts)
            client.warn(f"nothing was applied, since you changed the same lines in {names}.")
        elif ended.reason not in ("done", "cancelled"):
            client.warn(f"{text} To go on, run tandem.resume.")
        elif not ended.changed and text != ended.text:
            self._present(f"Tandem has answered in the chat: {brief(ended.text, 40)}")
        else:
            client.tell(f"applied. {text}" if ended.applied else text)

    def _present(self, news: str) -> None:
        """Open the page, unless that would send the user's typing to another buffer."""
        services = self._services
        if services.client.has_own_ui:
            return
        services.client.tell(news)
        typed_in = services.documents.typed_in(_TYPING_SECONDS)
        if typed_in is None:
            services.client.spawn(self.show())
        elif typed_in.path == self.page.path:
            self.refresh_soon()
        else:
            self._pin_news(Pin([self._open_page()], news, urgent=True))

    def _pin_news(self, *pins: Pin) -> None:
        self._services.pinned.pin(f"news {self.chat.id}", *pins)

    def _open_page(self) -> types.Command:
        return offer("open the chat", "show", chat=self.chat.id)

    def _answer(self) -> str:
        return self.ended.text if self.ended else ""

    async def _offer_review(self, ended: events.RunEnded) -> None:
        staging, shown = self.staging, self.staging.fingerprint
        choice: str | None = None

        async def take(review: Review) -> Outcome:
            review.must_be(shown)
            return await (review.apply() if choice == APPLY else review.discard())

        said = f"“{brief(ended.text, _ANSWER_IN_REVIEW)}”"
        ending = f". {said}" if ended.reason == "done" else f", unfinished ({ended.reason})."
        ending = f"{ending} {install_advice(ended.changed)}".rstrip()
        with staging.under_review():
            for _ in range(_MOST_DIFFS):
                message = f"Tandem changed {staging.summary}: {verification_label(staging.verified)}{ending}"
                review = Approval(message, ended.text, (SHOW_DIFF, APPLY, DISCARD))
                choice = await self._services.prompts.ask(self.chat.id, review, "review")
                if choice != SHOW_DIFF:
                    break
                await self.show_diff()
        if choice in (APPLY, DISCARD):
            self._review = None  # from here on, cancelling could cut an apply in half
            try:
                await self.decide(take)
            except EXPLAINED as error:
                self._services.client.warn(str(error))

    def _void_review(self) -> None:
        if self._review:
            self._review.cancel()
        self._review = None
