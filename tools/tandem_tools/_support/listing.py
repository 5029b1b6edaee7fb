"""Search results, one per line, cut to the caller's size limit."""

from itertools import accumulate

from ..contract import Result

MOST_FOR_PROGRAMS = 10_000
_NOTE_BYTES = 200


def listing(lines: list[str], most: int, room: int | None, advice: str) -> Result:
    shown = lines[:most]
    if room is not None:
        sizes = accumulate(len(line.encode()) + 1 for line in shown)
        shown = shown[: max(sum(size <= room - _NOTE_BYTES for size in sizes), 1)]
    note = f"These are only the first {len(shown):,}. {advice}" if len(shown) < len(lines) else ""
    return Result("\n".join(shown)).noting(note)
