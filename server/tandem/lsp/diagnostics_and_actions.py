"""What Tandem has on offer in open files: diagnostics, and the code actions that go with them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lsprotocol import types

from .client import Client
from .documents import Document, Documents

SOURCE = "Tandem"

_LINES_IN_SIGHT = 20
"""With the cursor below this, line 1 may be off screen, so urgent pins show at the cursor too."""


def offer(title: str, command: str, **fields: Any) -> types.Command:
    return types.Command(title=f"Tandem: {title}", command=f"tandem.{command}", arguments=[fields])


@dataclass(frozen=True)
class Pin:
    offers: Sequence[types.Command]
    message: str | None = None
    """The diagnostic to show, if any."""
    urgent: bool = False
    files: Collection[Path] | None = None
    """None stands for every open document."""

    def is_on(self, document: Document) -> bool:
        return self.files is None or document.path in self.files

    def lines(self, document: Document) -> list[int]:
        return [0, document.line] if self.urgent and document.line > _LINES_IN_SIGHT else [0]


class PinnedActions:
    def __init__(self, client: Client, documents: Documents) -> None:
        self._client, self._documents = client, documents
        self._pins: dict[str, list[Pin]] = {}
        self._published: dict[str, list[types.Diagnostic]] = {}

    def pin(self, key: str, *pins: Pin) -> None:
        """Replace what is pinned under `key`. With no pins, take it down."""
        if pins:
            self._pins[key] = list(pins)
        elif not self._pins.pop(key, None):
            return
        for document in self._documents:
            self.publish(document)

    def offers(self, document: Document) -> list[types.Command]:
        offers = [offer for pin in self._on(document) for offer in pin.offers]
        return [offer for index, offer in enumerate(offers) if offer not in offers[:index]]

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
            for line in pin.lines(document)
        ]
        self._send(document.uri, diagnostics)

    def withdraw(self, document: Document) -> None:
        self._send(document.uri, [])
        self._published.pop(document.uri, None)

    def _on(self, document: Document) -> Iterator[Pin]:
        pins = (pin for pins in self._pins.values() for pin in pins if pin.is_on(document))
        return iter(sorted(pins, key=lambda pin: not pin.urgent))

    def _send(self, uri: str, diagnostics: list[types.Diagnostic]) -> None:
        if diagnostics != self._published.get(uri, []):
            self._published[uri] = diagnostics
            params = types.PublishDiagnosticsParams(uri, diagnostics)
            self._client.notify(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, params)
