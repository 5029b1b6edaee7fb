"""Finds the closest match for a text that is not in a file."""

import re
from collections import Counter, defaultdict

_PROBES = 6
_PLACES = 5
_CONTEXT = 2
_MOST_LINES = 40
_WIDTH = 400
_LONG_LINE = 1000
_LINE_NUMBER = re.compile(r"^\s*\d+\t")


def nearest_lines(text: str, wanted: str) -> str:
    """The lines of `text` most like `wanted`, numbered; empty if none is like it."""
    lines = text.removesuffix("\n").split("\n")
    bare = [line.strip() for line in lines]
    sought = [_LINE_NUMBER.sub("", line).strip() for line in wanted.strip("\n").split("\n")]
    starts = _likely_starts(bare, sought)
    if not starts:
        return _within_long_line(text, sought)
    from rapidfuzz.fuzz import ratio

    def likeness(start: int) -> float:
        pairs = zip(bare[start : start + _MOST_LINES], sought, strict=False)
        return sum(ratio(line[:_WIDTH], other[:_WIDTH]) for line, other in pairs)

    start = max(starts, key=likeness)
    shown = range(len(lines))[max(start - _CONTEXT, 0) : start + len(sought) + _CONTEXT]
    if len(shown) > _MOST_LINES:  # then show where the two first differ
        pairs = enumerate(zip(bare[start:], sought, strict=False))
        agreed = next((count for count, (line, other) in pairs if line != other), 0)
        shown = shown[max(agreed - _MOST_LINES // 4, 0) :][:_MOST_LINES]
    return "\n".join(f"{index + 1}\t{_cut(lines[index])}" for index in shown)


def _likely_starts(lines: list[str], sought: list[str]) -> list[int]:
    """Each of the longest sought lines votes for the places where it would fit."""
    from rapidfuzz import fuzz, process

    counts = Counter(lines)
    probes = sorted(range(len(sought)), key=lambda index: -len(sought[index]))[:_PROBES]
    votes: defaultdict[int, float] = defaultdict(float)
    for index in probes:
        if not (probe := sought[index][:_WIDTH]):
            continue
        # A lone line may be just a part of one in the file.
        scorer = fuzz.partial_ratio if len(sought) == 1 else fuzz.ratio
        choices = [line for line in counts if len(probe) // 2 <= len(line) <= _LONG_LINE]
        found = process.extract(probe, choices, scorer=scorer, limit=_PLACES, score_cutoff=55)
        scores = {line: score for line, score, _ in found}
        for place, line in enumerate(lines):
            if line in scores:
                votes[max(place - index, 0)] += scores[line]
    return sorted(votes, key=lambda start: -votes[start])[:_PLACES]


def _within_long_line(text: str, sought: list[str]) -> str:
    """Minified text has no lines to compare, so look for a piece of what was sought."""
    probe = max(sought, key=len)[:_WIDTH]
    size = max(len(probe) // 3, 8)
    for offset in range(0, len(probe) - size + 1, size):
        if (found := text.find(probe[offset : offset + size])) >= 0:
            number = text.count("\n", 0, found) + 1
            start = max(found - offset - 40, text.rfind("\n", 0, found) + 1)
            piece = text[start : start + len(probe) + 80].partition("\n")[0]
            return f"{number}\t…{piece}…"
    return ""


def _cut(line: str) -> str:
    return line if len(line) <= _LONG_LINE else f"{line[:_WIDTH]}…"
