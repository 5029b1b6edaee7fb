"""Code actions for what a chat leaves to the user: a question's options, a plan, its jobs."""

from lsprotocol import types

from tandem.app.events import JobEnded, JobStarted, PlanOffered
from tandem.app.present.status_lines import brief
from tandem.app.session import ChatSession
from tandem.core import events

from ..diagnostics_and_actions import Pin, offer
from .services import EditorServices


class ChoiceActions:
    def __init__(self, services: EditorServices, session: ChatSession) -> None:
        self._services, self._chat = services, session.id
        self._question: events.Asked | None = None

    def follow(self, event: events.Event) -> None:
        asked = self._question
        match event:
            case events.Asked(question, options=options) if options:
                self._pin(
                    *(
                        offer(title, "answer", chat=self._chat, question=question, text=option)
                        for number, option in enumerate(options, 1)
                        for title in [f"answer {number}: {brief(option, 60)}"]
                    )
                )
                self._question = event
            case events.Answered(question) if asked and asked.question == question:
                self.remove()
            case events.RunEnded() if asked and asked.wait:
                self.remove()
            case events.RunStarted():
                self.remove()
            case PlanOffered():
                self._pin(offer("carry out the plan", "proceed", chat=self._chat))
            case JobStarted(job, command):
                stop = offer(
                    f"stop job {job}: {brief(command, 40)}", "stop", chat=self._chat, job=job
                )
                self._services.pinned.pin(f"job {self._chat} {job}", Pin([stop]))
            case JobEnded(job):
                self._services.pinned.pin(f"job {self._chat} {job}")
            case _:
                pass

    def remove(self) -> None:
        self._pin()

    def _pin(self, *commands: types.Command) -> None:
        self._question = None
        pins = [Pin([*commands], urgent=True)] if commands else []
        self._services.pinned.pin(f"choices {self._chat}", *pins)
