"""A chat's edits, as the editor shows them: hints in files, and the choice to take or drop them."""

import asyncio
from collections.abc import Awaitable, Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tandem.app.frontend import Frontend
from tandem.app.present.status_lines import change_summary, verification_label
from tandem.app.review.review import Outcome, Review
from tandem.journal.chat import Chat

from ..pinned_actions import Pin, offer
from .chat_page import ChatPage
from .editor_config import settings_of
from .services import EditorServices


class ReviewHints:
    def __init__(self, services: EditorServices, chat: Chat, page: ChatPage) -> None:
        self._services, self._chat, self._page = services, chat, page
        self._lock = asyncio.Lock()
        self.files: dict[Path, str] = {}
        """What is staged, with each file's name in the project."""
        self.summary = ""
        self.fingerprint = ""
        self.verified: bool | None = None
        self.undoable: list[Path] = []
        self._under_review = self._hidden = False

    async def refresh(self) -> None:
        review = await self._services.engine.peek(self._chat)
        view, changes = review.view, (await review.view.pending()).changes
        self.files = {change.path: view.name_of(change.path) for change in changes}
        self.fingerprint = view.stage.fingerprint()
        if self.verified is not False:
            self.verified = await review.verified() or None
        self.summary = await asyncio.to_thread(change_summary, changes, list(self.files.values()))
        self._hidden = False
        self._pin()
        changed = {"staged": sorted(self.files.values()), "verified": self.verified}
        self._services.client.event(self._chat.id, {"type": "stage_changed", **changed})

    @contextmanager
    def under_review(self) -> Generator[None]:
        """Meanwhile, offer nothing that the review's own choices would repeat."""
        self._under_review = True
        self._pin()
        try:
            yield
        finally:
            self._under_review = False
            self._pin()

    def hide(self) -> None:
        """Until the next refresh."""
        self._hidden = True
        self._services.pinned.pin(f"stage {self._chat.id}")

    async def idle(self) -> None:
        async with self._lock:
            pass

    async def decide(self, action: Callable[[Review], Awaitable[Outcome]]) -> Outcome:
        services = self._services
        settings = await settings_of(services.client, self._chat.root)
        frontend = Frontend(lambda event: None, editor=services.edits, settings=settings)
        async with self._lock, services.engine.review(self._chat, frontend) as review:
            lapsed = self.verified and not await review.verified()
            outcome = await action(review)
        if outcome.files and outcome.verb != "Discarded":
            taken = [self._chat.root / name for name in outcome.files]
            self.undoable = taken if outcome.verb == "Applied" else []
        note = " They were verified before your latest typing." * bool(
            lapsed and outcome.verb == "Applied"
        )
        (services.client.tell if outcome.ok else services.client.warn)(outcome.summary + note)
        with suppress(OSError):
            await self.refresh()
        return outcome

    def _pin(self) -> None:
        if not (self._hidden or self._services.client.has_own_ui):
            self._services.pinned.pin(f"stage {self._chat.id}", *self._pins())

    def _pins(self) -> Iterator[Pin]:
        chat = self._chat.id
        # `wait=False`: Emacs freezes during a command, and could not confirm the edit.
        which = {"chat": chat, "wait": False}
        pages, several = {self._page.path, self._page.patch_path}, len(self.files) > 1
        hint = f"Tandem has edits staged for this file ({verification_label(self.verified)})."
        if several or not self._under_review:
            for path, name in self.files.items():
                this_file = [
                    offer("apply this file's edits", "apply", paths=[name], **which),
                    offer("discard this file's edits", "discard", paths=[name], **which),
                ]
                yield Pin(this_file, hint, files=[path])
        if self.files and not self._under_review:
            everything = [
                offer("apply all staged edits", "apply", **which),
                offer("discard all staged edits", "discard", **which),
            ]
            yield Pin(everything, files={*pages, *(self.files if several else ())})
            yield Pin([offer("show the staged diff", "diff", chat=chat)], files=self.files)
        if self.undoable:
            # Files that were created, deleted or closed have no buffer to offer this in.
            in_sight = any(map(self._services.documents.at, self.undoable))
            files = {*pages, *self.undoable} if in_sight else None
            yield Pin([offer("undo the last edits", "undo", **which)], files=files)
        if self.files:
            yield Pin([offer("open the chat", "show", chat=chat)], files=self.files)
