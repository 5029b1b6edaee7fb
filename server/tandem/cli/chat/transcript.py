"""Prints a chat's events, live or replayed, into the terminal's scrollback."""

from collections.abc import Callable, Sequence
from typing import Any

from tandem.app.events import ON_DISK
from tandem.app.present.status_lines import (
    attempt_line,
    brief,
    failure_line,
    is_of_attempt,
    job_change,
    spending,
    verification_label,
)

from .rendering import Renderer
from .streaming import MarkdownStream, ReasoningStream

Event = dict[str, Any]


class Transcript:
    def __init__(self, renderer: Renderer, write: Callable[[Sequence[str]], None]) -> None:
        self._renderer, self._write = renderer, write
        self._streams = {"text": MarkdownStream(renderer), "reasoning": ReasoningStream(renderer)}
        self._reply = ""
        self._in_list = False
        self._warned: set[str] = set()

    def unfinished(self) -> list[str]:
        """The end of the reply, which is not in the scrollback yet."""
        return [line for stream in self._streams.values() for line in stream.unfinished()]

    def paragraph(self, lines: Sequence[str]) -> None:
        if lines:
            self._write(["", *lines])
            self._in_list = False

    def note(self, text: str, style: str = "dim") -> None:
        self.paragraph(self._renderer.text(text, style))

    def replay(self, events: Sequence[Event]) -> None:
        for event in events:
            self.add(event)
            self._finish_streams()

    def add(self, event: Event) -> None:
        kind, parent = event["type"], event.get("parent")
        if kind in self._streams:
            if not parent:
                self._finish_streams(but=kind)
                self._reply += event["text"] if kind == "text" else ""
                self.paragraph(self._streams[kind].add(event["text"]))
        elif not (self._add_step(event) or self._add_exchange(event)):
            self._add_remark(event)

    def _add_step(self, event: Event) -> bool:
        parent = event.get("parent", "")
        match event["type"]:
            case "step_started" | "run_started" if not parent:
                self._finish_streams()
                self._reply = ""
                return event["type"] == "step_started"
            case "tool_started":
                self._finish_streams()
            case "tool_ended" if not is_of_attempt(parent):
                failure = "" if event["ok"] else failure_line(event["output"], 400)
                self._item(event["ok"], event["tool"], event["title"], failure, nested=bool(parent))
            case "verify_ended" if not parent:
                self._item(event["ok"], "Verify", event["command"])
            case "attempt_ended":
                result = event["result"]
                self._item(result["reason"] == "done", "Attempt", attempt_line(result))
            case "job_started" | "job_ended" if not parent:
                self._item(not event.get("code"), f"{job_change(event)}:", event["command"])
            case "run_ended":
                self._end(event)
            case _:
                return False
        return True

    def _add_exchange(self, event: Event) -> bool:
        match event["type"]:
            case "run_started":
                self._say(event["prompt"], "bold", "> ")
            case "queued" | "answered":
                self._say(event["text"], "bold", "> ")
            case "question":
                self._say(event["text"], "bold magenta", "? ")
            case "decision":
                self._say(event["text"], "green" if event["ok"] else "yellow")
            case _:
                return False
        return True

    def _add_remark(self, event: Event) -> None:
        match event["type"]:
            case "notice" if event["level"] != "warning":
                self._say(event["text"], "dim")
            case "notice" if event["text"] not in self._warned:  # every run would repeat it
                self._warned.add(event["text"])
                self._say(event["text"], "yellow")
            case "text_withdrawn" if self._reply and not event.get("parent"):
                self._reply = ""
                self._say("That reply broke off. Disregard its text.", "yellow")
            case "model_fallback":
                self._say(f"Going on with {event['model']}: {brief(event['why'], 300)}", "yellow")
            case "compacted" if not event.get("parent"):
                self._say("Older messages were removed to make room.", "dim")
            case _:
                pass

    def _end(self, ended: Event) -> None:
        self._finish_streams()
        if rest := ended["text"].strip().removeprefix(self._reply.strip()).strip():
            if ended["reason"] == "done":
                self.paragraph(self._renderer.markdown(rest))
            else:
                self.note(rest, "red" if ended["reason"] == "error" else "yellow")
        if diff := ended.get("disk_diff"):
            self.paragraph([*self._renderer.text(ON_DISK, "bold"), *self._renderer.patch(diff)])
        facts = [ended["reason"].replace("_", " "), spending(ended["usage"])]
        if ended["changed"]:
            facts.insert(1, verification_label(ended.get("verified"), ended.get("proof", "")))
        if ranked := ended.get("attempts"):
            facts.insert(0, f"attempt {ranked[0]['attempt']} is the best (/attempts has the rest)")
        self.note(" · ".join(facts))

    def _say(self, text: str, style: str, prefix: str = "") -> None:
        if prefix != "> ":  # the user's steer must not cut the reply's block in two
            self._finish_streams()
        self.paragraph(self._renderer.text(text, style, prefix=prefix))

    def _item(
        self, ok: bool, name: str, detail: str, failure: str = "", *, nested: bool = False
    ) -> None:
        self._finish_streams()
        indent, mark = "  " * nested, ("✓ ", "green") if ok else ("✗ ", "red")
        lines = [
            self._renderer.row((indent, ""), mark, (f"{name} ", ""), (brief(detail, 400), "dim"))
        ]
        if failure:
            lines += self._renderer.text(failure, "dim", prefix=f"{indent}  ")
        self._write(lines if self._in_list else ["", *lines])
        self._in_list = True

    def _finish_streams(self, but: str = "") -> None:
        for kind, stream in self._streams.items():
            if kind != but:
                self.paragraph(stream.finish())
