"""Shows a chat's approvals and reviews: as a prompt, and as code actions."""

import asyncio
import logging
import re
from contextlib import suppress

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tandem.app.chat_state import ChatState
from tandem.app.events import ApprovalRequested, Requested, ReviewRequested
from tandem.app.present.following import Prompts, Waiting
from tandem.app.session import SHOW_DIFF, ChatSession
from tandem.core.events import Asked
from tandem.errors import Refused
from tandem.wording import one_line

from ..code_actions import Pin, offer
from .chat_page import ChatPage
from .editor import EditorServices

log = logging.getLogger(__name__)


class ApprovalPrompts:
    def __init__(self, services: EditorServices, session: ChatSession, page: ChatPage) -> None:
        self._services, self._session, self._page = services, session, page
        self._prompts = Prompts(self._ask, services.client.spawn)

    def follow(self, state: ChatState) -> None:
        client = self._services.client
        if not (client.has_own_ui and client.draws_state):
            self._prompts.follow(state)

    async def _ask(self, waiting: Waiting) -> None:
        if isinstance(waiting, Asked):  # the page and `ChoiceActions` have those
            return
        self._pin(waiting, as_diagnostic=False)
        try:
            await self._prompt(waiting)
            await asyncio.Event().wait()  # the actions stay until the request is over
        finally:
            self._services.pinned.pin(waiting.request)

    async def show_diff(self, request: ApprovalRequested) -> None:
        await self._page.show_diff("approval.diff", request.detail, request.diff)

    def _choices(self, request: Requested) -> tuple[str, ...]:
        has_diff = isinstance(request, ApprovalRequested) and request.diff
        if has_diff and not self._services.client.has_own_ui:
            return (*request.choices, SHOW_DIFF)
        return request.choices

    async def _prompt(self, request: Requested) -> None:
        client = self._services.client
        try:
            choice = await client.choose(request.message, self._choices(request))
            if choice == SHOW_DIFF and isinstance(request, ApprovalRequested):
                await self.show_diff(request)
                choice = await client.choose(request.message, request.choices)
        except JsonRpcException as error:
            if error.code == types.ErrorCodes.MethodNotFound:
                self._pin(request, as_diagnostic=True)
                if isinstance(request, ReviewRequested):
                    client.tell("the edits are ready. Review them with a code action.")
                else:
                    client.warn(f"{request.message}. Answer with a code action.")
                return
            log.info("a prompt failed: %s", error)
            choice = None
        with suppress(Refused):  # a code action has answered it meanwhile
            self._session.settle(request.request, choice)

    def _pin(self, request: Requested, *, as_diagnostic: bool) -> None:
        """The actions are there even beside a prompt, since Emacs can drop one unanswered."""
        several = sum(len(session.requests) for session in self._services.engine) > 1
        tag = f" [{request.request}]" if several else ""
        arguments = {"chat": self._session.id, "request": request.request}
        offers = [
            offer(_title(request, choice) + tag, "approve", choice=choice, **arguments)
            for choice in self._choices(request)
        ]
        message = f"{request.message}{tag}" if as_diagnostic else None
        self._services.pinned.pin(request.request, Pin(offers, message, urgent=True))


def _title(request: Requested, choice: str) -> str:
    """An approving action names what it allows, since the prompt may not be visible."""
    if isinstance(request, ReviewRequested) or choice in (request.choices[0], SHOW_DIFF):
        return choice
    return f"{choice} ({re.sub(' +', ' ', one_line(request.detail))})"
