"""Adding a write to what is staged for a file. Tools, commands and `restore` all do it this way.

A write is a change from the text that its author saw. Where it meets the user's newer typing, it
becomes a conflict. It never displaces staged lines that its author did not see: newer edits, or
a hunk that a conflict hides. That part of it is left out, unless it redoes the hunk.

A conflict is stored as the entry's base: the user's text, with the older lines in that place.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from tandem.frozen import Frozen

from .disk.files import FileState
from .file_layers import FileLayers
from .merge.diff import differences
from .merge.three_way import Merged, merge
from .stage import Change
from .text.file_text import FileText
from .text.lines import LINE_END, join, usual_end, whole_lines

_MOST_SHOWN = 4000
_ALIKE = 70  # per cent


class Amended(Frozen):
    entry: Change
    left_out: bool = False
    """Whether all or a part of the write is missing from `entry`."""
    redone: bool = False
    """Whether the write took the place of a conflicting hunk."""


class _Hunk(Frozen):
    """Turns `old` into `new`. In the view, its place is the lines from `start` to `end`."""

    start: int
    end: int
    old: list[str]
    new: list[str]

    def touches(self, other: "_Hunk") -> bool:
        return self.start <= other.end and other.start <= self.end


class _Conflict(_Hunk):
    """A hunk whose place holds other lines than `old`."""

    found: list[str]
    user_start: int
    """Where those lines start in the user's text."""


class _Versions:
    """The versions of one file, read and written in one encoding."""

    def __init__(self, now: FileLayers, *more: FileState | None) -> None:
        staged = (now.entry.base, now.entry.new) if now.entry else ()
        self._path = now.path
        self._states = [state for state in (now.user, *staged, *more) if state]

    def lines(self, state: FileState | None) -> list[str]:
        """Raises `ValueError` for a link or a binary file."""
        if state is None:
            return []
        if state.link or (text := self._text(state)).binary:
            raise ValueError("it is not text")
        return whole_lines(text.raw)

    def patched(self, like: FileState, lines: list[str], hunks: Iterable[_Hunk]) -> FileState:
        """`lines` with the hunks, in the mode and the encoding of `like`."""
        lines = lines.copy()
        for hunk in sorted(hunks, key=lambda hunk: (hunk.start, hunk.end), reverse=True):
            lines[hunk.start : hunk.end] = hunk.new
        text = self._text(like)
        line_end = usual_end(text.raw)
        ended = [line if LINE_END.search(line) else line + line_end for line in lines[:-1]]
        raw = join(ended + lines[-1:])
        if like.data.isascii() and not raw.isascii():  # another version shows the encoding
            text = next(each for each in map(self._text, self._states) if not each.raw.isascii())
        return replace(like, data=text.codec.encode(raw))

    def _text(self, state: FileState) -> FileText:
        return FileText.decode(state.data, self._path, [each.data for each in self._states])


def amend(
    now: FileLayers, seen: FileState | None, new: FileState | None, *, aimed: bool = False
) -> Amended:
    """The file's entry, once the change from `seen` to `new` is added. This blocks.

    Any write redoes a conflicting hunk by making the same change again. One that is `aimed` at its
    lines, unlike a formatter's, may also make most of it, or rewrite what the user typed there.
    """
    path, entry = now.path, now.entry
    written = merge(seen, new, now.state, path)
    if not (now.conflict or written.conflict):
        return Amended(Change(path, now.user, written.state))
    # If all that the write did not see is the user's, it builds on the entry as it is.
    if entry is None or (entry.new == seen and seen != now.state):
        return Amended(Change(path, entry.base if entry else seen, new))
    if written == Merged(now.state):
        return Amended(entry)
    if new == entry.new and not written.conflict:
        return Amended(Change(path, now.user, written.state), redone=True)
    staged = merge(entry.base, entry.new, now.user, path)
    if all(each.conflicts or not each.conflict for each in (staged, written)):
        with suppress(ValueError):  # a side is not text, or does not fit the encoding
            return _amend_lines(now, entry, staged, Change(path, seen, new), written, aimed)
    if not written.conflict and _redoes_file(now, entry, written.state, aimed):
        return Amended(Change(path, now.user, written.state), redone=True)
    return Amended(entry, left_out=True)


def hidden_text(now: FileLayers) -> str:
    """For the model: the staged lines that the file's conflicts hide. This blocks."""
    if not (now.entry and now.conflict):
        return ""
    conflicts = merge(now.entry.base, now.entry.new, now.user, now.path).conflicts
    lines = _Versions(now).lines(now.entry.new) if conflicts else []
    hunks = [FileText("".join(lines[at.staged])).plain.rstrip("\n") for at, _ in conflicts]
    text = "\n…\n".join(filter(None, hunks))
    if len(text) > _MOST_SHOWN:
        text = text[:_MOST_SHOWN] + "…"
    return f" It had:\n{text}\n" if text else ""


def split_conflicts(now: FileLayers, lines: range) -> tuple[Change, Change] | None:
    """The entry with only its conflicts at those lines of the user's, and the entry without them.

    None if the file conflicts as a whole. This blocks.
    """
    entry, versions = now.entry, _Versions(now)
    if not (entry and entry.base and entry.new):
        return None
    there = [
        at
        for at, _ in merge(entry.base, entry.new, now.user, now.path).conflicts
        if at.user.start <= lines.stop and lines.start <= at.user.stop
    ]
    if not there:
        return None
    old, new = versions.lines(entry.base), versions.lines(entry.new)
    made = (_Hunk(at.base.start, at.base.stop, old[at.base], new[at.staged]) for at in there)
    unmade = (_Hunk(at.staged.start, at.staged.stop, new[at.staged], old[at.base]) for at in there)
    return (
        replace(entry, new=versions.patched(entry.base, old, made)),
        replace(entry, new=versions.patched(entry.new, new, unmade)),
    )


def _amend_lines(
    now: FileLayers, entry: Change, staged: Merged, write: Change, written: Merged, aimed: bool
) -> Amended:
    path, versions = now.path, _Versions(now, write.base, write.new)
    if not (now.user and now.state and written.state):
        raise ValueError("there is no such file")
    user, view = versions.lines(now.user), versions.lines(now.state)
    hunks = _hunks(view, versions.lines(written.state))
    earlier = _conflicts(versions, entry, staged, view, view_is_result=True)
    lasting = [each for each in earlier if not _is_redone(each, hunks, aimed)]
    kept = [hunk for hunk in hunks if not any(map(hunk.touches, lasting))]

    edits = _hunks(view, user)
    collisions = _conflicts(versions, write, written, view, view_is_result=False)
    fresh = [
        replace(each, user_start=_moved(each.start, edits))
        for each in collisions
        if not any(map(each.touches, (*edits, *earlier)))
    ]
    conflicts = [*lasting, *fresh]
    older_lines = (
        _Hunk(each.user_start, each.user_start + len(each.found), each.found, each.old)
        for each in conflicts
    )
    base = versions.patched(now.user, user, older_lines)
    new = versions.patched(written.state, view, [*kept, *conflicts])
    # Among alike lines, a later merge may read the entry in another way than it is meant.
    meant = Merged(versions.patched(written.state, view, kept), bool(conflicts))
    if merge(base, new, now.user, path) != meant:
        return Amended(entry, left_out=True)
    left_out = len(kept) < len(hunks) or len(fresh) < len(collisions)
    return Amended(Change(path, base, new), left_out, redone=len(lasting) < len(earlier))


def _is_redone(conflict: _Conflict, hunks: Sequence[_Hunk], aimed: bool) -> bool:
    added = _stripped(conflict.new) - _stripped(conflict.old)
    removed = _stripped(conflict.old) - _stripped(conflict.new)
    near = [hunk for hunk in hunks if hunk.touches(conflict)]
    if added:
        again = _stripped(line for hunk in hunks for line in hunk.new)
    else:
        again = _stripped(line for hunk in near for line in hunk.old)
    missing = (added or removed) - again
    mostly_again = 2 * len(missing) < len(added or removed)
    if not aimed:  # it can lack only its versions of the lines that the user has replaced
        replaced = _stripped(conflict.old) - _stripped(conflict.found)
        return mostly_again and all(_is_version_of(line, replaced) for line in missing)
    if mostly_again:
        return True
    if added and 2 * sum(len(hunk.new) for hunk in near) <= len(missing):
        return False  # too little to stand for the lines that would be dropped
    if typed := set(conflict.found) - set(conflict.old):
        return any(typed.intersection(hunk.old).difference(hunk.new) for hunk in near)
    # The user only deleted or moved lines, so any change in that very place is the new attempt.
    return any(conflict.start <= hunk.start and hunk.end <= conflict.end for hunk in near)


def _is_version_of(line: str, lines: set[str]) -> bool:
    """Whether a formatter could have made it from one of these."""
    from rapidfuzz.fuzz import ratio

    return any(ratio(line, each, processor=str.lower) >= _ALIKE for each in lines)


def _redoes_file(now: FileLayers, entry: Change, new: FileState | None, aimed: bool) -> bool:
    """For a conflict that has no lines of its own, as when one side has deleted the file."""
    if new is None:
        return False  # this may be half of a move, whose other half lacks the hidden hunks
    try:
        states = entry.base, entry.new, now.state, new
        old, staged, view, lines = map(_Versions(now, new).lines, states)
    except ValueError:
        return True
    return _is_redone(_Conflict(0, len(view), old, staged, view, 0), _hunks(view, lines), aimed)


def _conflicts(
    versions: _Versions, change: Change, merged: Merged, view: list[str], *, view_is_result: bool
) -> list[_Conflict]:
    """Those of merging `change`. The view is either what went into that merge, or its result."""
    if not merged.conflicts:
        return []
    line_end = usual_end("".join(view))
    old, new = (
        [LINE_END.sub(line_end, line) for line in versions.lines(state)]
        for state in (change.base, change.new)
    )
    found: list[_Conflict] = []
    for at, merged_start in merged.conflicts:
        start = merged_start if view_is_result else at.user.start
        end = start + at.user.stop - at.user.start
        found.append(
            _Conflict(start, end, old[at.base], new[at.staged], view[start:end], at.user.start)
        )
    return found


def _hunks(old: list[str], new: list[str]) -> list[_Hunk]:
    return [_Hunk(i, j, old[i:j], new[k:m]) for i, j, k, m in differences(old, new)]


def _moved(line: int, hunks: Iterable[_Hunk]) -> int:
    """Where a line that the hunks do not touch is afterwards."""
    return line + sum(len(hunk.new) - len(hunk.old) for hunk in hunks if hunk.end <= line)


def _stripped(lines: Iterable[str]) -> set[str]:
    return set(map(str.strip, lines)) - {""}
