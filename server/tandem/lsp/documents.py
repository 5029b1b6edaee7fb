"""The documents that the editor has open, including buffers that have no file."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lsprotocol import types

from tandem.workspace.buffers import Buffers
from tandem.workspace.text.positions import Encoding, Position, splice

CHAT_PAGE = "chat.md"


@dataclass
class Document:
    uri: str
    text: str
    version: int
    path: Path | None
    line: int = 0
    """Where the user last was, as far as a server can tell."""


class Documents:
    def __init__(self) -> None:
        self.buffers = Buffers()
        self.encoding: Encoding = "utf-16"
        self.last_touched: Document | None = None
        self.typed_at = -math.inf
        self._open: dict[str, Document] = {}

    def __iter__(self) -> Iterator[Document]:
        return iter(list(self._open.values()))

    def typed_in(self, seconds: float) -> Document | None:
        """Where the user has typed within the last `seconds`, if anywhere."""
        return self.last_touched if time.monotonic() - self.typed_at < seconds else None

    def user_stopped_typing(self) -> None:
        self.typed_at = -math.inf

    def get(self, uri: str) -> Document | None:
        return self._open.get(uri)

    def at(self, path: Path) -> Document | None:
        buffer = self.buffers.get(path)
        return self._open.get(buffer.uri) if buffer else None

    def open(self, item: types.TextDocumentItem) -> Document:
        buffer = self.buffers.set(item.uri, item.text, item.version)
        path = buffer.path if buffer else None
        document = Document(item.uri, item.text, item.version, path)
        self._open[item.uri] = self.last_touched = document
        return document

    def change(self, params: types.DidChangeTextDocumentParams) -> Document | None:
        document = self._open.get(params.text_document.uri)
        if document is None:
            return None
        for change in params.content_changes:
            if isinstance(change, types.TextDocumentContentChangePartial):
                start, end = change.range.start, change.range.end
                span = Position(start.line, start.character), Position(end.line, end.character)
                document.text = splice(document.text, *span, change.text, self.encoding)
                document.line = start.line
            else:
                document.text = change.text
        document.version = params.text_document.version
        self.buffers.set(document.uri, document.text, document.version)
        self.last_touched, self.typed_at = document, time.monotonic()
        return document

    def close(self, uri: str) -> Document | None:
        self.buffers.close(uri)
        closed = self._open.pop(uri, None)
        if closed is self.last_touched:
            self.last_touched = None
        return closed
