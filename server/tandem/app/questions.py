"""The model's questions to the user, and the answers on their way back."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from tandem.core.events import Answered, Asked, Emit
from tandem.core.messages import User
from tandem.core.steering import Steering
from tandem.errors import Refused
from tandem.journal.mailbox import Mailbox, Question
from tandem.wording import single_spaced
from tandem_tools.contract import Result

_GO_ON = "Go on as you think best, and say in your answer what you assumed."


class Questions:
    """Serves one run. `seconds` is how long to wait; None if nobody is there to answer."""

    def __init__(self, mailbox: Mailbox, steering: Steering, emit: Emit) -> None:
        self._mailbox, self._steering, self._emit = mailbox, steering, emit
        self._waiting: dict[str, asyncio.Future[str]] = {}
        self._shown: set[str] = set()
        self._lock = asyncio.Lock()
        self.seconds: float | None = None

    async def ask(self, text: str, *, wait: bool) -> Result:
        async with self._lock:
            asked = await self._mailbox.questions()
            question = next((each for each in asked if _gist(each.text) == _gist(text)), None)
            if question and question.answer is not None:
                return Result(f"The user has answered this already: {question.answer}")
            if question and question.id in self._shown:
                return Result(f"You have asked this already, and {question.id} is still pending.")
            question = question or Question(f"q{len(asked) + 1}", text)
            self._shown.add(question.id)
            await self._mailbox.save(question)
            if wait and self.seconds:
                self._waiting[question.id] = asyncio.get_running_loop().create_future()
        self._emit(Asked(question.id, text, question.id in self._waiting))

        if self.seconds is None:
            return Result(f"Nobody can answer during this run. {_GO_ON}")
        if not wait:
            return Result(f"Question {question.id} is pending. Its answer will come as a message.")
        try:
            with suppress(TimeoutError):
                answer = await asyncio.wait_for(self._waiting[question.id], self.seconds)
                return Result(f"The user answered: {answer}")
            return Result(f"The user has not answered {question.id} yet. {_GO_ON}", ok=False)
        finally:
            del self._waiting[question.id]

    async def answer(self, text: str, question_id: str | None = None) -> None:
        async with self._lock:
            question = await settle(
                self._mailbox, text, question_id or next(iter(self._waiting), None)
            )
        self._emit(Answered(question.id, text))
        waiter = self._waiting.get(question.id)
        if waiter and not waiter.done():
            waiter.set_result(text)
        else:
            self._steering.post(User(late_answer(question), said=(late_answer(question),)))


async def settle(mailbox: Mailbox, answer: str, question_id: str | None) -> Question:
    """Record the answer to that question, or else to the latest that has none."""
    unanswered = [each for each in await mailbox.questions() if each.answer is None]
    matching = [each for each in unanswered if question_id in (None, each.id)]
    if not matching:
        raise Refused("No question is waiting for an answer.")
    question = replace(matching[-1], answer=answer)
    await mailbox.save(question)
    return question


def late_answer(question: Question) -> str:
    return f"[The answer to your question {question.id}, “{question.text}”:]\n{question.answer}"


def _gist(text: str) -> str:
    return single_spaced(text.casefold()).rstrip("?.! ")
