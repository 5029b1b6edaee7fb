"""What stays in sight around the draft: the activity, to-dos, jobs, settings and spending."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from tandem.app.jobs import JobStatus
from tandem.app.present.status_lines import activity, brief
from tandem.core import events

from .rendering import Renderer

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_TODO_STYLES = {"pending": ("☐", ""), "in_progress": ("▸", "cyan"), "completed": ("☑", "dim")}
_TODO_LINES = 6


class Status:
    def __init__(self, renderer: Renderer, jobs: Callable[[], Sequence[JobStatus]]) -> None:
        self.settings: list[str] = []
        """Of the next run, as they are shown."""
        self.context_window: int | None = None
        self._renderer, self._jobs = renderer, jobs
        self._started: float | None = None
        self._doing = ""
        self._attempts: dict[str, str] = {}
        self._todos: list[dict[str, str]] = []
        self._staged = self._context_tokens = 0
        self._cost: float | None = None

    def replay(self, event: dict[str, Any]) -> None:
        """Take what lasts from an event, recorded or live."""
        is_own = not event.get("parent")
        if event["type"] == "todos" and is_own:
            self._todos = event["items"]
        elif event["type"] == "model_called":
            usage = event["usage"]
            if usage["cost"] is not None:
                self._cost = (self._cost or 0) + usage["cost"]
            if is_own:
                self._context_tokens = usage["input_tokens"] + usage["output_tokens"]
        elif event["type"] == "stage_changed":
            self._staged = len(event["staged"])

    def follow(self, event: events.Event) -> None:
        self.replay(event.to_json())
        match event:
            case events.RunStarted():
                self._started, self._doing = time.monotonic(), "Starting"
            case events.RunEnded():
                self._started, self._attempts = None, {}
            case events.AttemptStarted():
                self._doing = "Comparing attempts"
                self._attempts[f"attempt {event.attempt}"] = "Starting"
            case events.AttemptEnded():
                self._attempts.pop(f"attempt {event.result.attempt}", None)
            case _ if event.parent in self._attempts:
                doing = activity(replace(event, parent=None))
                self._attempts[event.parent] = doing or self._attempts[event.parent]
            case _:
                self._doing = activity(event) or self._doing

    def above_draft(self) -> list[str]:
        row, lines = self._renderer.row, self._todo_lines()
        running = (each for each in self._jobs() if each.running)
        lines += [row((f"job {each.job}: {brief(each.command)}", "dim")) for each in running]
        if self._started is not None:
            seconds = time.monotonic() - self._started
            frame = _SPINNER[int(seconds * 5) % len(_SPINNER)]
            doing = brief(self._doing, max(self._renderer.width - 28, 20))
            hint = f"  {seconds:.0f} s · Esc stops"
            lines.append(row((f"{frame} ", "cyan"), (doing, ""), (hint, "dim")))
            lines += [row((f"  {name}: {doing}", "dim")) for name, doing in self._attempts.items()]
        return lines

    def below_draft(self) -> list[str]:
        facts = [*self.settings]
        if self._context_tokens and self.context_window:
            facts.append(f"context {self._context_tokens / self.context_window:.0%}")
        elif self._context_tokens:
            facts.append(f"context {self._context_tokens:,} tokens")
        if self._cost is not None:
            facts.append(f"${self._cost:.2f}")
        if self._staged:
            facts.append(f"{self._staged} staged")
        return self._renderer.text(" · ".join([*facts, "/help"]), "dim")

    def _todo_lines(self) -> list[str]:
        left = [n for n, item in enumerate(self._todos) if item["status"] != "completed"]
        if not left:
            return []
        first = max(min(left[0] - 1, len(self._todos) - _TODO_LINES), 0)
        lines: list[str] = []
        for item in self._todos[first : first + _TODO_LINES]:
            mark, style = _TODO_STYLES[item["status"]]
            lines.append(self._renderer.row((f"{mark} {brief(item['content'], 200)}", style)))
        if more := len(self._todos[first + _TODO_LINES :]):
            lines.append(self._renderer.row((f"  and {more} more", "dim")))
        return lines
