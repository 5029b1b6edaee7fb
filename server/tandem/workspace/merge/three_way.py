"""Merging a staged change three ways with what the user has now. The user's text wins."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import field
from itertools import takewhile
from operator import add
from pathlib import PurePath
from typing import TypeVar

from tandem.frozen import Frozen

from ..disk.files import FileState
from ..text.encoding import Codec
from ..text.file_text import FileText
from ..text.lines import Lines, join, usual_end
from .diff import common_ends
from .overlaps import Region, regions

T = TypeVar("T")
Conflicts = tuple[tuple[Region, int], ...]
"""Each place where lines conflict, and the line at which it starts in the merged text."""


class Merged(Frozen):
    state: FileState | None
    """Where the sides conflict, this holds the user's."""
    conflict: bool = False
    conflicts: Conflicts = field(default=(), compare=False)
    """Empty if the files conflict as wholes, as when one is deleted or binary."""


def merge(
    base: FileState | None,
    staged: FileState | None,
    user: FileState | None,
    path: PurePath | None = None,
) -> Merged:
    if user == base:
        return Merged(staged)
    if staged in (base, user):
        return Merged(user)
    if staged is None or user is None or any(side and side.link for side in (base, staged, user)):
        return Merged(user, conflict=True)
    if base is None:
        # An editor creates a file empty and fills it afterwards; an empty one holds no typing.
        if not user.data:
            return Merged(staged)
        return Merged(user, conflict=_lines(user.data, path) != _lines(staged.data, path))
    data, conflicts = _merge_data(base.data, staged.data, user.data, path)
    state = FileState(data, _changed(base.mode, staged.mode, user.mode))
    return Merged(state, conflicts != (), conflicts or ())


def _changed(base: T, staged: T, user: T) -> T:
    return staged if user == base else user


def _lines(data: bytes, path: PurePath | None) -> list[str]:
    return Lines.of(FileText.decode(data, path).raw).texts


def _merge_data(
    base: bytes, staged: bytes, user: bytes, path: PurePath | None
) -> tuple[bytes, Conflicts | None]:
    """The conflicts are None if the files cannot be merged by lines."""
    if user == base or staged in (base, user):
        return _changed(base, staged, user), ()
    versions = base, staged, user
    texts = [FileText.decode(data, path, versions) for data in versions]
    if not any(text.binary for text in texts):
        raw, conflicts = _merge_text(*(text.raw for text in texts))
        with suppress(UnicodeEncodeError):
            return _codec(*texts).encode(raw), conflicts
    return user, None


def _codec(base: FileText, staged: FileText, user: FileText) -> Codec:
    def evident(text: FileText) -> Codec:
        """ASCII alone does not show that the encoding has changed."""
        unmarked = text.codec == Codec() and not base.codec.bom and not base.codec.wide
        return base.codec if unmarked and text.raw.isascii() else text.codec

    return _changed(base.codec, evident(staged), evident(user))


def _merge_text(base_text: str, staged_text: str, user_text: str) -> tuple[str, Conflicts]:
    base, staged, user = map(Lines.of, (base_text, staged_text, user_text))
    usual = _changed(*map(usual_end, (base_text, staged_text, user_text)))
    if usual_end(staged_text) != usual:  # the user has converted the line ends
        staged = Lines(staged.texts, [end and usual for end in staged.ends])
    texts: list[str] = []
    ends: list[str] = []
    conflicts: list[tuple[Region, int]] = []
    done = (0, 0, 0)
    last = Region(*(slice(len(side.texts), len(side.texts)) for side in (base, staged, user)))
    for region, resolved in [*_resolutions(base.texts, staged.texts, user.texts), (last, [])]:
        gap = Region(*(slice(at, span.start) for at, span in zip(done, region, strict=True)))
        texts += user.texts[gap.user]
        ends += _merged_ends(base.ends[gap.base], staged.ends[gap.staged], user.ends[gap.user])
        own = user.texts[region.user]
        if resolved is None:
            conflicts.append((region, len(texts)))
        if resolved is None or resolved == own:
            texts += own
            ends += user.ends[region.user]
        else:
            texts += resolved
            ends += staged.ends[region.staged]
        done = tuple(span.stop for span in region)
    ends = [end or usual for end in ends]
    if texts and texts[-1] and not _changed(base.terminated, staged.terminated, user.terminated):
        ends[-1] = ""
    return join([*map(add, texts, ends)]), tuple(conflicts)


def _merged_ends(base: list[str], staged: list[str], user: list[str]) -> Iterable[str]:
    return user if staged == base else map(_changed, base, staged, user)


def _resolutions(
    base: list[str], staged: list[str], user: list[str]
) -> Iterator[tuple[Region, list[str] | None]]:
    """Each region with what it becomes, or with None where the sides conflict."""
    found = regions(base, staged, user)
    typed = {line for at in found if user[at.user] != staged[at.staged] for line in user[at.user]}
    kept = Counter(base)
    kept.subtract(line for at in found for line in base[at.base])
    for index, at in enumerate(found):
        old, new, own = base[at.base], staged[at.staged], user[at.user]
        if new == own and any(
            _may_be_moved(at, other, base, staged, user) for other in _near(found, index)
        ):
            yield at, None
        elif new in (old, own) or _rewrote_around(old, new, own):
            yield at, own
        elif own != old:
            yield at, None
        else:
            # The user may have taken these lines already, and then moved them.
            added = {line for line in new if line.strip() and not kept[line]}
            moved = bool(added) and added <= typed
            yield at, None if moved else new


def _near(found: list[Region], index: int) -> Iterator[Region]:
    """A diff describes a short move by the lines that it passed, so its two edits are close."""
    at = found[index]
    reach = 2 * (at.base.stop - at.base.start + at.staged.stop - at.staged.start) + 2
    above = (found[each] for each in reversed(range(index)))
    below = (found[each] for each in range(index + 1, len(found)))
    yield from takewhile(lambda other: at.base.start - other.base.stop <= reach, above)
    yield from takewhile(lambda other: other.base.start - at.base.stop <= reach, below)


def _may_be_moved(
    shared: Region, other: Region, base: list[str], staged: list[str], user: list[str]
) -> bool:
    """Whether one side only seems to have made the `shared` change, and really moved lines.

    If `a c c` became `c c a`, a diff may say that `c c` was deleted below and added above.
    """
    old, new = base[shared.base], staged[shared.staged]
    if staged[other.staged] == user[other.user]:
        return False
    before = Counter(base[other.base])
    return any(
        (after - before).keys() & old or (before - after).keys() & new
        for after in (Counter(staged[other.staged]), Counter(user[other.user]))
    )


def _rewrote_around(base: list[str], staged: list[str], user: list[str]) -> bool:
    """Whether the user has the staged lines in their place, and only rewrote lines beside them."""
    if len(user) != len(staged):
        return False
    head, tail = common_ends(base, staged)
    place = slice(head, len(staged) - tail)
    added = staged[place]
    rewritten = [own for new, own in zip(staged, user, strict=True) if new != own]
    # A line that the base has too could be the base's own, and so proves nothing.
    return bool(added) and user[place] == added and set(base).isdisjoint(added + rewritten)
