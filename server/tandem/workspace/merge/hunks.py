"""A change in parts that can be taken or dropped one by one."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace

from tandem.frozen import Frozen

from ..disk.files import FileState
from ..stage import Change
from ..text.file_text import FileText
from ..text.lines import join, whole_lines
from .diff import differences


class Hunk(Frozen):
    id: str
    """A digest of its place, its text and the lines beside it, so a stale one matches nothing."""
    line: int
    """Where it starts in the new text, counted from 0."""
    old: str
    new: str


def hunks(change: Change) -> list[Hunk]:
    """A file that comes, goes, or changes in more than its lines is a single hunk."""
    return [hunk for hunk, _ in _Parts(change).hunks()]


def only(change: Change, hunk_id: str) -> Change:
    """The base with just that hunk. If there is no such hunk, this changes nothing."""
    return _Parts(change).keeping({hunk_id})


def without(change: Change, hunk_id: str) -> Change:
    parts = _Parts(change)
    return parts.keeping({hunk.id for hunk, _ in parts.hunks()} - {hunk_id})


def old_lines(change: Change, hunk_id: str) -> range | None:
    """The lines of the base that the hunk replaces, if there is such a hunk."""
    spans = (old for hunk, (old, _) in _Parts(change).hunks() if hunk.id == hunk_id)
    return next((range(old.start or 0, old.stop) for old in spans), None)


class _Parts:
    def __init__(self, change: Change) -> None:
        self._change = change
        versions = [state.data if state else b"" for state in (change.base, change.new)]
        self._old, self._new = (FileText.decode(data, change.path, versions) for data in versions)

    def hunks(self) -> Iterator[tuple[Hunk, tuple[slice, slice]]]:
        """Each hunk, with its lines in the old and the new text."""
        if self._change.base == self._change.new:
            return
        if not self._divisible():
            old, new = ("" if text.binary else text.plain for text in (self._old, self._new))
            yield Hunk(self._change.digest.hex()[:16], 0, old, new), (slice(0), slice(0))
            return
        old_lines, new_lines = whole_lines(self._old.raw), whole_lines(self._new.raw)
        for start, end, new_start, new_end in differences(old_lines, new_lines):
            old, new = "".join(old_lines[start:end]), "".join(new_lines[new_start:new_end])
            # When lines shift, an alike hunk can come to start where this one did.
            beside = old_lines[max(start - 1, 0) : start], old_lines[end : end + 1]
            digest = hashlib.sha256(ascii((self._change.path, start, old, new, beside)).encode())
            hunk = Hunk(
                digest.hexdigest()[:16], new_start, FileText(old).plain, FileText(new).plain
            )
            yield hunk, (slice(start, end), slice(new_start, new_end))

    def keeping(self, ids: set[str]) -> Change:
        every = list(self.hunks())
        kept = [spans for hunk, spans in every if hunk.id in ids]
        if not kept:
            return replace(self._change, new=self._change.base)
        if len(kept) == len(every) or self._change.new is None:
            return self._change
        lines, new_lines = whole_lines(self._old.raw), whole_lines(self._new.raw)
        for old, new in reversed(kept):
            lines[old] = new_lines[new]
        codec = (self._new if self._old.raw.isascii() else self._old).codec
        state = FileState(codec.encode(join(lines)), self._change.new.mode)
        return replace(self._change, new=state)

    def _divisible(self) -> bool:
        base, new = self._change.base, self._change.new
        if base is None or new is None or base.link or new.link or base.mode != new.mode:
            return False
        if self._old.binary or self._new.binary:
            return False
        old_codec, new_codec = self._old.codec, self._new.codec
        # ASCII fits either encoding.
        compatible = base.data.isascii() or new.data.isascii()
        same_form = (old_codec.bom, old_codec.wide) == (new_codec.bom, new_codec.wide)
        return old_codec == new_codec or (compatible and same_form)
