"""A chat's staged edits as a patch to look at. A line that the user types into it is a comment."""

import asyncio
import codecs
import hashlib
import os
import re
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from tandem.app.session import ChatSession
from tandem.frozen import Frozen
from tandem.workspace.disk.files import FileState, write_state
from tandem.workspace.merge.diff import differences
from tandem.workspace.search.safe_git import repository_of
from tandem.workspace.text.lines import Lines, with_lf

from ..documents import Document
from .chat_page import put_page, staged_patch, write_page
from .editor import EditorServices

_HINT = "# To comment, type below a line. Then pick the action to send. [{}]\n"
_VERSION = re.compile(r"^# To comment.*\[([0-9a-f]{8})\]", re.MULTILINE)
_PREFACE_LINES = 12
_NEW_NAME = re.compile(r'diff --git (?:"a/.*"|a/.*?) (?:"b/(?P<quoted>.*)"|b/(?P<plain>.*))$')
_HUNK = re.compile(r"@@ -\S+ \+(\d+)")


class Row(Frozen):
    """What a line of the patch stands for."""

    path: Path | None
    """None above the first file."""
    line: int = 0
    """In the staged text, from 0. For a removed line, the one that follows it."""
    quote: str = ""
    """The line with its sign. Empty in a heading."""


class PatchPage:
    def __init__(self, services: EditorServices, session: ChatSession, path: Path) -> None:
        self._services, self._session, self._documents = services, session, services.documents
        self.path = path
        self._versions = path.with_name("diffs")
        """Each text as it was written. A page names its own, which a crash may have outdated."""
        self._latest = ""
        self._kept: set[tuple[Row, str]] = set()
        """Comments that are queued already, but that the editor has yet to take off the page."""
        self._lock = asyncio.Lock()

    async def write(self, preface: str) -> bool:
        """False if nothing is staged. `preface` goes on top, where `git apply` ignores it."""
        if not (data := await staged_patch(self._session)):
            return False
        lines = [part for line in preface.splitlines() for part in textwrap.wrap(line, 76)]
        if lines[_PREFACE_LINES:]:
            lines[_PREFACE_LINES:] = ["(The chat has the rest.)"]
        top = "".join(f"# {line}\n" for line in lines).encode(errors="replace")
        version = hashlib.sha256(top + data).hexdigest()[:8]
        data = top + _HINT.format(version).encode() + data
        await asyncio.to_thread(write_state, self._versions / version, FileState(data, 0o600))
        await self._replace(data)
        self._latest = version
        return True

    async def queue_comments(self) -> None:
        """Move what has been typed to the chat, where it waits for the next prompt."""
        if self.comments():
            await self._replace(self._texts()[0].encode(errors="replace"))

    def comments(self) -> list[tuple[Row, str]]:
        written, typed = self._lines()
        if written == typed or not written:
            return []
        rows = [*_rows(written, self._session.root)]
        found = [(rows[at], text) for at, text in _additions(written, typed)]
        return [each for each in found if each not in self._kept]

    def row_of(self, path: Path, line: int) -> int | None:
        """Where the open page shows that line of a staged file, if it does."""
        if not self._documents.at(self.path):
            return None
        written, typed = self._lines()
        for at, row in enumerate(_rows(written, self._session.root)):
            if (row.path, row.line) == (path, line) and row.quote.startswith(("+", " ")):
                above = [each for each in differences(written, typed) if each.end <= at]
                return at + above[-1].new_end - above[-1].end if above else at
        return None

    def keep(self, closing: Document) -> None:
        """Bring the file up to date with the buffer, so that no comment is lost or sent twice."""
        with suppress(OSError):
            write_page(self.path, closing.text)

    def _texts(self) -> tuple[str, str]:
        """As it was written, and as it is now."""
        document = self._documents.at(self.path)
        with suppress(FileNotFoundError):
            typed = document.text if document else self.path.read_bytes().decode(errors="replace")
            if version := named[1] if (named := _VERSION.search(typed)) else self._latest:
                return (self._versions / version).read_bytes().decode(errors="replace"), typed
        return "", ""

    def _lines(self) -> tuple[list[str], list[str]]:
        """Editors may trim the ends of lines."""
        written, typed = ([line.rstrip() for line in Lines.of(t).texts] for t in self._texts())
        return written, typed

    async def _replace(self, data: bytes) -> None:
        async with self._lock:
            for row, text in self.comments():
                if row.path:
                    await self._session.comment(str(row.path), row.line, text, row.quote)
                else:
                    await self._session.steer(text)
                self._kept.add((row, text))
            text = with_lf(data.decode(errors="replace"))
            await put_page(self._services, self.path, data)
            document = self._documents.at(self.path)
            if not document or with_lf(document.text) == text:  # else the editor skipped the edit
                self._kept.clear()


def _rows(lines: Sequence[str], root: Path) -> Iterator[Row]:
    top, path, line = repository_of(root) or root, None, None
    for text in lines:
        if named := _NEW_NAME.match(text):
            name = named["plain"] or os.fsdecode(_unescaped(named["quoted"]))
            path, line = Path(os.path.normpath(top / name)), None
        if path and (hunk := _HUNK.match(text)):
            line = max(int(hunk[1]) - 1, 0)
            yield Row(path, line)
        elif line is None or text.startswith("\\"):
            yield Row(path)
        else:
            yield Row(path, line, text or " ")
            line += not text.startswith("-")


def _unescaped(quoted: str) -> bytes:
    return codecs.decode(quoted, "unicode_escape").encode("latin-1")


def _additions(written: Sequence[str], typed: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Each piece of the user's text, after the index of the written line that it is about."""
    for start, end, new_start, new_end in differences(written, typed):
        added = [*typed[new_start:new_end]]
        for at in range(start, end):
            if added and written[at] and added[0].startswith(written[at]):  # typed at a line's end
                own = [added.pop(0).removeprefix(written[at])]
                following = written[at + 1] if at + 1 < end else ""
                while added and not (following and added[0].startswith(following)):
                    own.append(added.pop(0))
                if text := "\n".join(own).strip():
                    yield at, text
        if text := textwrap.dedent("\n".join(added)).strip():
            yield max(end - 1, 0), text
