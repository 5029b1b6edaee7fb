"""Comparing lines in near-linear time, even when most of them are alike.

Lines that occur once on each side pin the two together, as in patience diff. What lies between
pins is aligned by edit distance, which is exact up to a bound and goes window by window past it.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

Block = tuple[int, int, int]
"""`(i, j, n)` says that `a[i : i + n] == b[j : j + n]`."""

_EXACT_DISTANCE = 2048
_WINDOW = 2048
_LONGEST_SLICE = 65_536


class Difference(NamedTuple):
    """`a[start:end]` became `b[new_start:new_end]`."""

    start: int
    end: int
    new_start: int
    new_end: int


def matching_blocks(a: Sequence[str], b: Sequence[str]) -> list[Block]:
    """The runs of lines that both share: ascending, and none of them empty."""
    head, tail = common_ends(a, b)
    middle = _match(a[head : len(a) - tail], b[head : len(b) - tail])
    return _joined(
        [(0, 0, head), *_shifted(middle, head, head), (len(a) - tail, len(b) - tail, tail)]
    )


def differences(a: Sequence[str], b: Sequence[str]) -> list[Difference]:
    """What lies between the matching blocks.

    An insertion or deletion that could sit in several places takes the last, so that one
    change looks the same in two diffs.
    """
    found: list[Difference] = []
    i = j = 0
    for next_i, next_j, size in [*matching_blocks(a, b), (len(a), len(b), 0)]:
        slide = 0
        if (i == next_i) != (j == next_j):
            slide = _common_start(a[i : i + size], b[j : j + size])
        if size and slide == size:  # it slid into the next difference
            i, j = i + size, j + size
            continue
        if i < next_i or j < next_j:
            found.append(Difference(i + slide, next_i + slide, j + slide, next_j + slide))
        i, j = next_i + size, next_j + size
    return found


def common_ends(a: Sequence[object], b: Sequence[object]) -> tuple[int, int]:
    """How many items both start with, and how many of the rest both end with."""
    if type(a) is not type(b):
        a, b = list(a), list(b)
    m, n, head = len(a), len(b), _common_start(a, b)
    return head, _reach(min(m, n) - head, lambda i, j: a[m - j : m - i] == b[n - j : n - i])


def _common_start(a: Sequence[object], b: Sequence[object]) -> int:
    if type(a) is not type(b):
        a, b = list(a), list(b)
    return _reach(min(len(a), len(b)), lambda i, j: a[i:j] == b[i:j])


def _reach(most: int, agree: Callable[[int, int], bool]) -> int:
    """How far two sequences agree. Comparing slices is far quicker than a loop over the items."""
    same, step = 0, 1
    while step and same < most:
        end = min(same + step, most)
        if agree(same, end):
            same, step = end, min(step * 2, _LONGEST_SLICE)
        else:
            step //= 2
    return same


def _match(a: Sequence[str], b: Sequence[str]) -> list[Block]:
    if set(a).isdisjoint(b):
        return []
    pins = _pins(a, b)
    pinned = list(_around(pins, a, b))
    if pins and _leaves_shared_lines(pinned, a, b):
        # A line that moved far is a misleading pin.
        return max(pinned, _align(a, b), key=_size)
    return pinned


def _pins(a: Sequence[str], b: Sequence[str]) -> list[Block]:
    """The longest ascending series of lines that occur once on each side."""
    repeated = {line for side in (a, b) for line, count in Counter(side).items() if count > 1}
    place = {line: j for j, line in enumerate(b) if line not in repeated}
    pairs = [(i, j, 1) for i, j in enumerate(map(place.get, a)) if j is not None]
    runs = _joined(pairs)
    if all(above[1] < below[1] for above, below in pairwise(runs)):
        return runs
    lowest_ends: list[int] = []
    ranks: list[int] = []
    for _, j, _ in pairs:
        rank = bisect_left(lowest_ends, j)
        lowest_ends[rank : rank + 1] = [j]
        ranks.append(rank)
    series: list[Block] = []
    for pair, rank in zip(reversed(pairs), reversed(ranks), strict=True):
        if rank == len(lowest_ends) - len(series) - 1:
            series.append(pair)
    return _joined(reversed(series))


def _around(pins: list[Block], a: Sequence[str], b: Sequence[str]) -> Iterator[Block]:
    i = j = 0
    for next_i, next_j, size in [*pins, (len(a), len(b), 0)]:
        yield from _shifted(_align(a[i:next_i], b[j:next_j]), i, j)
        yield next_i, next_j, size
        i, j = next_i + size, next_j + size


def _leaves_shared_lines(blocks: list[Block], a: Sequence[str], b: Sequence[str]) -> bool:
    """Whether both sides have the same line outside `blocks`, which reach to their ends."""
    left_in_a, left_in_b = set[str](), set[str]()
    i = j = 0
    for next_i, next_j, size in blocks:
        left_in_a.update(a[i:next_i])
        left_in_b.update(b[j:next_j])
        i, j = next_i + size, next_j + size
    return not left_in_a.isdisjoint(left_in_b)


def _align(a: Sequence[str], b: Sequence[str]) -> list[Block]:
    if a == b:
        return [(0, 0, len(a))]
    if set(a).isdisjoint(b):
        return []
    # rapidfuzz would compare the lines' hashes.
    number_of = {line: number for number, line in enumerate({*a, *b})}.__getitem__
    return _align_numbers([*map(number_of, a)], [*map(number_of, b)])


def _align_numbers(a: list[int], b: list[int]) -> list[Block]:
    from rapidfuzz.distance import Levenshtein

    distance = Levenshtein.distance(a, b, score_cutoff=_EXACT_DISTANCE, score_hint=32)
    if distance <= _EXACT_DISTANCE:
        return _exactly(a, b, distance)
    blocks: list[Block] = []
    i = j = 0
    while i < len(a) and j < len(b):
        found = _exactly(a[i : i + _WINDOW], b[j : j + _WINDOW], _WINDOW)
        # A window's far end is forced to line up, so only its first half is believed.
        kept = [block for block in found if max(block[:2]) < _WINDOW // 2] or found[:1]
        blocks += _shifted(kept, i, j)
        last_i, last_j, size = kept[-1] if kept else (0, 0, _WINDOW)
        stride = max(size, _WINDOW // 4 - max(last_i, last_j))
        i, j = i + last_i + stride, j + last_j + stride
    return blocks


def _exactly(a: list[int], b: list[int], distance: int) -> list[Block]:
    from rapidfuzz.distance import Levenshtein

    blocks = Levenshtein.editops(a, b, score_hint=distance).as_matching_blocks()
    return [(block.a, block.b, block.size) for block in blocks if block.size]


def _size(blocks: list[Block]) -> int:
    return sum(size for _, _, size in blocks)


def _shifted(blocks: Iterable[Block], i: int, j: int) -> list[Block]:
    return [(i + at_i, j + at_j, size) for at_i, at_j, size in blocks]


def _joined(blocks: Iterable[Block]) -> list[Block]:
    joined: list[Block] = []
    start_i = start_j = run = 0
    for i, j, size in blocks:
        if i != start_i + run or j != start_j + run:
            if run:
                joined.append((start_i, start_j, run))
            start_i, start_j, run = i, j, 0
        run += size
    return [*joined, (start_i, start_j, run)] if run else joined
