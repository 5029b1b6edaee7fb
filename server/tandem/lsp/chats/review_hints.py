"""The diagnostics and code actions with which a chat's staged edits are offered."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager

from tandem.app.events import Decided
from tandem.app.session import ChatSession

from ..diagnostics_and_actions import Pin, offer
from .chat_page import ChatPage
from .services import EditorServices

RESTORE = "restore what was last dropped"


class ReviewHints:
    def __init__(self, services: EditorServices, session: ChatSession, page: ChatPage) -> None:
        self._services, self._session = services, session
        self._page, self._pages = page, {page.path, page.patch_path}
        # With `wait`, Emacs would freeze during the command, and could not confirm the edit.
        self._arguments = {"chat": session.id, "wait": False}
        self._under_review = False
        self._pinned_for: object = None

    def update(self) -> None:
        if self._session.state != "idle" or self._services.client.has_own_ui:
            self.remove()
        else:
            if (now := (self._session.stage, self._under_review)) != self._pinned_for:
                self._services.pinned.pin(f"stage {self._session.id}", *self._pins())
                self._pinned_for = now
            if not self._session.stage.undoable:  # such as after an undo in a terminal
                self._services.pinned.withdraw_from("undo", self._session.id)

    def remove(self) -> None:
        self._pinned_for = None
        self._services.pinned.pin(f"stage {self._session.id}")

    def follow_decision(self, decided: Decided) -> None:
        """The way back is offered once, for the latest decision of any chat."""
        services = self._services
        if not decided.files or services.client.has_own_ui:
            return
        paths = [self._session.root / name for name in decided.files]
        # Files that were created, deleted or closed have no buffer to offer it in.
        files = {*self._pages, *paths} if any(map(services.documents.at, paths)) else None
        if decided.action in ("discard", "undo"):
            restore = offer(RESTORE, "restore", **self._arguments)
            services.pinned.pin("restore", Pin([restore], files=files))
        else:
            services.pinned.pin("restore")
        if decided.action == "apply":
            undo = offer(
                "undo the last edits", "undo", decision=decided.decision, **self._arguments
            )
            services.pinned.pin("undo", Pin([undo], files=files))
        elif decided.action == "undo" and decided.ok:
            services.pinned.pin("undo")

    @contextmanager
    def under_review(self) -> Generator[None]:
        """Meanwhile, offer nothing that the review's own choices would repeat."""
        self._under_review = True
        self.update()
        try:
            yield
        finally:
            self._under_review = False
            self.update()

    def _pins(self) -> Iterator[Pin]:
        chat, stage, arguments = self._session.id, self._session.stage, self._arguments
        several = len(stage.files) > 1
        hint = f"Tandem has edits staged for this file ({stage.verdict})."
        if several or not self._under_review:
            for path, name in stage.files.items():
                this_file = [
                    offer("apply this file's edits", "apply", paths=[name], **arguments),
                    offer("discard this file's edits", "discard", paths=[name], **arguments),
                ]
                yield Pin(this_file, hint, files=[path])
        if stage.files and not self._under_review:
            everything = [
                offer("apply all staged edits", "apply", **arguments),
                offer("discard all staged edits", "discard", **arguments),
            ]
            yield Pin(everything, files={*self._pages, *(stage.files if several else ())})
            diff = offer("show the staged diff", "diff", chat=chat)
            yield Pin([diff], files={self._page.path, *stage.files})
        if stage.files:
            yield Pin([offer("open the chat", "show", chat=chat)], files=stage.files)
