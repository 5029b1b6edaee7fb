"""A run's progress as lines of text on standard error."""

import os
import sys
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import asdict

from tandem.app.events import ON_DISK, JobEnded, JobStarted
from tandem.app.present.status_lines import (
    activity,
    attempt_line,
    brief,
    failure_line,
    is_of_attempt,
    job_change,
    numbered_options,
    spending,
    todo_progress,
    verification_label,
)
from tandem.core import events

from .output import diff_style, printable
from .plain_screen import Screen

_MARKS = {"pending": "☐", "in_progress": "▸", "completed": "☑"}


class ProgressPrinter:
    """On a terminal, the last line shows what is happening now."""

    def __init__(self) -> None:
        self._screen = _screen()
        self._reply = ""
        self._unprinted = ""
        self._todos = ""

    @contextmanager
    def paused(self) -> Generator[None]:
        """Stop the spinner while the user types on the last line."""
        self._flush()
        spinning = self._screen.stop()
        try:
            yield
        finally:
            if spinning:
                self._screen.start()

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.Text):
            if not event.parent:
                self._stream(event.text)
            return
        if not event.parent:
            self._flush()
        self._follow(event)
        if line := _line_for(event):
            self.line(*line)
        if doing := activity(event):
            self._screen.doing(f"{doing}  {self._todos}")

    def line(self, text: str, style: str = "") -> None:
        self._screen.line(printable(text), style)

    def _follow(self, event: events.Event) -> None:
        match event:
            case events.RunStarted():
                self._screen.start()
            case events.StepStarted(parent=None):
                self._reply = ""
            case events.TextWithdrawn(parent=None) if self._reply:
                self._reply = ""
                self.line("(That attempt failed; disregard its text.)", "yellow")
            case events.TodosChanged(parent=None):
                self._todos = todo_progress(event.items)
            case events.RunEnded():
                self._screen.stop()
                self._end(event)
            case _:
                pass

    def _stream(self, text: str) -> None:
        self._reply += text
        whole, newline, self._unprinted = (self._unprinted + text).rpartition("\n")
        if newline:
            self.line(whole)
        self._screen.doing(brief(self._unprinted[-60:]))

    def _flush(self) -> None:
        if self._unprinted.strip():
            self.line(self._unprinted)
        self._unprinted = ""

    def _end(self, ended: events.RunEnded) -> None:
        if rest := ended.text.removeprefix(self._reply.strip()).strip():
            self.line(rest, "red" if ended.reason == "error" else "")
        if ended.disk_diff:
            self.line(ON_DISK, "bold")
        for line in printable(ended.disk_diff).splitlines():
            self.line(line, diff_style(line) or "")
        facts = [ended.reason, f"chat {ended.chat}", spending(ended.to_json()["usage"])]
        if ended.changed:
            status = "applied" if ended.applied else "staged"
            verdict = verification_label(ended.verified, ended.proof)
            facts[1:1] = [f"{len(ended.changed)} {status}", verdict]
        if ended.applied_by_commands:
            facts.insert(1, f"{len(ended.applied_by_commands)} applied by commands")
        for other in ended.attempts[1:]:
            self.line(f"To see attempt {other.attempt}: tandem diff {other.chat}", "dim")
        if ended.attempts:
            facts.insert(0, f"attempt {ended.attempts[0].attempt} is the best")
        self.line(" · ".join(facts), "dim")
        if ended.conflicts:
            self.line(f"Conflict, so nothing was applied: {', '.join(ended.conflicts)}", "yellow")
        if ended.reason not in ("done", "error"):
            self.line(f'To go on: tandem run --chat {ended.chat} "Go on."', "dim")


def _screen() -> Screen:
    """Loading rich delays the start, so it is left out where it would add nothing."""
    if not (sys.stderr.isatty() or {"FORCE_COLOR", "TTY_COMPATIBLE"} & os.environ.keys()):
        return Screen()
    from .live_screen import LiveScreen

    return LiveScreen()


def _line_for(event: events.Event) -> tuple[str, str] | None:
    indent = (
        f"  {event.parent}: " if is_of_attempt(event.parent) else "    " if event.parent else "  "
    )
    match event:
        case events.AttemptEnded():
            return f"Attempt {attempt_line(asdict(event.result))}", "bold"
        case events.ToolEnded(ok=True):
            return f"{indent}✓ {event.tool} {brief(event.title)}", "dim"
        case events.ToolEnded():
            return (
                f"{indent}✗ {event.tool} {brief(event.title)}: {failure_line(event.output, 240)}",
                "yellow",
            )
        case events.VerifyEnded():
            mark, style = ("✓", "green") if event.ok else ("✗", "red")
            return f"{indent}{mark} verify: {brief(event.command)}", style
        case events.Retrying() | events.ModelSwitched():
            return f"{indent}{activity(event)}", "yellow"
        case events.Notice():
            return event.text, "yellow" if event.level == "warning" else "dim"
        case JobStarted() | JobEnded():
            return f"  {job_change(event.to_json())}: {brief(event.command)}", "dim"
        case events.Compacted():
            return f"{indent}Older messages were removed to make room.", "dim"
        case events.TodosChanged(parent=None):
            return "\n".join(f"  {_MARKS[i['status']]} {i['content']}" for i in event.items), "cyan"
        case events.Asked():
            return f"Question: {event.text}\n{numbered_options(event.options)}".strip(), "bold"
        case _:
            return None
