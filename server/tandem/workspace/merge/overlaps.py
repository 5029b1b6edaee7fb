"""Where two sides changed the same lines, or may have.

Among alike lines a diff is only one reading of what a side did. Two changes are kept apart only
if no other likely reading makes them overlap, or makes them one and the same change.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby, islice, pairwise, product
from typing import NamedTuple

from .diff import differences, matching_blocks

_STAGED, _USER = 0, 1
_PAIRED_BY_CHANCE = 4
"""So many lines that the file repeats can line up by chance, and so keep no edits apart."""


class Region(NamedTuple):
    """The same stretch of a file in each of the three texts."""

    base: slice
    staged: slice
    user: slice


class _Edit(NamedTuple):
    """One side replaced `base[start:end]`, which is `old`, with `new`."""

    start: int
    end: int
    old: list[str]
    new: list[str]
    earliest: int
    """An insertion or deletion among repeated lines could start anywhere from here to `start`."""
    side: int


def regions(base: list[str], staged: list[str], user: list[str]) -> list[Region]:
    """The stretches that either side changed, in order. Edits that may interfere share one."""
    found: list[Region] = []
    shifts = (0, 0)
    for group in _groups(base, staged, user):
        whole = _region(group, shifts)
        parts = _parts(group)
        texts = base[whole.base], staged[whole.staged], user[whole.user]
        for edits in [group] if _overlap(parts) or _share_more(parts, *texts) else parts:
            region = _region(edits, shifts)
            shifts = region.staged.stop - region.base.stop, region.user.stop - region.base.stop
            found.append(region)
    return found


def _region(edits: list[_Edit], shifts: tuple[int, int]) -> Region:
    """`shifts` says how many lines each side has gained above these edits."""
    start, end = edits[0].start, max(edit.end for edit in edits)

    def span(side: int) -> slice:
        gained = sum(len(edit.new) - len(edit.old) for edit in edits if edit.side == side)
        return slice(start + shifts[side], end + shifts[side] + gained)

    return Region(slice(start, end), span(_STAGED), span(_USER))


def _edits(base: list[str], text: list[str], side: int) -> Iterator[_Edit]:
    floor = 0
    for start, end, new_start, new_end in differences(base, text):
        old, new = base[start:end], text[new_start:new_end]
        earliest = start
        if not (old and new):
            lines = old or new
            while (
                earliest > floor
                and base[earliest - 1] == lines[(earliest - start - 1) % len(lines)]
            ):
                earliest -= 1
        yield _Edit(start, end, old, new, earliest, side)
        floor = end


def _groups(base: list[str], staged: list[str], user: list[str]) -> list[list[_Edit]]:
    """The edits, split at unchanged lines that a diff of the two sides also pairs up.

    That third diff shows an edit that both sides have, however their own diffs describe it.
    """
    partner = [-1] * len(staged)
    for i, j, size in matching_blocks(staged, user):
        partner[i : i + size] = range(j, j + size)
    edits = sorted([*_edits(base, staged, _STAGED), *_edits(base, user, _USER)])
    # How far up each edit, or any that follows it, could reach.
    reach = [edit.earliest for edit in edits]
    for index in reversed(range(len(edits) - 1)):
        reach[index] = min(reach[index], reach[index + 1])

    copies = [Counter(text) for text in (base, staged, user)]
    groups: list[list[_Edit]] = []
    shifts = [0, 0]
    end = 0
    for edit, earliest in zip(edits, reach, strict=True):
        between = range(end, earliest)
        in_step = (i for i in between if partner[i + shifts[_STAGED]] == i + shifts[_USER])
        paired = list(islice(in_step, _PAIRED_BY_CHANCE + 1))
        has_unique_line = any(max(count[base[i]] for count in copies) == 1 for i in paired)
        if not groups or has_unique_line or len(paired) > _PAIRED_BY_CHANCE:
            groups.append([])
        groups[-1].append(edit)
        shifts[edit.side] += len(edit.new) - len(edit.old)
        end = max(end, edit.end)
    return groups


def _parts(group: list[_Edit]) -> list[list[_Edit]]:
    """Each edit by itself, or with the same edit from the other side."""
    return [list(same) for _, same in groupby(group, lambda edit: (edit.start, edit.end, edit.new))]


def _overlap(parts: list[list[_Edit]]) -> bool:
    pairs = (pair for above, below in pairwise(parts) for pair in product(above, below))
    return any(above.side != below.side and _collide(above, below) for above, below in pairs)


def _share_more(
    parts: list[list[_Edit]], base: list[str], staged: list[str], user: list[str]
) -> bool:
    """Whether the sides each have edits of their own, yet more in common than those explain."""
    own = [part[0] for part in parts if len(part) == 1]
    if len({edit.side for edit in own}) < 2:
        return False
    by_staged, by_user = (
        {line for edit in own if edit.side == side for line in edit.new}
        for side in (_STAGED, _USER)
    )
    if by_staged & by_user or len(own) < len(parts):
        return True
    if all(edit.new for edit in own) and (by_staged | by_user).isdisjoint(base):
        return False  # each edit is marked by lines of its own, even if all others are alike
    from rapidfuzz.distance import LCSseq

    common = len(base) - sum(len(edit.old) for edit in own)
    return LCSseq.similarity(staged, user, score_cutoff=common + 1) > common


def _collide(above: _Edit, below: _Edit) -> bool:
    """Edits that only touch are independent, unless both insert at the same point."""
    if below.earliest != above.end:
        return below.earliest < above.end
    return not below.old and (not above.old or _orphans(above, below))


def _orphans(above: _Edit, below: _Edit) -> bool:
    """Whether `above` deletes a block to whose end `below` adds, which would join another."""

    def indents(lines: list[str]) -> list[int]:
        return [len(line) - len(line.lstrip()) for line in lines if line.strip()]

    added = indents(below.new)
    return not above.new and bool(added) and added[0] > min(indents(above.old), default=added[0])
