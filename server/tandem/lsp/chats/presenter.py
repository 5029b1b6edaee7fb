"""Shows one chat in the editor: its events become messages, progress, code actions and a page."""

import asyncio
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tandem.app.chat_state import ChatState, Todo
from tandem.app.engine import EXPLAINED
from tandem.app.events import (
    ON_DISK,
    Decided,
    FindingsClosed,
    Found,
    JobListening,
    Queued,
    Reopened,
    StageChanged,
    Unqueued,
)
from tandem.app.log import Update
from tandem.app.present.status_lines import brief, not_applied, todo_progress
from tandem.app.session import ChatSession
from tandem.core import events
from tandem.wording import counted, listed

from ..client import Client
from ..code_actions import Pin, offer
from .approval_prompts import ApprovalPrompts
from .chat_actions import ChoiceActions
from .chat_page import ChatPage
from .editor import EditorServices
from .finding_hints import FindingHints
from .patch_page import PatchPage
from .review_hints import HunkHints, ReviewHints
from .state_sender import StateSender

_MOVES_FINDINGS = (Found, FindingsClosed, StageChanged, events.RunStarted, events.RunEnded)
_HEARTBEAT_SECONDS = 3
_SHORT_ANSWER = 160
_REFRESH_DELAY_SECONDS = 0.3
_TYPING_SECONDS = 5
"""A user who typed this recently is likely to go on."""


class Progress:
    """One run's `$/progress`: a begin, reports that say what is happening now, and one end."""

    def __init__(self, client: Client) -> None:
        self.token = f"tandem-{secrets.token_hex(4)}"
        self.doing = "Starting"
        self._client = client
        self._todos: tuple[Todo, ...] = ()
        self._since = time.monotonic()
        self._begun = self._ended = False
        self._changed = asyncio.Event()

    def begin(self) -> None:
        if self._client.capability("window.workDoneProgress"):
            self._client.spawn(self._report())

    def follow(self, state: ChatState) -> None:
        if state.activity and state.activity != self.doing:
            self.doing, self._since = state.activity, time.monotonic()
            self._changed.set()
        self._todos = state.todos

    def end(self, outcome: str) -> None:
        """Sent at once: in a status line, a later end would overwrite the run's answer."""
        if self._begun:
            self._send(types.WorkDoneProgressEnd(message=outcome))
        self._ended = True
        self._changed.set()

    async def _report(self) -> None:
        try:
            create = types.WorkDoneProgressCreateParams(self.token)
            await self._client.request(types.WINDOW_WORK_DONE_PROGRESS_CREATE, create)
        except JsonRpcException:
            return
        self._send(types.WorkDoneProgressBegin("Tandem", cancellable=True))
        self._begun = True
        if self._ended:
            self._send(types.WorkDoneProgressEnd())
        while not self._ended:
            self._changed.clear()
            self._send(types.WorkDoneProgressReport(message=self._message()))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), _HEARTBEAT_SECONDS)

    def _message(self) -> str:
        waited = time.monotonic() - self._since
        clock = f"{waited:.0f} s" if waited >= _HEARTBEAT_SECONDS else ""
        return " · ".join(filter(None, [self.doing, clock, todo_progress(self._todos)]))

    def _send(self, value: Any) -> None:
        self._client.notify(types.PROGRESS, types.ProgressParams(self.token, value))


class ChatPresenter:
    def __init__(self, services: EditorServices, session: ChatSession) -> None:
        self._services, self.session = services, session
        self.page = ChatPage(services, session)
        self.patch = PatchPage(services, session, self.page.patch_path)
        self.findings = FindingHints(services, session, self.page.path, self.patch)
        self.progress: Progress | None = None
        self._hints = ReviewHints(services, session, self.page)
        self.hunks = HunkHints(services, session)
        self.prompts = ApprovalPrompts(services, session, self.page)
        self._choices = ChoiceActions(services, session)
        self._page_is_shown = self._is_review = False
        self._sender = StateSender(services.client, session)
        self._refreshing: asyncio.Task[None] | None = None
        self._after_run: asyncio.Task[None] | None = None
        session.log.subscribe(self._follow)

    def _follow(self, update: Update) -> None:
        event, state = update.event, self.session.log.state
        self._sender.follow(update)
        if not isinstance(event, Reopened):
            self._services.client.event(self.session.id, event.to_json())
        if isinstance(event, events.RunStarted | StageChanged):  # the title is read before these
            self._services.pinned.name_chat(self.session.id, self.session.title)
        if self.progress:
            self.progress.follow(state)
        self.prompts.follow(state)
        self._choices.follow(update)
        self._show_messages(event)
        if isinstance(event, _MOVES_FINDINGS):
            self.findings.update_soon()
        match event:
            case events.RunStarted():
                self._is_review = event.review
                self._begin_run()
            case events.RunEnded():
                self._end_run(event)
            case events.Answered():
                self._pin_notice()
                self.refresh_soon()
            case events.ToolEnded() | events.Steered() | events.Notice() | Queued() | Unqueued():
                self.refresh_soon()
            case JobListening():
                self.refresh_soon()
            case StageChanged():
                self._update_hints()
            case Decided():
                self._hints.follow_decision(event)
                self.refresh_soon()
            case _:
                pass

    async def state(self) -> Any:
        """The answer to `tandem/state`."""
        if self.session.state == "idle":
            await self.session.refresh()
        return await self._sender.whole()

    async def until_settled(self) -> events.RunEnded:
        """Until the run has ended, and its review has been answered or has waited long enough."""
        ended = await self.session.wait()
        if self._after_run:
            await asyncio.wait([self._after_run])
        await self.findings.update()
        return self.session.ended or ended

    async def show(self) -> None:
        await self.adopt_page()
        await self.page.show()

    async def adopt_page(self) -> None:
        """Keep the chat's page up to date from now on."""
        self._page_is_shown = True
        self._pin_notice()
        send = Pin(
            [offer("send", "send", chat=self.session.id)], urgent=True, files=[self.page.path]
        )
        self._services.pinned.pin(f"page {self.session.id}", send)
        await self.page.refresh()

    async def page_closed(self) -> None:
        if await self.page.remove_if_unused():
            self._page_is_shown = False
        self.refresh_soon()

    async def show_diff(self) -> None:
        ended = self.session.ended
        if on_disk := ended and ended.disk_diff:
            await self.page.show_diff("on-disk.diff", ON_DISK, on_disk)
        if await self.patch.write(ended.text if ended else ""):
            await self._services.client.show(self.page.patch_path)
        elif not on_disk:
            self._services.client.tell("nothing is staged.")

    def refresh_page_soon(self) -> None:
        if self._services.documents.at(self.page.path):
            self.refresh_soon()

    def refresh_soon(self) -> None:
        session = self.session

        async def refresh() -> None:
            await asyncio.sleep(_REFRESH_DELAY_SECONDS)
            while self.page.is_being_written:  # noqa: ASYNC110
                await asyncio.sleep(_REFRESH_DELAY_SECONDS)
            self._refreshing = None
            if self._page_is_shown:
                await self.page.refresh()
            if self.can_go_stale and session.state == "idle":
                await session.refresh()

        if not self._refreshing and (self._page_is_shown or self.can_go_stale):
            self._refreshing = self._services.client.spawn(refresh())

    @property
    def can_go_stale(self) -> bool:
        """Whether typing or saving can make what is shown untrue."""
        return bool(self.session.stage.undoable) or self.goes_stale_with(self.session.root)

    def goes_stale_with(self, path: Path) -> bool:
        session, stage = self.session, self.session.stage
        has_verdict = stage.verified is not None or stage.checked
        if has_verdict or stage.missing or session.log.state.unsaved:
            return any(map(path.is_relative_to, (session.root, *stage.added)))
        return path in stage.undoable

    @property
    def can_be_closed(self) -> bool:
        session, page_is_open = self.session, self._services.documents.at(self.page.path)
        in_use = (
            session.is_busy or session.stage.files or session.holds_servers or self.findings.shown
        )
        return not (in_use or page_is_open)

    def remove_actions(self) -> None:
        self._hints.remove()
        self.hunks.remove()
        self.findings.remove()
        self._choices.remove()
        self._services.pinned.pin(f"run {self.session.id}")
        self._pin_notice()
        self._services.pinned.pin(f"page {self.session.id}")

    def _update_hints(self) -> None:
        self._hints.update()
        self.hunks.update()

    def _show_messages(self, event: events.Event) -> None:
        client, warned = self._services.client, self._services.warned
        match event:
            case events.Notice(text, "info"):
                client.tell(text)
            case events.Notice(text) if text not in warned:
                warned.add(text)
                client.warn(text)
            case events.ModelSwitched():
                client.warn(f"falling back to {event.model}: {brief(event.why)}")
            case JobListening(of_attempt=None):
                client.tell(f"job {event.job} serves {event.url}")
            case events.Asked():
                self._open_page_for(f"Tandem asks: {brief(event.text, 200)} Answer in the chat.")
            case Decided() if self.session.state == "idle":  # else the run's end says it
                say = client.tell if event.ok else client.warn
                say(self._unsaved(event.unsaved) + event.text)
            case _:
                pass

    def _begin_run(self) -> None:
        self.progress = Progress(self._services.client)
        self.progress.begin()
        self._update_hints()
        stop = offer("stop the run", "cancel", chat=self.session.id)
        self._services.pinned.pin(f"run {self.session.id}", Pin([stop, self._offer_page()]))
        self._pin_notice()
        self.refresh_soon()

    def _end_run(self, ended: events.RunEnded) -> None:
        self._services.pinned.pin(f"run {self.session.id}")
        if self.progress:
            self.progress.end(ended.reason)
        self.progress = None
        if ended.disk_diff and not self._services.client.has_own_ui:
            show = offer("show what commands changed", "diff", chat=self.session.id)
            self._services.pinned.pin(f"run {self.session.id}", Pin([show]))
        if not (self._is_review and ended.reason == "done"):
            self._announce(ended)
        self._after_run = self._services.client.spawn(self._offer_edits(ended))

    async def _offer_edits(self, ended: events.RunEnded) -> None:
        session, client = self.session, self._services.client
        if self._services.documents.at(self.page.patch_path):  # never review against an old diff
            await self.patch.write(ended.text)
        self.refresh_soon()
        if self._is_review and ended.reason == "done":
            await self._announce_findings(ended)
        if session.review_is_due and not client.has_own_ui:
            # The prompt stays open past this time: only a caller that waits for it gives up.
            await asyncio.wait([client.spawn(self._review())], timeout=session.review_seconds)
        else:
            await session.refresh()

    async def _review(self) -> None:
        try:
            with self._hints.under_review():
                await self.session.review(self.show_diff)
        except EXPLAINED as error:
            self._services.client.warn(str(error))

    def _announce(self, ended: events.RunEnded) -> None:
        client, text = self._services.client, brief(ended.text, _SHORT_ANSWER)
        if ended.reason == "error":
            client.tell(brief(ended.text, 500), types.MessageType.Error)
        elif ended.conflicts:
            client.warn(not_applied(ended.conflicts))
        elif ended.reason not in ("done", "cancelled"):
            client.warn(f"{text} To go on, send a message in the chat.")
        elif not ended.changed and text != ended.text:
            self._open_page_for(f"Tandem has answered in the chat: {brief(ended.text, 40)}")
        else:
            unsaved = [name for name in self.session.log.state.unsaved if name in ended.changed]
            client.tell(f"applied. {self._unsaved(unsaved)}{text}" if ended.applied else text)

    async def _announce_findings(self, ended: events.RunEnded) -> None:
        """They are on their lines already, so no page opens, unless one has no line to be on."""
        await self.findings.update()
        found, client = self.findings.shown, self._services.client
        places = listed([f"{each.path}:{each.line}" for each in found], 3)
        said = f"{counted(len(found), 'finding')}: {places}." if found else "no findings."
        client.tell(f"{said} {brief(ended.text, _SHORT_ANSWER)}")
        if any(each.users_line is None for each in found) and not client.has_own_ui:
            await self.show_diff()

    def _unsaved(self, names: Sequence[str]) -> str:
        """It goes first in a message, since editors cut a long one off."""
        keys = self._services.client.save_all
        how = f" ({keys} saves all)" if keys else ""
        return f"Unsaved: {listed(names, 3)}{how}. " if names else ""

    def _open_page_for(self, notice: str) -> None:
        """Open the page, unless that would send the user's typing to another buffer."""
        client = self._services.client
        if client.has_own_ui:
            return
        client.tell(notice)
        typed_in = self._services.documents.typed_in(_TYPING_SECONDS)
        if typed_in is None:
            client.spawn(self.show())
        elif typed_in.path == self.page.path:
            self.refresh_soon()
        else:
            self._pin_notice(Pin([self._offer_page()], notice, urgent=True))

    def _pin_notice(self, *pins: Pin) -> None:
        self._services.pinned.pin(f"news {self.session.id}", *pins)

    def _offer_page(self) -> types.Command:
        return offer("open the chat", "show", chat=self.session.id)
