"""A chat's events, live or replayed, as the protocol's session updates."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from acp import schema

from tandem.app.events import ON_DISK
from tandem.app.present.markdown import fenced
from tandem.app.present.status_lines import attempt_line, brief, is_of_attempt, job_change
from tandem.wording import one_line

Event = dict[str, Any]
Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AgentPlanUpdate
    | schema.AvailableCommandsUpdate
    | schema.CurrentModeUpdate
    | schema.ConfigOptionUpdate
    | schema.UsageUpdate
)


class Updates:
    def __init__(self) -> None:
        self.diffs: dict[str, list[schema.FileEditToolCallContent]] = {}
        """What each running call has changed, by its id in the run."""
        self.replaying = False
        self._ids = (f"call-{number}" for number in count(1))  # a model's ids repeat across runs
        self._announced: dict[tuple[str | None, str], str] = {}
        self._awaiting_start: dict[str, str] = {}
        self._reply = ""
        self._mid_paragraph = False
        self._warned: set[str] = set()
        self._cost: float | None = None

    def of(self, event: Event, window: int | None = None) -> Iterator[Update]:
        kind, own = event["type"], not event.get("parent")
        if kind in ("tool_started", "tool_ended"):
            yield self._tool_call(event)
        elif kind in ("verify_started", "verify_ended"):
            call = {
                "call": "verify",
                "tool": "Verify",
                "title": event["command"],
                "kind": "execute",
            }
            yield self._tool_call(event | call)
        elif kind == "model_called":
            yield from self._usage(event["usage"], window if own else None)
        elif own or kind in ("question", "notice"):
            yield from self._conversation(event)

    def note(self, text: str) -> schema.AgentMessageChunk:
        """Tandem's own words, set apart from the model's."""
        return self._paragraph("\n".join(f"> {one_line(line)}" for line in text.splitlines()))

    def new_call(self, call: str | None = None) -> str:
        """The id for a permission request. If it is for `call`, that call's updates will use it."""
        self._mid_paragraph = False
        id = next(self._ids)
        if call:
            self._awaiting_start[call] = id
        return id

    def _conversation(self, event: Event) -> Iterator[Update]:
        match event["type"]:
            case "run_started" | "answered" | "queued":
                self._reply, self._mid_paragraph = "", False
                if self.replaying:  # otherwise the client shows what its user has just sent
                    said = _text(event.get("prompt") or event["text"])
                    yield schema.UserMessageChunk(session_update="user_message_chunk", content=said)
            case "step_started":
                self._reply = ""
            case "text":
                starts_reply = self.replaying or not self._reply
                self._reply = event["text"] if starts_reply else self._reply + event["text"]
                yield self._paragraph(event["text"]) if starts_reply else _message(event["text"])
            case "reasoning":
                thought = _text(event["text"])
                yield schema.AgentThoughtChunk(
                    session_update="agent_thought_chunk", content=thought
                )
            case "todos":
                entries = [schema.PlanEntry(**item, priority="medium") for item in event["items"]]
                yield schema.AgentPlanUpdate(session_update="plan", entries=entries)
            case "question":
                choices = "".join(f"\n- {option}" for option in event.get("options") or ())
                yield self._paragraph(f"**Question:** {event['text']}{choices}")
            case "run_ended":
                yield from self._ending(event)
            case _:
                if text := self._remark(event):
                    yield self.note(text)

    def _ending(self, event: Event) -> Iterator[Update]:
        reason = event["reason"]
        rest = event["text"].strip().removeprefix(self._reply.strip()).strip()
        if rest and reason != "cancelled" and (self.replaying or reason != "error"):
            yield self._paragraph(rest) if reason == "done" else self.note(rest)
        if diff := event.get("disk_diff"):
            yield self._paragraph(f"{ON_DISK}\n\n{fenced(diff, 'diff')}")

    def _remark(self, event: Event) -> str:
        match event["type"]:
            case "notice" if event["text"] not in self._warned:
                if event["level"] == "warning":  # one that every run repeats is shown once
                    self._warned.add(event["text"])
                return event["text"]
            case "decision":
                return event["text"]
            case "text_withdrawn" if self._reply:
                self._reply = ""
                return "That reply broke off. Disregard its text."
            case "retrying" if event["seconds"] >= 2:
                return f"Trying again in {event['seconds']:.0f} s: {brief(event['error'])}"
            case "model_fallback":
                return f"Going on with {event['model']}: {brief(event['why'], 300)}"
            case "attempt_ended":
                return f"Attempt {attempt_line(event['result'])}"
            case "job_started" | "job_ended":
                return f"{job_change(event)}: {brief(event['command'])}"
            case "compacted":
                return "Older messages were removed to make room."
            case _:
                return ""

    def _tool_call(self, event: Event) -> Update:
        self._mid_paragraph = False
        key = event.get("parent"), event["call"]
        id = self._announced.pop(key, None) or self._awaiting_start.pop(event["call"], None)
        whose = f"{event['parent']}: " if is_of_attempt(event.get("parent")) else ""
        fields: dict[str, Any] = {
            "tool_call_id": id or next(self._ids),
            "title": brief(f"{whose}{event['tool']} {event['title']}", 200),
            "kind": event.get("kind", "other"),
            "locations": [schema.ToolCallLocation(path=path) for path in event.get("paths", ())],
        }
        if "ok" not in event:
            self._announced[key] = fields["tool_call_id"]
            fields["status"] = "in_progress"
        else:
            fields["status"] = "completed" if event["ok"] else "failed"
            output = [content(fenced(event["output"]))] if event.get("output") else []
            fields["content"] = self.diffs.pop(event["call"], None) or output
        if id:
            return schema.ToolCallProgress(session_update="tool_call_update", **fields)
        return schema.ToolCallStart(session_update="tool_call", **fields)

    def _usage(self, usage: Event, window: int | None) -> Iterator[Update]:
        if usage["cost"] is not None:
            self._cost = (self._cost or 0) + usage["cost"]
        if window:
            yield schema.UsageUpdate(
                session_update="usage_update",
                used=usage["input_tokens"] + usage["output_tokens"],
                size=window,
                cost=None if self._cost is None else schema.Cost(amount=self._cost, currency="USD"),
            )

    def _paragraph(self, text: str) -> schema.AgentMessageChunk:
        gap, self._mid_paragraph = "\n\n" * self._mid_paragraph, True
        return _message(gap + text)


def content(text: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(type="content", content=_text(text))


def _message(text: str) -> schema.AgentMessageChunk:
    return schema.AgentMessageChunk(session_update="agent_message_chunk", content=_text(text))


def _text(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(type="text", text=text)
