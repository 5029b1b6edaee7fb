"""One run on standard error, with its approvals and questions if someone is at the terminal."""

import asyncio
import os
import sys
from collections.abc import Generator, Sequence
from contextlib import contextmanager, suppress

from tandem.app.chat_state import Item, TextItem, UserItem
from tandem.app.events import ApprovalRequested
from tandem.app.log import Update
from tandem.app.present.following import Prompts, Waiting
from tandem.app.present.status_lines import activity, brief, numbered_options, todo_progress
from tandem.app.session import ChatSession
from tandem.core import events
from tandem.errors import Refused

from .input import Keyboard
from .output import diff_style, printable
from .transcript import TODO_MARKS, Transcript


class PlainScreen:
    """Lines as they are, with no colour and no spinner. It implements `transcript.Renderer`."""

    def write(self, lines: Sequence[str]) -> None:
        print(*lines, sep="\n", file=sys.stderr, flush=True)

    def styled(self, text: str, style: str) -> str:
        return text

    def doing(self, text: str) -> None:
        """Say beside the spinner what is happening now."""

    def spin(self, *, on: bool) -> bool:
        """Returns whether the spinner was going."""
        return False

    def text(self, text: str, style: str = "", *, prefix: str = "") -> list[str]:
        first, *rest = printable(text).split("\n")
        lines = [prefix + first, *(" " * len(prefix) + line for line in rest)]
        return [self.styled(line, style) for line in lines]

    def row(self, *parts: tuple[str, str]) -> str:
        return "".join(self.styled(printable(text), style) for text, style in parts)

    def patch(self, text: str) -> list[str]:
        return [self.styled(line, diff_style(line) or "") for line in printable(text).splitlines()]

    def stream(self, kind: str) -> "_LineStream":
        return _LineStream()


class _LineStream:
    """A line is final once it has ended."""

    def __init__(self) -> None:
        self._open = "\n"

    def add(self, text: str) -> list[str]:
        *final, self._open = (self._open + text).split("\n")
        return [printable(line.removesuffix("\r")) for line in final]

    def finish(self) -> list[str]:
        return self.add("\n") if self._open.strip() else []

    def unfinished(self) -> list[str]:
        return [self._open] if self._open else []


class ProgressPrinter:
    """On a terminal, the last line shows what is happening now."""

    def __init__(self, session: ChatSession) -> None:
        self._session, self._screen = session, _screen()
        self._transcript = Transcript(self._screen, self._screen.write)

    @contextmanager
    def paused(self) -> Generator[None]:
        """Stop the spinner while the user types on the last line."""
        self._transcript.finish_text()
        was_spinning = self._screen.spin(on=False)
        try:
            yield
        finally:
            self._screen.spin(on=was_spinning and self._session.log.state.state != "idle")

    def note(self, text: str) -> None:
        self._transcript.note(text, "")

    def follow(self, update: Update) -> None:
        event, state = update.event, self._session.log.state
        if isinstance(event, events.RunStarted | events.RunEnded):
            self._screen.spin(on=isinstance(event, events.RunStarted))
        self._transcript.show(each for each in update.changes if _is_shown(each.new))
        match event:
            case events.Retrying():
                self._transcript.note(activity(event) or "", "yellow")
            case events.TodosChanged(parent=None):
                todos = (f"{TODO_MARKS[each['status']]} {each['content']}" for each in event.items)
                self._transcript.note("\n".join(todos), "cyan")
            case events.Asked(options=options) if options:
                self._screen.write(self._screen.text(numbered_options(options), prefix="  "))
            case events.RunEnded():
                self._screen.write(self._screen.text("\n".join(_next_steps(event)), "dim"))
            case _:
                pass
        writing = "".join(self._transcript.unfinished())[-60:]
        self._screen.doing(brief(writing) or f"{state.activity}  {todo_progress(state.todos)}")


def _is_shown(item: Item) -> bool:
    """The prompt is on the command line already, and a model's thinking would drown the rest."""
    is_prompt = isinstance(item, UserItem) and item.moment
    return not (is_prompt or (isinstance(item, TextItem) and item.kind == "reasoning"))


def _next_steps(ended: events.RunEnded) -> list[str]:
    lines = [f"This is chat {ended.chat}."]
    for other in ended.attempts[1:]:
        lines.append(f"To see attempt {other.attempt}: tandem diff {other.chat}")
    if ended.reason not in ("done", "error"):
        lines.append(f'To go on: tandem run --chat {ended.chat} "Go on."')
    return lines


def _screen() -> PlainScreen:
    """Loading rich delays the start, so it is left out where it would add nothing."""
    if not (sys.stderr.isatty() or {"FORCE_COLOR", "TTY_COMPATIBLE"} & os.environ.keys()):
        return PlainScreen()
    from .live_screen import LiveScreen

    return LiveScreen()


class TerminalPrompts:
    def __init__(self, keyboard: Keyboard, session: ChatSession) -> None:
        self._keyboard, self._session = keyboard, session
        self._prompts = Prompts(self._ask)
        self._one_question = asyncio.Lock()

    def follow(self) -> None:
        self._prompts.follow(self._session.log.state)

    async def _ask(self, waiting: Waiting) -> None:
        with suppress(Refused):  # it has just timed out, or ended with the run
            if isinstance(waiting, events.Asked):
                async with self._one_question:
                    prompt = f"“{brief(waiting.text, 60)}” Your answer to {waiting.question} > "
                    answer = await self._keyboard.line(prompt) or "(The user gave no answer.)"
                await self._session.answer(answer, waiting.question)
                return
            message = "Take these edits?"  # the answer and the patch are on the screen already
            if isinstance(waiting, ApprovalRequested):
                message = waiting.diff + waiting.message_in_lines
            choice = await self._keyboard.choose(message, waiting.choices)
            self._session.settle(waiting.request, choice)
