"""What waits for the user: approvals, the review, and the model's questions."""

import asyncio
import secrets
from collections.abc import AsyncGenerator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace

from tandem.core.deps import Steering
from tandem.core.events import Answered, Asked, Emit
from tandem.core.messages import User
from tandem.errors import ConfigError, Refused
from tandem.journal.questions_and_queue import Mailbox, Question
from tandem.policy.authorizer import Approval, Denial
from tandem.wording import single_spaced
from tandem_tools.contract import Result

from .events import (
    ApprovalRequested,
    ApprovalSettled,
    Requested,
    ReviewRequested,
    ReviewSettled,
    Settled,
)

Answer = str | Denial | None
_CLOSED = 0
"""No run has this id, so a question that ends with it is over."""
_GO_ON = "Go on as you think best, and say in your answer what you assumed."


class Patience:
    """While the user is away from a run, what it asks them waits for as long as it takes."""

    def __init__(self) -> None:
        self._is_detached = False
        self._limits: set[asyncio.Timeout] = set()

    def set_detached(self, is_detached: bool) -> None:
        self._is_detached = is_detached
        for limit in self._limits:
            if is_detached and not limit.expired():
                limit.reschedule(None)

    @asynccontextmanager
    async def lasting(self, seconds: float) -> AsyncGenerator[None]:
        """Raises `TimeoutError` if the user is there but gives no answer."""
        async with asyncio.timeout(None if self._is_detached else seconds) as limit:
            self._limits.add(limit)
            try:
                yield
            finally:
                self._limits.discard(limit)


class OpenRequests:
    """Each request is announced by an event, and ends with one, however it ends."""

    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._open: dict[str, tuple[Requested, asyncio.Future[Answer]]] = {}

    @property
    def waiting(self) -> list[Requested]:
        return [request for request, answer in self._open.values() if not answer.done()]

    async def ask_approval(self, approval: Approval) -> Answer:
        """Implements `policy.authorizer.Approver`. Cancelling withdraws the request."""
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


@dataclass
class _Run:
    id: int
    steering: Steering
    seconds: float | None
    """How long to wait for an answer; None if nobody is there to give one."""
    asked: set[str] = field(default_factory=set[str])
    unanswered: set[str] = field(default_factory=set[str])
    waiters: dict[str, asyncio.Future[str]] = field(default_factory=dict[str, asyncio.Future[str]])


class Questions:
    """A question that the model waits for ends with its run. Any other stays open."""

    def __init__(self, mailbox: Mailbox, emit: Emit, patience: Patience) -> None:
        self._mailbox, self._emit, self.patience = mailbox, emit, patience
        self._run: _Run | None = None
        self._lock = asyncio.Lock()

    @property
    def run_is_asking(self) -> bool:
        return bool(self._run and self._run.unanswered)

    def begin_run(self, run: int, steering: Steering, seconds: float | None) -> None:
        self._run = _Run(run, steering, seconds)

    def end_run(self) -> None:
        self._run = None

    async def open(self) -> list[Question]:
        """Oldest first."""
        asked = await self._mailbox.questions()
        lasting = (None, self._run and self._run.id)
        return [each for each in asked if each.answer is None and each.ends_with in lasting]

    async def ask(self, text: str, *, wait: bool, options: Sequence[str] = ()) -> Result:
        """Implements `tandem_tools.ask.Asker`."""
        run = self._run
        assert run
        async with self._lock:
            choices = tuple(dict.fromkeys(map(single_spaced, options)))
            for earlier in await self._mailbox.questions():
                if (_normalized(earlier.text), earlier.options) != (_normalized(text), choices):
                    continue
                if earlier.id in run.unanswered:
                    return Result(f"You have asked this already, and {earlier.id} is pending.")
                if earlier.id in run.asked:
                    return Result(f"The user has answered this already: {earlier.answer}")
                # In another run, the same words may have meant something else.
                await self._mailbox.save(replace(earlier, ends_with=_CLOSED))
            waits = wait and run.seconds is not None
            id = f"q{len(await self._mailbox.questions()) + 1}"
            await self._mailbox.save(Question(id, text, None, run.id if waits else None, choices))
            run.asked.add(id)
            run.unanswered.add(id)
            if waits:
                run.waiters[id] = asyncio.get_running_loop().create_future()
        self._emit(Asked(id, text, waits, choices))
        if run.seconds is None:
            return Result(f"Nobody can answer during this run. {_GO_ON}")
        if not wait:
            return Result(f"Question {id} is pending. Its answer will come as a message.")
        try:
            with suppress(TimeoutError):
                async with self.patience.lasting(run.seconds):
                    answer = await run.waiters[id]
                return Result(f"The user answered: {answer}", said=late_answer(id, text, answer))
            return Result(f"The user has not answered {id} yet. {_GO_ON}", ok=False)
        finally:
            del run.waiters[id]

    async def answer(self, text: str, question_id: str | None = None) -> None:
        """Without an id: the one that the model waits for, else this run's, else the latest."""
        async with self._lock:
            matching = [each for each in await self.open() if question_id in (None, each.id)]
            if not matching:
                raise Refused("No question is waiting for an answer.")
            question = max(reversed(matching), key=self._urgency)
            text = _chosen(text, question.options)
            await self._mailbox.save(replace(question, answer=text))
        self._emit(Answered(question.id, text))
        late = late_answer(question.id, question.text, text)
        if self._run is None:
            await self._mailbox.post(late, said=[late])
            return
        self._run.unanswered.discard(question.id)
        waiter = self._run.waiters.get(question.id)
        if waiter and not waiter.done():
            waiter.set_result(text)
        else:
            self._run.steering.post(User(late, said=(late,)))

    def _urgency(self, question: Question) -> int:
        run = self._run
        return (question.id in run.waiters) + (question.id in run.unanswered) if run else 0


def late_answer(question_id: str, question: str, answer: str) -> str:
    """What the model is told of an answer that it did not wait for."""
    return f"[The answer to your question {question_id}, “{question}”:]\n{answer}"


def _chosen(answer: str, options: Sequence[str]) -> str:
    """An option's number stands for the option, unless some option starts with that number."""
    numbered = {str(number): option for number, option in enumerate(options, 1)}
    if any(option.split()[0].rstrip(":") == answer.strip() for option in options):
        return answer
    return numbered.get(answer.strip(), answer)


def _normalized(text: str) -> str:
    return single_spaced(text.casefold()).rstrip("?.! ")
