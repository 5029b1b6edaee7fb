"""Merging a staged change three ways with what the user has now. The user's text wins."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath
from typing import NamedTuple, TypeVar

from .diff import Difference, differences, matching_blocks
from .encoding import Codec
from .files import FileState
from .lines import Lines, join, usual_end
from .text import Text

T = TypeVar("T")


@dataclass(frozen=True)
class Merged:
    state: FileState | None
    """Where the sides conflict, this holds the user's."""
    conflict: bool = False


class Region(NamedTuple):
    """The same stretch of a file in each of the three texts."""

    base: slice
    staged: slice
    user: slice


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
    data, conflict = _merge_data(base.data, staged.data, user.data, path)
    return Merged(FileState(data, _changed(base.mode, staged.mode, user.mode)), conflict)


def regions(base: list[str], staged: list[str], user: list[str]) -> list[Region]:
    """The stretches that either side changed, in order. Changes that collide share one.

    Among alike lines, two diffs can describe the same change in different ways, and it would then
    be made twice. So neighbours across which both sides read the same become one region too.
    """
    found: list[Region] = []
    last_at_shift: dict[int, Region] = {}
    for region in _clusters(base, staged, user):
        last_at_shift[region.user.start - region.staged.start] = region
        shift: int = region.user.stop - region.staged.stop
        first = last_at_shift.get(shift, region)
        across = range(first.staged.start, region.staged.stop)
        if first is not region and all(staged[at] == user[at + shift] for at in across):
            while found.pop() is not first:
                pass
            region = Region(*(slice(a.start, b.stop) for a, b in zip(first, region, strict=True)))
            last_at_shift.clear()
        found.append(region)
    return found


def _clusters(base: list[str], staged: list[str], user: list[str]) -> Iterator[Region]:
    sides = (staged, user)
    changes = sorted((change, side) for side in (0, 1) for change in differences(base, sides[side]))
    shifts = [0, 0]
    index = 0
    while index < len(changes):
        furthest, furthest_side = changes[index]
        start, before = furthest.start, list(shifts)
        while True:
            change, side = changes[index]
            shifts[side] = change.new_end - change.end
            if change.end >= furthest.end:
                furthest, furthest_side = change, side
            index += 1
            if index == len(changes):
                break
            change, side = changes[index]
            orphaned = _orphans(base, furthest, change, sides[side])
            if not orphaned and not _collide(furthest, sides[furthest_side], change, sides[side]):
                break
        end = furthest.end
        spans = (slice(start + before[side], end + shifts[side]) for side in (0, 1))
        yield Region(slice(start, end), *spans)


def _collide(first: Difference, its_text: list[str], second: Difference, text: list[str]) -> bool:
    """Changes that only touch are independent, unless both add lines at the same point."""
    if second.start != first.end:
        return second.start < first.end
    above, below = (
        its_text[first.new_start : first.new_end],
        text[second.new_start : second.new_end],
    )
    if first.start == first.end:
        return second.start == second.end or below[: len(above)] == above
    return second.start == second.end and above[-len(below) :] == below


def _orphans(base: list[str], first: Difference, second: Difference, text: list[str]) -> bool:
    """Whether `first` deletes a block to whose end `second` adds, which would join another."""
    deletes = first.start < first.end and first.new_start == first.new_end
    if not (deletes and first.end == second.start == second.end):
        return False

    def indents(lines: list[str]) -> list[int]:
        return [len(line) - len(line.lstrip()) for line in lines if line.strip()]

    added = indents(text[second.new_start : second.new_end])
    return bool(added) and added[0] > min(indents(base[first.start : first.end]), default=added[0])


def _changed(base: T, staged: T, user: T) -> T:
    return staged if user == base else user


def _lines(data: bytes, path: PurePath | None) -> list[str]:
    return Lines.of(Text.decode(data, path).raw).texts


def _merge_data(
    base: bytes, staged: bytes, user: bytes, path: PurePath | None
) -> tuple[bytes, bool]:
    if user == base or staged in (base, user):
        return _changed(base, staged, user), False
    texts = [Text.decode(data, path) for data in (base, staged, user)]
    if not any(text.binary for text in texts):
        raw, conflict = _merge_text(*(text.raw for text in texts))
        with suppress(UnicodeEncodeError):
            return _codec(*texts).encode(raw), conflict
    return user, True


def _codec(base: Text, staged: Text, user: Text) -> Codec:
    def evident(text: Text) -> Codec:
        """ASCII alone does not show that the encoding has changed."""
        unmarked = text.codec == Codec() and not base.codec.bom and not base.codec.wide
        return base.codec if unmarked and text.raw.isascii() else text.codec

    return _changed(base.codec, evident(staged), evident(user))


def _merge_text(base_text: str, staged_text: str, user_text: str) -> tuple[str, bool]:
    base, staged, user = map(Lines.of, (base_text, staged_text, user_text))
    usual = _changed(*map(usual_end, (base_text, staged_text, user_text)))
    if usual_end(staged_text) != usual:  # the user has converted the line ends
        staged = Lines(staged.texts, [end and usual for end in staged.ends])
    texts: list[str] = []
    ends: list[str] = []
    conflict = False
    done = (0, 0, 0)
    last = Region(*(slice(len(side.texts), len(side.texts)) for side in (base, staged, user)))
    for region in [*regions(base.texts, staged.texts, user.texts), last]:
        gap = Region(*(slice(at, span.start) for at, span in zip(done, region, strict=True)))
        texts += user.texts[gap.user]
        ends += map(_changed, base.ends[gap.base], staged.ends[gap.staged], user.ends[gap.user])
        own = user.texts[region.user]
        resolved = _resolve(base.texts[region.base], staged.texts[region.staged], own)
        conflict |= resolved is None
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
    return join(map(str.__add__, texts, ends)), conflict


def _resolve(base: list[str], staged: list[str], user: list[str]) -> list[str] | None:
    """What a region becomes, or None if the sides conflict."""
    if user == base:
        return staged
    if staged in (base, user) or _includes(base, user, staged):
        return user
    if _includes(base, staged, user):
        return staged
    if len(base) == len(staged) == len(user):
        lines = list(zip(base, staged, user, strict=True))
        if all(len(set(versions)) < 3 for versions in lines):
            return [_changed(*versions) for versions in lines]
    return None


def _includes(base: list[str], larger: list[str], smaller: list[str]) -> bool:
    """Whether one side made all of the other's change, and then more."""

    def shared(a: list[str], b: list[str]) -> int:
        return sum(size for _, _, size in matching_blocks(a, b))

    kept_by_smaller, kept_by_larger = shared(base, smaller), shared(base, larger)
    added = len(smaller) - kept_by_smaller
    if not added and len(larger) > kept_by_larger:
        return False  # one deleted lines that the other rewrote
    return shared(smaller, larger) == kept_by_larger + added
