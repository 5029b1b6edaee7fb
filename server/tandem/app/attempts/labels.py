"""Makes an attempt's events, approvals and questions say whose they are."""

from collections.abc import Sequence
from dataclasses import replace

from tandem.core import events
from tandem.errors import Refused
from tandem.journal.questions_and_queue import Question
from tandem.policy.authorizer import Approval, Approver, Denial

from ..waiting import Questions

_WITH_CALL = (events.ToolStarted, events.ToolEnded)
_WITH_QUESTION = (events.Asked, events.Answered)


def labelled(event: events.Event, number: int) -> events.Event:
    """Ids are unique only within one attempt, so they get its number too."""
    if isinstance(event, _WITH_CALL):
        event = replace(event, call=f"{number}.{event.call}")
    if isinstance(event, _WITH_QUESTION):
        event = replace(event, question=f"{number}.{event.question}")
    if isinstance(event, events.Asked | events.Notice):
        event = replace(event, text=f"Attempt {number}: {event.text}")
    return replace(event, parent=f"attempt {number}", of_attempt=number)


def labelled_approver(approver: Approver, number: int) -> Approver:
    async def ask(approval: Approval) -> str | Denial | None:
        message = f"Attempt {number}: {approval.message}"
        call = approval.call and f"{number}.{approval.call}"
        return await approver(replace(approval, message=message, call=call))

    return ask


class AttemptQuestions:
    """The questions of all attempts, as those of one run."""

    def __init__(self, each: Sequence[Questions]) -> None:
        self._each = each

    @property
    def run_is_asking(self) -> bool:
        return any(questions.run_is_asking for questions in self._each)

    async def open(self) -> list[Question]:
        return [
            replace(question, id=f"{number}.{question.id}")
            for number, questions in enumerate(self._each, 1)
            if questions.run_is_asking
            for question in await questions.open()
        ]

    async def answer(self, text: str, question_id: str | None = None) -> None:
        """Without an id, it goes to the first attempt that is asking."""
        whose, _, own_id = (question_id or "").partition(".")
        for number, questions in enumerate(self._each, 1):
            if whose == str(number) or (not question_id and questions.run_is_asking):
                return await questions.answer(text, own_id or None)
        raise Refused("No question is waiting for an answer.")
