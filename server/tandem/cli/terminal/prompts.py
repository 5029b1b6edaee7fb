"""Puts a chat's approvals, questions and review to the person at the terminal."""

import asyncio
from contextlib import suppress

from tandem.app.events import ApprovalRequested, Requested, Settled
from tandem.app.present.status_lines import brief
from tandem.app.session import ChatSession
from tandem.core.events import Asked, Event, RunEnded
from tandem.errors import Refused

from .input import Keyboard


class TerminalPrompts:
    def __init__(self, keyboard: Keyboard, session: ChatSession) -> None:
        self._keyboard, self._session = keyboard, session
        self._choices: dict[str, asyncio.Task[None]] = {}
        self._questions: list[asyncio.Task[None]] = []
        self._one_question = asyncio.Lock()

    def on_event(self, event: Event) -> None:
        match event:
            case Requested():
                self._choices[event.request] = asyncio.create_task(self._choose(event))
            case Settled():
                self._choices.pop(event.request).cancel()
            case Asked():
                self._questions.append(asyncio.create_task(self._answer(event)))
            case RunEnded():
                for question in self._questions:
                    question.cancel()
            case _:
                pass

    async def _choose(self, request: Requested) -> None:
        message = "Take these edits?"  # the answer and the patch are on the screen already
        if isinstance(request, ApprovalRequested):
            message = request.diff + request.message_in_lines
        choice = await self._keyboard.choose(message, request.choices)
        with suppress(Refused):  # it has just timed out
            self._session.settle(request.request, choice)

    async def _answer(self, asked: Asked) -> None:
        async with self._one_question:
            prompt = f"“{brief(asked.text, 60)}” Your answer to {asked.question} > "
            answer = await self._keyboard.line(prompt)
        with suppress(Refused):  # the run has just ended
            await self._session.answer(answer or "(The user gave no answer.)", asked.question)
