"""Code actions and lenses. They only offer: a run starts when the user picks one."""

from collections.abc import Iterator
from typing import Any

from lsprotocol import types

from tandem.wording import single_spaced
from tandem.workspace.text.positions import Encoding, Mapper

from .diagnostics_and_actions import SOURCE, offer
from .documents import Document
from .instruction_comments import Instruction, instructions

_MOST_FIXES = 2
_LINES_AROUND = 3
_ON_A_SELECTION = [
    ("explain this", "ask", "Explain the selected code."),
    ("write tests for this", "run", "Write tests for the selected code, and run them."),
    ("document this", "run", "Document the selected code. Change nothing else."),
]


def on_instructions(
    document: Document, encoding: Encoding
) -> Iterator[tuple[types.Range, types.Command]]:
    """Each instruction comment's lines, and the offer to run it."""
    found = instructions(document.text)
    mapper = Mapper(document.text[: found[-1].end], encoding) if found else None
    for each in found:
        assert mapper
        first, last = mapper.position(each.start).line, mapper.position(each.end - 1).line
        yield _lines(first, last), _run_instruction(document, each, first)


def on_diagnostics(document: Document, params: types.CodeActionParams) -> Iterator[types.Command]:
    theirs = [each for each in params.context.diagnostics if each.source != SOURCE]
    by_severity = sorted(theirs, key=lambda each: each.severity or types.DiagnosticSeverity.Error)
    for diagnostic in by_severity[:_MOST_FIXES]:
        first, last = diagnostic.range.start.line, diagnostic.range.end.line
        reporter = diagnostic.source or "The editor"
        message = single_spaced(diagnostic.message[:2000])
        prompt = f"Fix this problem. {reporter} reports at line {first + 1}: “{message}”"
        around = _span(max(first - _LINES_AROUND, 0), last + _LINES_AROUND + 1)
        yield offer(f"fix {_quoted(message)}", "run", prompt=prompt, uri=document.uri, range=around)


def on_selection(document: Document, params: types.CodeActionParams) -> Iterator[types.Command]:
    start, end = params.range.start, params.range.end
    # In Helix the cursor is a selection of one character, which may be the line's end.
    if (end.line, end.character) == (start.line + 1, 0) and start.character:
        return
    if end.line == start.line and end.character - start.character <= 4:
        return
    span = _span(start.line, end.line + (end.character > 0))
    for title, command, prompt in _ON_A_SELECTION:
        yield offer(title, command, prompt=prompt, uri=document.uri, range=span)


def lines_of(span: types.Range) -> range:
    """One that ends at the start of a line does not include that line."""
    first, end = span.start.line, span.end
    return range(first, max(end.line + (end.character > 0), first + 1))


def as_actions(
    offers: list[tuple[str, types.Command]], context: types.CodeActionContext, *, literal: bool
) -> list[types.Command | types.CodeAction]:
    """An editor that fixes on save asks for `source.…` alone, and so gets nothing."""
    only = context.only
    return [
        types.CodeAction(command.title, kind, command=command) if literal else command
        for kind, command in offers
        if not only or any(f"{kind}.".startswith(f"{wanted}.") or not wanted for wanted in only)
    ]


def _run_instruction(document: Document, instruction: Instruction, line: int) -> types.Command:
    title, prompt = _quoted(instruction.text), instruction.text
    return offer(title, "run", prompt=prompt, uri=document.uri, comment=line)


def _quoted(text: str) -> str:
    shown = "".join(character if character.isprintable() else "?" for character in text[:70])
    return f"“{shown}{'…' * (len(text) > 70)}”"


def _lines(first: int, last: int) -> types.Range:
    return types.Range(types.Position(first, 0), types.Position(last, 0))


def _span(first: int, stop: int) -> dict[str, Any]:
    return {"start": {"line": first, "character": 0}, "end": {"line": stop, "character": 0}}
