"""The approvals and reviews that are waiting for the user's choice."""

import asyncio
import secrets
from collections.abc import Sequence

from tandem.core.events import Emit
from tandem.errors import ConfigError, Refused
from tandem.policy.authorizer import Approval, Denial

from .events import (
    ApprovalRequested,
    ApprovalSettled,
    Requested,
    ReviewRequested,
    ReviewSettled,
    Settled,
)

Answer = str | Denial | None


class OpenRequests:
    """Each request is announced by an event, and ends with one, however it ends."""

    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._open: dict[str, tuple[Requested, asyncio.Future[Answer]]] = {}

    @property
    def waiting(self) -> list[Requested]:
        return [request for request, answer in self._open.values() if not answer.done()]

    async def ask_approval(self, approval: Approval) -> Answer:
        """Implements `policy.approval.Approver`. Cancelling withdraws the request."""
        request = ApprovalRequested(
            secrets.token_hex(3),
            approval.message,
            approval.detail,
            approval.choices,
            approval.call,
            approval.kind,
            approval.paths,
            approval.diff,
            approval.reason,
        )
        return await self._ask(request, ApprovalSettled)

    async def ask_review(self, message: str, detail: str, choices: Sequence[str]) -> Answer:
        request = ReviewRequested(secrets.token_hex(3), message, detail, tuple(choices))
        return await self._ask(request, ReviewSettled)

    def withdraw_review(self) -> None:
        for request in self.waiting:
            if isinstance(request, ReviewRequested):
                self.settle(request.request, None)

    def settle(self, request_id: str, choice: str | None, instead: str = "") -> None:
        """`instead` goes with a denial: it is what the model should do."""
        request, answer = self._open.get(request_id, (None, None))
        if request is None or answer is None or answer.done():
            raise Refused("That request is no longer waiting.")
        if choice not in (None, *request.choices):
            raise ConfigError(f"choice: should be one of {', '.join(request.choices)}")
        is_call = isinstance(request, ApprovalRequested) and request.call
        if instead.strip() and not (is_call and choice == request.choices[0]):
            raise ConfigError("text: goes only with the denial of a tool call")
        answer.set_result(Denial(instead.strip()) if instead.strip() else choice)

    async def _ask(self, request: Requested, settled: type[Settled]) -> Answer:
        waiter: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._open[request.request] = request, waiter
        answer: Answer = None
        try:
            self._emit(request)
            answer = await waiter
            return answer
        finally:
            del self._open[request.request]
            choice = request.choices[0] if isinstance(answer, Denial) else answer
            self._emit(settled(request.request, choice))
