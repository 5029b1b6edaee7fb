"""Questions with choices. Each can be answered in its prompt, by a code action or by a command."""

import asyncio
import logging
import re
import secrets
from dataclasses import dataclass
from typing import Any, Literal

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tandem.errors import Refused
from tandem.policy.approval import Approval
from tandem.wording import one_line

from ..client import Client
from ..pinned_actions import Pin, PinnedActions, offer

log = logging.getLogger(__name__)

Kind = Literal["approval", "review"]


@dataclass(frozen=True)
class Prompt:
    id: str
    """Never reused, even by a later server, so a stale action can answer nothing else."""
    chat: str
    kind: Kind
    approval: Approval
    answer: asyncio.Future[str | None]

    def to_json(self) -> dict[str, Any]:
        message, detail, choices = (
            self.approval.message,
            self.approval.detail,
            self.approval.choices,
        )
        return {"request": self.id, "message": message, "detail": detail, "choices": choices}

    def title(self, choice: str) -> str:
        """For a code action. A yes says to what, since the question may be out of sight."""
        if self.kind == "review" or choice == self.approval.choices[0]:
            return choice
        return f"{choice} ({re.sub(' +', ' ', one_line(self.approval.detail))})"

    def settle(self, choice: str | None) -> None:
        if not self.answer.done():
            self.answer.set_result(choice)


class ApprovalPrompts:
    def __init__(self, client: Client, pinned: PinnedActions) -> None:
        self._client, self._pinned = client, pinned
        self._open: dict[str, Prompt] = {}

    def approvals(self, chat: str | None = None) -> list[Prompt]:
        waiting = (prompt for prompt in self._open.values() if prompt.kind == "approval")
        return [prompt for prompt in waiting if chat in (None, prompt.chat)]

    async def ask(self, chat: str, approval: Approval, kind: Kind = "approval") -> str | None:
        """The choice; None if the prompt is dismissed or fails. Cancelling withdraws it."""
        answer: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()
        prompt = Prompt(secrets.token_hex(3), chat, kind, approval, answer)
        self._open[prompt.id] = prompt
        self._client.event(chat, {"type": f"{kind}_requested", **prompt.to_json()})
        self._pin(prompt, visibly=False)
        asking = self._client.spawn(self._put(prompt))
        try:
            return await answer
        finally:
            asking.cancel()
            del self._open[prompt.id]
            self._pinned.pin(prompt.id)
            choice = None if answer.cancelled() else answer.result()
            settled = {"type": f"{kind}_settled", "request": prompt.id, "choice": choice}
            self._client.event(chat, settled)

    def find(self, request: str | None, chat: str | None) -> Prompt:
        if request is not None:
            prompt = self._open.get(request)
            if prompt is None or prompt.answer.done() or chat not in (None, prompt.chat):
                raise Refused("That request is no longer waiting.")
            return prompt
        match self.approvals(chat):
            case [only]:
                return only
            case []:
                raise Refused("No request is waiting.")
            case several:
                ids = ", ".join(prompt.id for prompt in several)
                raise Refused(f"Several requests are waiting, so name one: {ids}.")

    async def _put(self, prompt: Prompt) -> None:
        try:
            choice = await self._client.choose(prompt.approval.message, prompt.approval.choices)
        except JsonRpcException as error:
            if error.code == types.ErrorCodes.MethodNotFound:
                self._pin(prompt, visibly=True)
                if prompt.kind == "review":
                    self._client.tell("the edits are ready. Review them with a code action.")
                else:
                    self._client.warn(f"{prompt.approval.message}. Answer with a code action.")
                return
            log.info("a prompt failed: %s", error)
            choice = None
        prompt.settle(choice)

    def _pin(self, prompt: Prompt, *, visibly: bool) -> None:
        """The actions are there even beside a prompt, since Emacs can drop one unanswered."""
        tag = f" [{prompt.id}]" if len(self._open) > 1 else ""
        offers = [
            offer(prompt.title(choice) + tag, "approve", request=prompt.id, choice=choice)
            for choice in prompt.approval.choices
        ]
        message = f"{prompt.approval.message}{tag}" if visibly else None
        self._pinned.pin(prompt.id, Pin(offers, message, urgent=True))
