"""A chat as Markdown."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import count
from typing import Any

from tandem.core.messages import Usage
from tandem.wording import counted

from .status_lines import (
    attempt_line,
    brief,
    failure_line,
    job_change,
    numbered_options,
    spending,
    verification_label,
)

Event = dict[str, Any]


def markdown(chat: str, events: Sequence[Event], *, trace: bool = False) -> str:
    """With `trace`, runs and steps are numbered, and each model call and verdict has a line."""
    text, last, reply, runs = f"# Tandem chat {chat}\n", "", "", count(1)
    for event in _without_repeats(events):
        if event["type"] in ("text", "run_started") and not event.get("parent"):
            reply = event.get("text", "").strip()
        if trace and event["type"] == "run_started":
            text += f"\n# Run {next(runs)}\n"
        for block in _blocks(event, reply, trace):
            in_list = block.lstrip().startswith("- ") and last.lstrip().startswith("- ")
            text += f"{block}\n" if in_list else f"\n{block}\n"
            last = block
    calls = [Usage(**event["usage"]) for event in events if event["type"] == "model_called"]
    if calls and (trace or sum(event["type"] == "run_started" for event in events) > 1):
        total = spending(asdict(sum(calls, Usage())))
        text += f"\n*In all: {counted(len(calls), 'model call')}, {total}.*\n"
    return text


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return "\n".join([fence + language, text.rstrip("\n"), fence])


def _without_repeats(events: Sequence[Event]) -> Iterator[Event]:
    """What the user says is recorded when they say it, and again when the model gets it."""
    said: list[str] = []
    for event in events:
        if event["type"] in ("queued", "answered"):
            said.append(event["text"])
        elif event["type"] == "steered" and any(map(event["text"].endswith, said)):
            continue
        yield event


def _blocks(event: Event, reply: str, trace: bool) -> Iterator[str]:
    item = "  - ↳" if event.get("parent") else "-"
    match event["type"]:
        case "run_started":
            yield from ("## You", event["prompt"].strip(), "## Tandem")
        case "question":
            options = numbered_options(event.get("options", ()))
            yield f"**Question:** {event['text'].strip()}\n\n{options}".strip()
        case "job_started" | "job_ended":
            yield f"{item} *{job_change(event)}:* {_code(event['command'])}"
        case "decision":
            yield f"*{event['text']}*"
        case "answered" | "queued" | "steered":
            yield from ("## You", event["text"].strip(), "## Tandem")
        case "text" if not event.get("parent"):
            yield event["text"].strip()
        case "tool_ended":
            outcome = "" if event["ok"] else f" failed: {_code(failure_line(event['output'], 160))}"
            took = f" ({event['ms']} ms)" if trace else ""
            yield f"{item} {event['tool']} {_code(event['title'])}{outcome}{took}"
        case "attempt_ended":
            yield f"- Attempt {_code(attempt_line(event['result']))}"
        case "run_ended":
            yield from _ending(event, reply)
        case _:
            yield from _trace_lines(event, item) if trace else ()


def _trace_lines(event: Event, item: str) -> Iterator[str]:
    match event["type"]:
        case "step_started" if not event.get("parent"):
            yield f"### Step {event['step']}"
        case "model_called":
            yield f"{item} *{event['model']}: {spending(event['usage'])} ({event['ms']} ms)*"
        case "verdict":
            decided = "allowed" if event["allowed"] else "denied"
            yield f"{item} *{event['tool']} {decided} by* {_code(event['rule'])}"
        case _:
            pass


def _ending(event: Event, reply: str) -> Iterator[str]:
    if rest := event["text"].strip().removeprefix(reply).strip():
        yield rest
    facts = [event["reason"].replace("_", " ")]
    if event["changed"]:
        files = counted(len(event["changed"]), "file")
        facts += [f"{files} {'applied' if event['applied'] else 'changed'}"]
        facts += [verification_label(event["verified"], event.get("proof", ""))]
    if ranked := event.get("attempts"):
        others = (f"attempt {each['attempt']} is chat {each['chat']}" for each in ranked[1:])
        yield f"*This was attempt {ranked[0]['attempt']}, the best; {', '.join(others)}.*"
    yield f"*{' · '.join([*facts, spending(event['usage'])])}*"


def _code(text: str) -> str:
    line = brief(text, 160)
    ticks = "`" * max([1, *(len(run) + 1 for run in re.findall("`+", line))])
    pad = " " if "`" in line else ""
    return f"{ticks}{pad}{line}{pad}{ticks}" if line else ""
