"""Finding the moves in a set of changes, since a move is taken or dropped as one change."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ..disk.names import folded
from ..stage import Change

_MOST_COMPARISONS = 400
_MOST_COMPARED_BYTES = 1_000_000


def find_moves(changes: Sequence[Change]) -> dict[Path, Path]:
    """The source of each moved file, by its destination.

    The Move tool says where a file came from. A command does not, so a file that was deleted is
    also paired with a new file that is identical or similar, as git does it.
    """
    paths = {change.path for change in changes}
    moves = {
        change.path: change.moved_from
        for change in changes
        if change.new
        and change.moved_from
        and change.moved_from in paths
        and change.moved_from != change.path
    }
    moves |= respellings(changes)
    paired = {*moves, *moves.values()}
    free = [change for change in changes if change.path not in paired]
    deleted = {c.path: c.base.data for c in free if c.base and not c.new}
    created = {c.path: c.new.data for c in free if c.new and not c.base}
    for source, destination in _candidates(deleted, created):
        if source in deleted and destination in created:
            old, new = deleted[source], created[destination]
            if (old or source.name == destination.name) and _similar(old, new):
                moves[destination] = source
                del deleted[source], created[destination]
    return moves


def respellings(changes: Sequence[Change]) -> dict[Path, Path]:
    """The moves that change only case or accents' forms. Some disks cannot hold both names."""
    deleted = {folded(str(c.path)): c.path for c in changes if c.base and not c.new}
    created = (c.path for c in changes if deleted and c.new and not c.base)
    return {path: source for path in created if (source := deleted.get(folded(str(path))))}


def may_be_moved(changes: Iterable[Change]) -> set[Path]:
    """The only paths that `find_moves` can pair, however the changes merge with the user's."""
    halves = (each for each in changes if each.moved_from or not (each.base and each.new))
    return {path for each in halves for path in (each.path, each.moved_from) if path}


def plain_moves(changes: Sequence[Change]) -> dict[Path, Change]:
    """The deletion that goes with each new file that was moved. These can be shown as one."""
    by_path = {change.path: change for change in changes}
    return {
        destination: by_path[source]
        for destination, source in find_moves(changes).items()
        if not by_path[source].new and not by_path[destination].base
    }


def with_other_halves(paths: Iterable[Path], moves: Mapping[Path, Path]) -> set[Path]:
    """`paths`, and every path that a move ties to one of them."""
    tied: defaultdict[Path, set[Path]] = defaultdict(set)
    for destination, source in moves.items():
        tied[destination].add(source)
        tied[source].add(destination)
    found, ahead = set[Path](), list(paths)
    while ahead:
        path = ahead.pop()
        found.add(path)
        ahead += tied[path] - found
    return found


def _candidates(deleted: dict[Path, bytes], created: dict[Path, bytes]) -> list[tuple[Path, Path]]:
    """Pairs of a source and a destination, the likeliest first."""
    if not (deleted and created):
        return []
    pairs: list[tuple[Path, Path]] = []
    for by_name, by_content in ((True, True), (False, True), (True, False)):
        alike: defaultdict[object, tuple[list[Path], list[Path]]] = defaultdict(lambda: ([], []))
        for side, files in enumerate((deleted, created)):
            for path, data in files.items():
                alike[by_name and path.name, by_content and data][side].append(path)
        pairs += (pair for both in alike.values() for pair in zip(*both, strict=False))
    if len(deleted) * len(created) <= _MOST_COMPARISONS:
        pairs += ((source, destination) for source in deleted for destination in created)
    return pairs


def _similar(old: bytes, new: bytes) -> bool:
    """Whether the two have at least half of their lines in common."""
    if old == new or max(len(old), len(new)) > _MOST_COMPARED_BYTES:
        return old == new
    before, after = (Counter(filter(bytes.strip, data.splitlines())) for data in (old, new))
    shared = (before & after).total()
    return shared > 0 and 2 * shared >= max(before.total(), after.total())
