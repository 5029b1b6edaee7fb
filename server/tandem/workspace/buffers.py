"""The documents that the editor has open."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from .uris import path_of


@dataclass(frozen=True)
class Buffer:
    uri: str
    """As the editor spells it."""
    path: Path
    text: str = field(repr=False)
    version: int
    outdated: bool = False
    """The file has been changed under it, and the editor has yet to reload."""


class Buffers:
    def __init__(self) -> None:
        self._by_uri: dict[str, Buffer] = {}
        self._by_path: dict[Path, Buffer] = {}
        self.revision = 0
        """Grows whenever a buffer opens, changes or closes."""

    def __iter__(self) -> Iterator[Buffer]:
        return iter(list(self._by_path.values()))

    def get(self, path: Path) -> Buffer | None:
        """If a file is open under two names, the buffer that changed last."""
        return self._by_path.get(path)

    def by_uri(self, uri: str) -> Buffer | None:
        return self._by_uri.get(uri)

    def set(self, uri: str, text: str, version: int) -> Buffer | None:
        """Open or change a buffer. One whose URI names no file is not kept."""
        known = self._by_uri.get(uri)
        path = known.path if known else path_of(uri)
        return self._keep(Buffer(uri, path, text, version)) if path else None

    def close(self, uri: str) -> None:
        if closed := self._by_uri.pop(uri, None):
            self.revision += 1
            if twins := [other for other in self._by_uri.values() if other.path == closed.path]:
                self._by_path[closed.path] = twins[-1]
            else:
                del self._by_path[closed.path]

    def outdate(self, buffer: Buffer) -> None:
        """Let the disk speak for this file until the buffer next changes."""
        if self.get(buffer.path) is buffer:
            self._keep(replace(buffer, outdated=True))

    def _keep(self, buffer: Buffer) -> Buffer:
        self._by_uri[buffer.uri] = self._by_path[buffer.path] = buffer
        self.revision += 1
        return buffer
