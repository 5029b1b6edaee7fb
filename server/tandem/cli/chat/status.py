"""What stays in sight around the draft: the activity, to-dos, jobs, settings and spending."""

import time
from collections.abc import Sequence

from tandem.app.chat_state import Todo
from tandem.app.present.status_lines import brief
from tandem.app.session import ChatSession

from ..terminal.transcript import TODO_MARKS
from .rendering import Renderer

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_TODO_STYLES = {"pending": "", "in_progress": "cyan", "completed": "dim"}
_TODO_LINES = 6


class Status:
    def __init__(self, renderer: Renderer, session: ChatSession) -> None:
        self.settings: list[str] = []
        """Of the next run, as they are shown."""
        self._renderer, self._session = renderer, session
        self._since = 0, 0.0
        """A run's number, and when it was first shown."""

    def above_draft(self) -> list[str]:
        state, row = self._session.log.state, self._renderer.row
        lines = self._todo_lines(state.todos)
        lines += [row((f"job {each.job}: {brief(each.command)}", "dim")) for each in state.jobs]
        lines += [row((f"queued: {brief(each.text, 200)}", "bold")) for each in state.queued]
        if state.state == "idle":
            return lines
        if self._since[0] != state.runs:
            self._since = state.runs, time.monotonic()
        seconds = time.monotonic() - self._since[1]
        frame = _SPINNER[int(seconds * 5) % len(_SPINNER)]
        doing = brief(state.activity, max(self._renderer.width - 28, 20))
        lines.append(
            row((f"{frame} ", "cyan"), (doing, ""), (f"  {seconds:.0f} s · Esc stops", "dim"))
        )
        for attempt in state.latest_attempts():
            if not attempt.result:
                lines.append(row((f"  attempt {attempt.attempt}: {attempt.activity}", "dim")))
        return lines

    def below_draft(self) -> list[str]:
        state, window = self._session.log.state, self._session.context_window
        facts = [*self.settings]
        if state.context_tokens and window:
            facts.append(f"context {state.context_tokens / window:.0%}")
        elif state.context_tokens:
            facts.append(f"context {state.context_tokens:,} tokens")
        if state.usage.cost is not None:
            facts.append(f"${state.usage.cost:.2f}")
        if state.staged:
            facts.append(f"{len(state.staged)} staged")
        return self._renderer.text(" · ".join([*facts, "/help"]), "dim")

    def _todo_lines(self, todos: Sequence[Todo]) -> list[str]:
        left = [n for n, todo in enumerate(todos) if todo.status != "completed"]
        if not left:
            return []
        first = max(min(left[0] - 1, len(todos) - _TODO_LINES), 0)
        lines: list[str] = []
        for todo in todos[first : first + _TODO_LINES]:
            text = f"{TODO_MARKS[todo.status]} {brief(todo.content, 200)}"
            lines.append(self._renderer.row((text, _TODO_STYLES[todo.status])))
        if more := len(todos[first + _TODO_LINES :]):
            lines.append(self._renderer.row((f"  and {more} more", "dim")))
        return lines
