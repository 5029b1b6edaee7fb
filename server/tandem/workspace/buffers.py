"""The documents that the editor has open, and the one place where their URIs become paths."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import field, replace
from pathlib import Path
from urllib.parse import unquote

from tandem.frozen import Frozen

from .disk.files import FileState, Stamp, read_state, stamp_of
from .disk.names import folded

# Not urlsplit: editors leave `#` and `?` unescaped in file names, and mean no fragment by them.
_FILE_URI = re.compile(r"file:(?://(?P<host>[^/]*))?(?P<path>/.*)", re.IGNORECASE | re.DOTALL)
_DRIVE = re.compile(r"/([A-Za-z])[:|](/.*)?", re.DOTALL)


class Buffer(Frozen):
    uri: str
    """As the editor spells it."""
    path: Path
    text: str = field(repr=False)
    version: int
    outdated: bool = False
    """The file has been changed under it, and the editor has yet to reload."""
    saved: "SavedFile | None" = field(default=None, compare=False)
    """The file on disk when the buffer last opened, changed or was saved; None if unknown."""


class SavedFile(Frozen):
    """LSP does not say whether a buffer has unsaved typing. Comparing its text with this does."""

    state: FileState | None
    stamp: Stamp | None


class Buffers:
    def __init__(self) -> None:
        self._by_uri: dict[str, Buffer] = {}
        self._by_path: dict[Path, Buffer] = {}
        self._by_folded_name: dict[str, Path] = {}
        self._written_out: dict[Path, FileState] = {}
        self._revisions: dict[Path, int] = {}
        """When each file last opened, changed or closed. The latest comes last."""

    def __iter__(self) -> Iterator[Buffer]:
        return iter(list(self._by_path.values()))

    def revision(self, counts: Callable[[Path], bool]) -> int:
        """Grows whenever a buffer that counts opens, changes or closes."""
        return next((n for path, n in reversed(self._revisions.items()) if counts(path)), 0)

    def get(self, path: Path) -> Buffer | None:
        """If a file is open under two names, the buffer that changed last."""
        if (buffer := self._by_path.get(path)) or not self._by_path:
            return buffer
        # On a disk that ignores case, the editor may spell the name in another way.
        if other := self._by_folded_name.get(folded(str(path))):
            with suppress(OSError):
                if os.path.samestat(os.lstat(path), os.lstat(other)):
                    return self._by_path.get(other)
        return None

    def by_uri(self, uri: str) -> Buffer | None:
        return self._by_uri.get(uri)

    def set(self, uri: str, text: str, version: int) -> Buffer | None:
        """Open or change a buffer. One whose URI names no file is not kept."""
        known = self._by_uri.get(uri)
        path = known.path if known else path_of(uri)
        if path is None:
            return None
        saved = _saved_file(path, known.saved if known else None)
        if saved and saved.state and saved.state == self._written_out.get(path):
            saved = None
        return self._keep(Buffer(uri, path, text, version, saved=saved))

    def note_saved(self, uri: str) -> None:
        if buffer := self._by_uri.get(uri):
            self._written_out.pop(buffer.path, None)
            self._keep(replace(buffer, outdated=False, saved=_saved_file(buffer.path, None)))

    def note_written_out(self, path: Path, state: FileState) -> None:
        """The buffer's unsaved text is on disk only while a command runs, and so stays unsaved."""
        self._written_out[path] = state

    def close(self, uri: str) -> None:
        if closed := self._by_uri.pop(uri, None):
            self._count(closed.path)
            if twins := [other for other in self._by_uri.values() if other.path == closed.path]:
                self._by_path[closed.path] = twins[-1]
            else:
                del self._by_path[closed.path]
                if self._by_folded_name.get(name := folded(str(closed.path))) == closed.path:
                    del self._by_folded_name[name]
                self._written_out.pop(closed.path, None)

    def outdate(self, buffer: Buffer) -> None:
        """Use the disk's text for this file until the buffer next changes."""
        if self.get(buffer.path) is buffer:
            self._keep(replace(buffer, outdated=True))

    def _keep(self, buffer: Buffer) -> Buffer:
        self._by_uri[buffer.uri] = self._by_path[buffer.path] = buffer
        self._by_folded_name[folded(str(buffer.path))] = buffer.path
        self._count(buffer.path)
        return buffer

    def _count(self, path: Path) -> None:
        latest = next(reversed(self._revisions.values()), 0)
        self._revisions.pop(path, None)
        self._revisions[path] = latest + 1


def _saved_file(path: Path, known: SavedFile | None) -> SavedFile | None:
    """The file is read only if it has changed, so that a keystroke costs one `stat`."""
    try:
        stamp = stamp_of(os.lstat(path))
        return known if known and known.stamp == stamp else SavedFile(read_state(path), stamp)
    except FileNotFoundError:
        return SavedFile(None, None)
    except OSError:
        return None


def path_of(uri: str) -> Path | None:
    """The file that `uri` names, with links resolved; None if it names no file here."""
    name = name_in(uri, windows=os.name == "nt")
    return None if name is None else Path(os.path.realpath(name))


def uri_of(path: Path) -> str:
    return path.as_uri()


def uri_like(known: str, path: Path) -> str:
    """The URI of `path` through the same links as `known`, so that it stays in its workspace."""
    for folder in Path(name_in(known, windows=os.name == "nt") or path).parents:
        if path.is_relative_to(real := os.path.realpath(folder)):
            return uri_of(folder / path.relative_to(real))
    return uri_of(path)


def name_in(uri: str, *, windows: bool) -> str | None:
    """The path in `uri` as Windows, or any other system, spells it."""
    parts = _FILE_URI.fullmatch(uri)
    if parts is None:
        return None
    name = unquote(parts["path"], errors="surrogateescape")
    if "\0" in name:
        return None
    if (host := parts["host"]) and host.lower() != "localhost":
        return f"//{host}{name}" if windows else None
    if windows and (drive := _DRIVE.fullmatch(name)):
        return f"{drive[1].upper()}:{drive[2] or '/'}"
    return name
