"""The read ledger: it sends each line once, and never leaves out one that the model lacks.

It compares content, never times. A notice always points at the result that has the lines in
full, never at another notice, so one lookup finds them.

Each result carries what it changed in the ledger, so a history alone is enough to rebuild it.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from tandem_tools.contract import Excerpt

from ..messages import FileSeen, HeldLines, LineRun, Message, ToolOutput, User

SENT_WHOLE_BELOW = 800
"""Characters. Notices would save little on a result this short, and cost attention."""
SHORT_RANGE = 100
"""Lines. A range under this is sent whole, since the model asked for it to look at it closely."""
WORTH_A_NOTICE = 120
"""Characters. A shorter run of held lines is cheaper to repeat than to describe."""
CONTEXT_LINES = 2

_FOOTER = "[Lines that you already hold are left out. Read with fresh=true sends them all.]"
_NUMBERED = re.compile(r"^(\d{1,9})\t(.*)", re.MULTILINE)
_LEFT_OUT = re.compile(
    r"^\[lines (\d+)-(\d+) unchanged: see lines (\d+)-\d+ of read (\d+)]$", re.MULTILINE
)

MatchLines = Callable[[Sequence[str], Sequence[str]], Sequence[tuple[int, int, int]]]
"""A diff: the (old index, new index, length) of each run of equal lines, ascending."""

_PIECE = 65_536
_UNSEEN = "\n"
"""Stands for a line that the model was never sent. No real line equals it."""


class ReadLedger:
    def __init__(self, match: MatchLines, earlier: Sequence[Message] = ()) -> None:
        self._match = match
        self._files: defaultdict[Path, SeenLines] = defaultdict(SeenLines)
        self._known: dict[Path, int] = {}
        self._undelivered: set[Path] = set()
        self._reads = max(reads_in(earlier), default=0)
        self._unrecorded: list[FileSeen] = []
        self.last_seen = _last_seen(earlier)
        """The `text_key` of each file as the model last read or left it."""
        self.bytes_saved = 0
        self._restore([message for message in earlier if isinstance(message, ToolOutput)])

    def _restore(self, results: Sequence[ToolOutput]) -> None:
        sent = {each.read: _lines_in(each.text) for each in results if each.read is not None}
        latest: dict[Path, HeldLines] = {}
        for file in (file for result in results for file in result.files):
            path = Path(file.path)
            if file.lines:
                latest[path] = file.lines
                self._undelivered.add(path)
            elif file.whole:
                self._known[path] = file.key
                self._undelivered.discard(path)
        self._files.update({path: SeenLines.restored(held, sent) for path, held in latest.items()})

    def take_changes(self) -> tuple[FileSeen, ...]:
        """What has changed since the last call, to be recorded with a result."""
        changes, self._unrecorded = tuple(self._unrecorded), []
        return changes

    def send(self, excerpt: Excerpt) -> tuple[int, str]:
        """Number this read, and render it without the lines that the model already has."""
        self._reads += 1
        file, window = self._files[excerpt.path], excerpt.window
        changed = file.follow(tuple(excerpt.lines), self._match)
        self._undelivered.add(excerpt.path)

        reach = window.stop + (window.stop == len(excerpt.lines))
        deleted = {i: file.deleted.pop(i) for i in range(window.start, reach) if i in file.deleted}
        body = whole = excerpt.render()
        omitted: dict[int, range] = {}
        is_long = len(whole) >= SENT_WHOLE_BELOW and len(window) >= SHORT_RANGE
        if is_long and file.held and not excerpt.fresh:
            omitted = {run.start: run for run in _held_runs(excerpt, file, changed, deleted)}
        if omitted:
            body = "\n".join([*_abridged(excerpt, file, omitted, deleted), _FOOTER])
            self.bytes_saved += max(len(whole.encode()) - len(body.encode()), 0)

        for index in window:
            if not excerpt.is_cut(index) and not (omitted and index in file.held):
                file.held[index] = Source(self._reads, index)
        key = self.last_seen[excerpt.path] = lines_key(excerpt.lines)
        self._unrecorded.append(FileSeen(str(excerpt.path), key, lines=file.record()))
        header = f"[{excerpt.name}, read {self._reads}: {_span(window)} of {len(excerpt.lines)}]"
        return self._reads, f"{header}\n{body}"

    def delivered(self) -> None:
        """Note that the results so far have reached the model."""
        for path in self._undelivered:
            if (file := self._files[path]).complete:
                self._known[path] = lines_key(file.lines)
        self._undelivered.clear()

    def keep_only(self, messages: Iterable[Message]) -> None:
        """Forget every read that is not among `messages`."""
        reads = set(reads_in(messages))
        for file in self._files.values():
            file.keep_only(reads)
        self._files = defaultdict(SeenLines, {p: f for p, f in self._files.items() if f.held})
        self._known.clear()
        self._undelivered = set(self._files)

    def knows(self, path: Path, text: str) -> bool:
        return not text or self._known.get(path) == text_key(text)

    def wrote(self, path: Path, text: str) -> None:
        key = self._known[path] = self.last_seen[path] = text_key(text)
        self._undelivered.discard(path)
        self._unrecorded.append(FileSeen(str(path), key, whole=True))

    def edited(self, path: Path, before: str, after: str) -> None:
        old = text_key(before)
        if not before or self._known.get(path) == old:
            self.wrote(path, after)
        elif self.last_seen.get(path) == old:
            self.left(path, text_key(after))

    def left(self, path: Path, key: int) -> None:
        """Note that one of the model's own calls gave the file this text."""
        if self.last_seen.get(path, key) != key:
            self.last_seen[path] = key
            self._unrecorded.append(FileSeen(str(path), key))


def reads_in(messages: Iterable[Message]) -> Iterator[int]:
    return (m.read for m in messages if isinstance(m, ToolOutput) and m.read is not None)


def with_lines_from(result: ToolOutput, gone: Mapping[int, str]) -> ToolOutput:
    """A read with the lines that it left out, where the reads that had them are `gone`."""

    def lines(notice: re.Match[str]) -> str:
        first, last, there, read = map(int, notice.groups())
        sent, numbers = _lines_in(gone.get(read, "")), range(first, last + 1)
        found = [sent.get(number - first + there - 1) for number in numbers]
        if None in found:
            return notice[0]
        return "\n".join(f"{number}\t{line}" for number, line in zip(numbers, found, strict=True))

    text = _LEFT_OUT.sub(lines, result.text)
    if text == result.text:
        return result
    return replace(
        result, text=text if _LEFT_OUT.search(text) else text.replace(f"\n{_FOOTER}", "")
    )


def _last_seen(messages: Iterable[Message]) -> dict[Path, int]:
    """Without the files that the model has since been told have changed."""
    keys: dict[str, int] = {}
    for message in messages:
        if isinstance(message, ToolOutput):
            keys |= {file.path: file.key for file in message.files}
        for path in message.outdates if isinstance(message, User) else ():
            keys.pop(path, None)
    return {Path(path): key for path, key in keys.items()}


def _lines_in(result: str) -> dict[int, str]:
    """The first line with each number counts, since a hook's note may follow the file's lines."""
    return {int(number) - 1: line for number, line in reversed(_NUMBERED.findall(result))}


class SeenLines:
    """Which lines of one file the model holds, followed through the file's changes."""

    def __init__(self) -> None:
        self.lines: Sequence[str] = ()
        self.held: dict[int, Source] = {}
        self.deleted: dict[int, list[Source]] = {}
        """Seen lines whose deletion is not yet reported, by the index of the line after them."""

    @classmethod
    def restored(cls, record: HeldLines, sent: Mapping[int, Mapping[int, str]]) -> "SeenLines":
        """`sent` has the lines of each read that the model still holds, by their index there."""
        seen, lines = cls(), [_UNSEEN] * record.count
        for start, length, read, first in record.held:
            for offset in range(length):
                if (line := sent.get(read, {}).get(first + offset)) is not None:
                    lines[start + offset] = line
                    seen.held[start + offset] = Source(read, first + offset)
        for index, length, read, first in record.deleted:
            if read in sent:
                gone = (Source(read, first + offset) for offset in range(length))
                seen.deleted.setdefault(index, []).extend(gone)
        seen.lines = tuple(lines)
        return seen

    def record(self) -> HeldLines:
        held = ((index, index, source) for index, source in sorted(self.held.items()))
        deleted = (
            run
            for index, sources in self.deleted.items()
            for run in _runs((index, place, source) for place, source in enumerate(sources))
        )
        return HeldLines(len(self.lines), tuple(_runs(held)), tuple(deleted))

    @property
    def complete(self) -> bool:
        return len(self.held) == len(self.lines) and not self.deleted

    def follow(self, lines: Sequence[str], match: MatchLines) -> list[range]:
        """Move on to the file's present lines, and return the places that changed."""
        old, self.lines = self.lines, lines
        if not (self.held or self.deleted) or old == lines:
            return []
        held: dict[int, Source] = {}
        deleted: defaultdict[int, list[Source]] = defaultdict(list)
        changed: list[range] = []
        old_at = new_at = 0
        for old_start, new_start, length in [*match(old, lines), (len(old), len(lines), 0)]:
            if (old_at, new_at) != (old_start, new_start):
                changed.append(range(new_at, new_start))
            for index in range(old_at, old_start):
                deleted[new_at] += self.deleted.pop(index, ())
                deleted[new_at] += [self.held[index]] if index in self.held else []
            for index in range(old_start, old_start + length):
                if index in self.held:
                    held[index - old_start + new_start] = self.held[index]
                if index in self.deleted:
                    deleted[index - old_start + new_start] += self.deleted.pop(index)
            old_at, new_at = old_start + length, new_start + length
        deleted[len(lines)] += self.deleted.pop(len(old), ())
        self.held = held
        self.deleted = {index: sources for index, sources in deleted.items() if sources}
        return changed

    def keep_only(self, reads: Container[int]) -> None:
        self.held = {index: source for index, source in self.held.items() if source.read in reads}
        self.deleted = {
            index: kept
            for index, sources in self.deleted.items()
            if (kept := [source for source in sources if source.read in reads])
        }


def _held_runs(
    excerpt: Excerpt, file: SeenLines, changed: Sequence[range], breaks: Iterable[int]
) -> Iterator[range]:
    """The ranges of lines in the window that can each be replaced by one notice."""
    context = {
        index
        for place in changed
        for edge in (place.start, place.stop)
        for index in range(edge - CONTEXT_LINES, edge + CONTEXT_LINES)
    }
    cuts, section = set(breaks), 0

    def origin(index: int) -> tuple[int, int, int] | None:
        nonlocal section
        section += index in cuts
        source = None if index in context else file.held.get(index)
        return (section, source.read, source.line - index) if source else None

    for held, group in groupby(excerpt.window, origin):
        indexes = list(group)
        if held and sum(len(excerpt.numbered(i)) + 1 for i in indexes) >= WORTH_A_NOTICE:
            yield range(indexes[0], indexes[-1] + 1)


class Source(NamedTuple):
    """Where the model can find a line: in which Read result, and where there, from 0."""

    read: int
    line: int


def _abridged(
    excerpt: Excerpt, file: SeenLines, omitted: dict[int, range], deleted: dict[int, list[Source]]
) -> Iterator[str]:
    index = excerpt.window.start
    while True:
        yield from _deletions(deleted.get(index, ()))
        if index == excerpt.window.stop:
            return
        if run := omitted.get(index):
            read, start = file.held[index]
            there = _span(range(start, start + len(run)))
            yield f"[{_span(run)} unchanged: see {there} of read {read}]"
            index = run.stop
        else:
            yield excerpt.numbered(index)
            index += 1


def _deletions(sources: Sequence[Source]) -> Iterator[str]:
    for _, group in groupby(enumerate(sources), lambda at: (at[1].read, at[1].line - at[0])):
        run = [source for _, source in group]
        there = _span(range(run[0].line, run[-1].line + 1))
        yield f"[deleted here: {there} of read {run[0].read}]"


def _span(indexes: range) -> str:
    return f"lines {indexes.start + 1}-{indexes.stop}"


def text_key(text: str) -> int:
    """For telling whether a file still has a text that was seen. A final newline does not count."""
    digest, end = hashlib.sha256(), len(text) - text.endswith("\n")
    for start in range(0, end, _PIECE):  # in pieces, so that a large file is not copied
        digest.update(text[start : min(start + _PIECE, end)].encode(errors="surrogatepass"))
    return int.from_bytes(digest.digest()[:8])


def lines_key(lines: Sequence[str]) -> int:
    return text_key("\n".join([*lines, ""]))


def _runs(lines: Iterable[tuple[int, int, Source]]) -> list[LineRun]:
    """Join the (index, place, source) whose places and sources both follow one another."""
    runs: list[list[int]] = []
    expected = None
    for index, place, (read, line) in lines:
        if (place, read, line) == expected:
            runs[-1][1] += 1
        else:
            runs.append([index, 1, read, line])
        expected = place + 1, read, line + 1
    return [(index, length, read, line) for index, length, read, line in runs]
