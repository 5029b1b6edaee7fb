"""Code actions, lenses and diagnostics. They only offer: a run starts when the user picks one."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from lsprotocol import types

from tandem.frozen import Frozen
from tandem.wording import one_line, single_spaced
from tandem.workspace.buffers import uri_of
from tandem.workspace.text.positions import Encoding, Mapper, Position

from .client import Client
from .documents import Document, Documents
from .instruction_comments import Instruction, instructions

SOURCE = "Tandem"
_NAME_LENGTH = 24
_LINES_IN_SIGHT = 20
"""With the cursor below this, line 1 may be off screen, so urgent pins show at the cursor too."""
_MOST_FIXES = 2
_LINES_AROUND = 3
_ON_A_SELECTION = [
    ("explain this", "ask", "Explain the selected code."),
    ("write tests for this", "run", "Write tests for the selected code, and run them."),
    ("document this", "run", "Document the selected code. Change nothing else."),
]


def offer(title: str, command: str, **fields: Any) -> types.Command:
    return types.Command(title=f"Tandem: {title}", command=f"tandem.{command}", arguments=[fields])


class Pin(Frozen):
    offers: Sequence[types.Command]
    message: str | None = None
    """The diagnostic to show, if any."""
    urgent: bool = False
    files: Collection[Path] | None = None
    """None stands for every open document."""
    lines: range | None = None
    """Where it is offered. None stands for the whole document."""
    severity: types.DiagnosticSeverity | None = None
    """It is a fault, and not a hint. So it marks its whole line, in closed files too."""

    def is_on(self, document: Document) -> bool:
        return self.files is None or document.path in self.files

    def is_within(self, asked: range) -> bool:
        return self.lines is None or (self.lines[0] <= asked[-1] and asked[0] <= self.lines[-1])

    def marked_lines(self, document: Document) -> list[int]:
        if self.lines:
            return [self.lines[0]]
        return [0, document.line] if self.urgent and document.line > _LINES_IN_SIGHT else [0]


class PinnedActions:
    def __init__(self, client: Client, documents: Documents) -> None:
        self._client, self._documents = client, documents
        self._pins: dict[str, list[Pin]] = {}
        self._published: dict[str, list[types.Diagnostic]] = {}
        self._chat_names: dict[str, str] = {}
        self._closed_files: set[Path] = set()
        """Those that have diagnostics."""

    def name_chat(self, chat: str, title: str) -> None:
        if title:
            self._chat_names[chat] = (
                f"“{title[:_NAME_LENGTH].strip()}{'…' * bool(title[_NAME_LENGTH:])}”"
            )

    def titled(self, offers: Sequence[types.Command]) -> list[types.Command]:
        """Each says whose it is, and no two have the same title."""
        chats = {chat for each in offers if (chat := _chat_of(each))}
        names = Counter(self._chat_names.get(chat) for chat in chats)
        titles, named = Counter[str](), list[types.Command]()
        distinct = [each for index, each in enumerate(offers) if each not in offers[:index]]
        for each in distinct:
            title, chat = each.title, _chat_of(each)
            if name := self._chat_names.get(chat):
                title += f" · {one_line(name)}"
                if names[name] > 1:
                    title += f" {chat[:4]}"
            titles[title] += 1
            if titles[title] > 1:
                title += f" ({titles[title]})"
            named.append(types.Command(title, each.command, arguments=each.arguments))
        return named

    def pin(self, key: str, *pins: Pin) -> None:
        """Replace what is pinned under `key`. With no pins, take it down."""
        if pins:
            self._pins[key] = list(pins)
        elif not self._pins.pop(key, None):
            return
        self._publish_closed_files()
        for document in self._documents:
            self.publish(document)

    def withdraw_from(self, key: str, chat: str) -> None:
        """Take down what is pinned under `key`, if it is that chat's."""
        if any(_chat_of(each) == chat for pin in self._pins.get(key, ()) for each in pin.offers):
            self.pin(key)

    def offers(self, document: Document, lines: range) -> list[types.Command]:
        return [offer for pin in self._on(document) if pin.is_within(lines) for offer in pin.offers]

    def publish(self, document: Document) -> None:
        if document.path in self._closed_files and self._documents.get(document.uri):
            self._publish_closed_files()  # the editor may know it by another name
        severity = types.DiagnosticSeverity
        diagnostics = [
            types.Diagnostic(
                self._marked(document, line, whole=bool(pin.severity)),
                pin.message,
                pin.severity or (severity.Warning if pin.urgent else severity.Hint),
                source=SOURCE,
            )
            for pin in self._on(document)
            if pin.message and (pin.severity or self._documents.get(document.uri))
            for line in pin.marked_lines(document)
        ]
        self._send(document.uri, diagnostics)

    def publish_again(self, document: Document) -> None:
        """`rass` forgets a document's diagnostics whenever the document changes."""
        if self._published.get(document.uri):
            del self._published[document.uri]
        self.publish(document)

    def withdraw(self, document: Document) -> None:
        self._send(document.uri, [])
        self._published.pop(document.uri, None)
        self._publish_closed_files()

    def _publish_closed_files(self) -> None:
        faults = (pin for pins in self._pins.values() for pin in pins if pin.severity)
        paths = {path for pin in faults for path in pin.files or () if not self._documents.at(path)}
        outdated, self._closed_files = self._closed_files - paths, paths
        for uri in map(uri_of, outdated):
            self._send(uri, [])
        for path in paths:
            self.publish(Document(uri_of(path), "", 0, path))

    def _marked(self, document: Document, line: int, *, whole: bool) -> types.Range:
        first, stop = 0, 1
        if whole:
            mapper = Mapper(document.text, self._documents.encoding)
            text = document.text[
                mapper.offset(Position(line, 0)) : mapper.offset(Position(line + 1, 0))
            ]
            code = Mapper(text.rstrip(), self._documents.encoding)
            if text.strip():
                first = len(text) - len(text.lstrip())
                stop = code.position(len(text.rstrip())).character
        return types.Range(types.Position(line, first), types.Position(line, stop))

    def _on(self, document: Document) -> Iterator[Pin]:
        pins = (pin for pins in self._pins.values() for pin in pins if pin.is_on(document))
        return iter(sorted(pins, key=lambda pin: (not pin.urgent, pin.lines is None)))

    def _send(self, uri: str, diagnostics: list[types.Diagnostic]) -> None:
        if diagnostics != self._published.get(uri, []):
            self._published[uri] = diagnostics
            params = types.PublishDiagnosticsParams(uri, diagnostics)
            self._client.notify(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, params)


def _chat_of(offer: types.Command) -> str:
    fields: Any = offer.arguments and offer.arguments[0]
    return fields.get("chat", "")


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
