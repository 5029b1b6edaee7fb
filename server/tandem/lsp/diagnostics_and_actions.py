"""What Tandem has on offer in open files: diagnostics, and the code actions that go with them."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from lsprotocol import types

from tandem.frozen import Frozen
from tandem.wording import one_line

from .client import Client
from .documents import Document, Documents

SOURCE = "Tandem"

_NAME_LENGTH = 24
_LINES_IN_SIGHT = 20
"""With the cursor below this, line 1 may be off screen, so urgent pins show at the cursor too."""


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
        for document in self._documents:
            self.publish(document)

    def withdraw_from(self, key: str, chat: str) -> None:
        """Take down what is pinned under `key`, if it is that chat's."""
        if any(_chat_of(each) == chat for pin in self._pins.get(key, ()) for each in pin.offers):
            self.pin(key)

    def offers(self, document: Document, lines: range) -> list[types.Command]:
        return [offer for pin in self._on(document) if pin.is_within(lines) for offer in pin.offers]

    def publish(self, document: Document) -> None:
        severity = types.DiagnosticSeverity
        diagnostics = [
            types.Diagnostic(
                types.Range(types.Position(line, 0), types.Position(line, 1)),
                pin.message,
                severity.Warning if pin.urgent else severity.Hint,
                source=SOURCE,
            )
            for pin in self._on(document)
            if pin.message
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
