"""A chat as Markdown, in which nobody's text can swallow or forge a part of the page.

The page's own parts are headings down to level 3, lines in italics, questions, and lists of calls.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import count
from typing import TYPE_CHECKING, Any

from tandem.core.messages import Usage
from tandem.wording import counted, one_line
from tandem.workspace.text.lines import with_lf

from ..events import ON_DISK
from .status_lines import (
    attempt_line,
    brief,
    failure_line,
    job_change,
    numbered_options,
    spending,
    verification_label,
)

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

Event = dict[str, Any]

_QUESTION = "Question:"
_LISTED = ("tool_ended", "job_started", "job_ended", "attempt_ended", "model_called", "verdict")
"""The events that are items of a list."""
_OWN_LEVELS = 3
_PROSE = re.compile(r"(?:[^\W\d_][^<\[\n]*(?:\n+|\Z))*")
"""Lines that start with a letter and have no tag or link need no parser."""
_SPAN_OR_ESCAPE = r"(?<!`)(`+)(?!`)(?:(?!\n\s*\n).)+?(?<!`)\1(?!`)|\\."
_AUTOLINK = r"<https?://[^\s<>]*>"
_TAG_OR_IMAGE = re.compile(
    rf"(?s){_SPAN_OR_ESCAPE}|{_AUTOLINK}|(?P<sign><(?=[A-Za-z/!?])|(?<=!)\[)"
)
_INLINE_MARKUP = re.compile(rf"{_SPAN_OR_ESCAPE}|(?P<sign>[<*\[`\\])")
_ITALIC_LINE = re.compile(r"(?ms)^\s*(?:([*_])(?![*_\s]).*\1\W*$|[*_]{2}Question)")
_CALL_LINE = re.compile(r"\s*[-*+]\s+(?:[-*+]\s+)?(?:↳|\*Job|[\w.-]+ `[^`]*`(?:$| failed| \(\d))")
_TOP_HEADING = re.compile(r"(?<!#)#{1,3}(?!#)")
_END = "end of the text"


def markdown(chat: str, events: Sequence[Event], *, trace: bool = False) -> str:
    """With `trace`, runs and steps are numbered, and each model call and verdict has a line."""
    text, reply, runs, in_list = f"# Tandem chat {chat}\n", "", count(1), False
    for event in _without_repeats(events):
        if event["type"] in ("text", "run_started") and not event.get("parent"):
            reply = event.get("text", "").strip()
        if trace and event["type"] == "run_started":
            text += f"\n# Run {next(runs)}\n"
        for block in _blocks(event, reply, trace):
            is_item = event["type"] in _LISTED
            text += f"{block}\n" if in_list and is_item else f"\n{block}\n"
            in_list = is_item
    calls = [Usage(**event["usage"]) for event in events if event["type"] == "model_called"]
    if calls and (trace or sum(event["type"] == "run_started" for event in events) > 1):
        total = spending(asdict(sum(calls, Usage())))
        text += f"\n*In all: {counted(len(calls), 'model call')}, {total}.*\n"
    return text


def question(text: str, options: Sequence[str] = ()) -> str:
    """The label is parsed with the text, since it changes what the first line means."""
    asked = contained(f"{_QUESTION} {text.strip()}").replace(_QUESTION, f"**{_QUESTION}**", 1)
    return f"{asked}\n\n{contained(numbered_options(options))}".strip()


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
            yield from ("## You", contained(event["prompt"]), "## Tandem")
        case "question":
            yield question(event["text"], event.get("options", ()))
        case "job_started" | "job_ended":
            yield f"{item} *{job_change(event)}:* {_code(event['command'])}"
        case "decision":
            yield f"*{_inline(event['text'])}*"
        case "answered" | "queued" | "steered":
            yield from ("## You", contained(event["text"]), "## Tandem")
        case "text" if not event.get("parent"):
            yield contained(event["text"])
        case "tool_ended":
            outcome = "" if event["ok"] else f" failed: {_code(failure_line(event['output'], 160))}"
            took = f" ({event['ms']} ms)" if trace else ""
            yield f"{item} {_inline(event['tool'])} {_code(event['title'])}{outcome}{took}"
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
            model = _inline(event["model"])
            yield f"{item} *{model}: {spending(event['usage'])} ({event['ms']} ms)*"
        case "verdict":
            decided = "allowed" if event["allowed"] else "denied"
            yield f"{item} *{_inline(event['tool'])} {decided} by* {_code(event['rule'])}"
        case _:
            pass


def _ending(event: Event, reply: str) -> Iterator[str]:
    if rest := event["text"].strip().removeprefix(reply).strip():
        yield contained(rest)
    if diff := event.get("disk_diff"):
        yield from (f"*{ON_DISK}*", fenced(diff, "diff"))
    facts = [event["reason"].replace("_", " ")]
    if event["changed"]:
        files = counted(len(event["changed"]), "file")
        facts += [f"{files} {'applied' if event['applied'] else 'changed'}"]
        facts += [verification_label(event["verified"], event.get("proof", ""))]
    if applied := event.get("applied_by_commands"):
        facts += [f"{counted(len(applied), 'file')} applied by commands"]
    if ranked := event.get("attempts"):
        others = (f"attempt {each['attempt']} is chat {each['chat']}" for each in ranked[1:])
        yield f"*This was attempt {ranked[0]['attempt']}, the best; {', '.join(others)}.*"
    yield f"*{_inline(' · '.join([*facts, spending(event['usage'])]))}*"


# Other people's text


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return "\n".join([fence + language, text.rstrip("\n"), fence])


def _code(text: str) -> str:
    line = brief(text, 160)
    ticks = "`" * max([1, *(len(run) + 1 for run in re.findall("`+", line))])
    pad = " " if "`" in line else ""
    return f"{ticks}{pad}{line}{pad}{ticks}" if line else ""


def _inline(text: str) -> str:
    """For a place inside one of the page's own lines. Only code spans keep their effect."""
    return _INLINE_MARKUP.sub(_escaped, one_line(text))


def contained(text: str) -> str:
    """`text` as blocks that end where it ends. Its ordinary Markdown keeps its effect.

    Code is closed, headings go below the page's own, HTML and images show as their source, and
    what looks like a line of the page's is quoted. If that is not enough, all of it is code.
    """
    text = with_lf(text).strip()
    if _PROSE.fullmatch(text):
        return text
    from markdown_it import MarkdownIt

    blocks = MarkdownIt("commonmark", {"html": False, "inline_definitions": True}).disable("inline")
    lines = text.split("\n")
    tokens = blocks.parse(text + "\n")
    _escape_html(lines, tokens)
    for token in tokens:
        _repair(lines, token)
    for token in tokens:
        if token.level == 0 and token.map and _looks_own(token, lines[slice(*token.map)]):
            lines[slice(*token.map)] = [f"> {line}" for line in lines[slice(*token.map)]]
            lines[token.map[1] - 1] += "\n"
    repaired = "\n".join(lines).strip()
    return repaired if _is_contained(repaired, MarkdownIt("commonmark")) else fenced(text)


def _escaped(found: re.Match[str]) -> str:
    return f"\\{found[0]}" if found["sign"] else found[0]


def _escape_html(lines: list[str], tokens: Sequence["Token"]) -> None:
    for token in tokens:
        if token.type == "inline" and token.map:
            source = "\n".join(lines[slice(*token.map)])
            lines[slice(*token.map)] = _TAG_OR_IMAGE.sub(_escaped, source).split("\n")


def _repair(lines: list[str], token: "Token") -> None:
    """Each line keeps its index, so that the other tokens still point at theirs."""
    if not token.map:
        return
    first, last = token.map[0], token.map[1] - 1
    if token.type == "fence" and last - first == token.content.count("\n"):
        margin = re.sub(r"[^>\s]", " ", lines[first].partition(token.markup)[0])
        lines[last] += f"\n{margin}{token.markup}"
    elif token.type == "heading_open" and token.markup in ("=", "-"):
        lines[last] = lines[last].partition(token.markup)[0]
        if first + 1 == last and token.level == 0:
            lines[first] = f"#### {lines[first].strip()}"
    elif token.type == "heading_open" and len(token.markup) <= _OWN_LEVELS:
        lines[first] = _TOP_HEADING.sub(token.markup + "#" * _OWN_LEVELS, lines[first], count=1)
    elif token.type == "definition":  # it would not show, and would define links for all the page
        lines[first] = lines[first].replace("[", "\\[", 1)


def _looks_own(token: "Token", lines: Sequence[str]) -> bool:
    if token.type == "bullet_list_open":
        return all(_CALL_LINE.match(line) for line in lines if line.strip())
    return token.type == "paragraph_open" and bool(_ITALIC_LINE.search("\n".join(lines)))


def _is_contained(text: str, parser: "MarkdownIt") -> bool:
    if "<" not in text and "![" not in text:
        parser.disable("inline")
    found: dict[str, object] = {}
    tokens = parser.parse(f"{text}\n\n{_END}\n", found)
    spans = [span for token in tokens for span in token.children or ()]
    return (
        [each.content for each in tokens[-3:]] == ["", _END, ""]
        and not found.get("references")
        and not any(each.type in ("html_block", "html_inline", "image") for each in tokens + spans)
        and not any(each.tag in ("h1", "h2", "h3") for each in tokens)
    )
