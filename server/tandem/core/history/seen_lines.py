"""Which lines of one file the model holds, followed through the file's changes."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import NamedTuple

from ..messages import HeldLines, LineRun

MatchLines = Callable[[Sequence[str], Sequence[str]], Sequence[tuple[int, int, int]]]
"""A diff: the (old index, new index, length) of each run of equal lines, ascending."""

_PIECE = 65_536
_UNSEEN = "\n"
"""Stands for a line that the model was never sent. No real line equals it."""


def text_key(text: str) -> int:
    """For telling whether a file still has a text that was seen. A final newline does not count."""
    digest, end = hashlib.sha256(), len(text) - text.endswith("\n")
    for start in range(0, end, _PIECE):  # in pieces, so that a large file is not copied
        digest.update(text[start : min(start + _PIECE, end)].encode(errors="surrogatepass"))
    return int.from_bytes(digest.digest()[:8])


def lines_key(lines: Sequence[str]) -> int:
    return text_key("\n".join([*lines, ""]))


class Source(NamedTuple):
    """Where the model can find a line: in which Read result, and where there, from 0."""

    read: int
    line: int


class SeenLines:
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
