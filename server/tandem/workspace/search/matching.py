"""Finds a regular expression in one text."""

import re
import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tandem_tools.contract import GrepOptions, Match, ToolError

from .regex_limits import check_size

_SECONDS_A_MATCH = 2.0
_PREFILTER_CHARACTERS = 200_000
"""A text up to this size is first searched whole, which rules out most files in one call."""
# These can match a line by itself and yet fail, or crawl, on the text around it.
_NEEDS_LONE_LINE = re.compile(r"\(\?(?![i:])|\[\^|\\[AZzDW]|[*+?}]\+")


def check_pattern(pattern: str) -> None:
    try:
        check_size(pattern)
    except ValueError as error:
        raise ToolError(str(error)) from None


class Matcher:
    """Blocks, so it belongs in a thread. The pattern must have passed `check_pattern`."""

    def __init__(self, pattern: str, options: GrepOptions, cancelled: threading.Event) -> None:
        import regex  # unlike `re`, it can time out, and lets other threads run meanwhile

        try:
            # Not cached, or many large patterns would add up.
            self._search = regex.compile(pattern, regex.MULTILINE, cache_pattern=False).search
        except (regex.error, RecursionError, OverflowError, ValueError, KeyError) as error:
            raise ToolError(f"The pattern is not a valid regular expression: {error}") from None
        self._prefilters = not _NEEDS_LONE_LINE.search(pattern)
        self._options, self._cancelled = options, cancelled

    def may_match_a_line(self, text: str) -> bool:
        """False only if no line of `text` can match, whatever lines are put around it."""
        return self._options.multiline or self._cancelled.is_set() or not self._rules_out(text)

    def matches(self, path: Path, text: str) -> Iterator[Match]:
        if not text or self._rules_out(text):
            return
        options, lines = self._options, text.removesuffix("\n").split("\n")
        places = self._across_lines(text) if options.multiline else self._by_line(lines)
        for first, last, column in places:
            before = lines[max(first - options.before, 0) : first]
            after = lines[last + 1 : last + 1 + options.after]
            body = "\n".join(lines[first : last + 1])
            match = Match(path, first + 1, body, column, tuple(before), tuple(after))
            if options.per_file:
                yield replace(match, count=1 + sum(1 for _ in places))
                return
            yield match

    def _rules_out(self, text: str) -> bool:
        return self._prefilters and len(text) <= _PREFILTER_CHARACTERS and not self._span(text)

    def _by_line(self, lines: list[str]) -> Iterator[tuple[int, int, int]]:
        """The index of each match's first and last line, and its column."""
        for index, line in enumerate(lines):
            if not self._cancelled.is_set() and (span := self._span(line)):
                yield index, index, span[0]

    def _across_lines(self, text: str) -> Iterator[tuple[int, int, int]]:
        line = at = 0
        while at < len(text) and not self._cancelled.is_set() and (span := self._span(text, at)):
            start = min(span[0], len(text) - 1)
            end = max(span[1] - 1, start)
            first = line + text.count("\n", at, start)
            last = first + text.count("\n", start, end)
            yield first, last, start - text.rfind("\n", 0, start) - 1
            line, at = last + 1, text.find("\n", end) + 1 or len(text)

    def _span(self, text: str, start: int = 0) -> tuple[int, int] | None:
        try:
            found = self._search(text, start, timeout=_SECONDS_A_MATCH, concurrent=True)
        except (TimeoutError, MemoryError):
            raise ToolError(
                "The pattern takes too long to match. Simplify it: avoid nested repeats."
            ) from None
        return found.span() if found else None
