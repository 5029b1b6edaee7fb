"""Code actions for what a chat leaves to the user: a question's options, a plan, its jobs."""

from collections.abc import Iterator

from tandem.app.chat_state import QuestionItem
from tandem.app.log import Update
from tandem.app.present.status_lines import brief
from tandem.app.session import ChatSession
from tandem.core.events import RunStarted

from ..diagnostics_and_actions import Pin, offer
from .services import EditorServices


class ChoiceActions:
    def __init__(self, services: EditorServices, session: ChatSession) -> None:
        self._services, self._session = services, session
        self._question: QuestionItem | None = None
        """The latest that has options, until it is closed or the next run starts."""
        self._pinned_for: object = None, False, ()

    def follow(self, update: Update) -> None:
        if isinstance(update.event, RunStarted):
            self._question = None
        for change in update.changes:
            if not (isinstance(item := change.new, QuestionItem) and item.options):
                continue
            if item.open:
                self._question = item
            elif self._question and self._question.question == item.question:
                self._question = None
        state = self._session.log.state
        if (now := (self._question, state.has_plan, state.jobs)) != self._pinned_for:
            self._pinned_for = now
            self._services.pinned.pin(f"choices {self._session.id}", *self._pins())

    def remove(self) -> None:
        self._services.pinned.pin(f"choices {self._session.id}")

    def _pins(self) -> Iterator[Pin]:
        chat, state = self._session.id, self._session.log.state
        if state.has_plan:
            yield Pin([offer("carry out the plan", "proceed", chat=chat)], urgent=True)
        if asked := self._question:
            arguments = {"chat": chat, "question": asked.question}
            answers = [
                offer(f"answer {number}: {brief(option, 60)}", "answer", text=option, **arguments)
                for number, option in enumerate(asked.options, 1)
            ]
            yield Pin(answers, urgent=True)
        for each in state.jobs:
            title = f"stop job {each.job}: {brief(each.command, 40)}"
            yield Pin([offer(title, "stop", chat=chat, job=each.job)])
