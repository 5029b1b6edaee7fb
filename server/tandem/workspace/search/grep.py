"""Finding a regular expression: within limits on time and memory, and with `rg` to choose files."""

import asyncio
import os
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from math import prod
from pathlib import Path
from shutil import which

from tandem_tools.contract import GrepOptions, Match, ToolError

from ..disk.files import MAX_FILE_BYTES
from .gitignore import tracked_despite_rules
from .safe_git import repository_of

_SECONDS_A_MATCH = 2.0
_PREFILTER_CHARACTERS = 200_000
"""A text up to this size is first searched whole, which rules out most files in one call."""
# These can match a line by itself and yet fail, or crawl, on the text around it.
_NEEDS_LONE_LINE = re.compile(r"\(\?(?![i:])|\[\^|\\[AZzDW]|[*+?}]\+")

MOST_CHARACTERS = 10_000
MOST_UNROLLED = 50_000
"""Characters, with every repeat written out. That many compile to some tens of megabytes."""

_TOKEN = re.compile(
    r"""
      \\. | \[ \^?+ \]?+ (?: \[:\^?\w+:\] | \\. | [^\]] )*+ \]?
    | (?: (?P<plus>\+) | \{ (?P<least>[0-9]+) (?:,[0-9]*)? \} ) [?+]? | [*?] [?+]? | .
    """,
    re.DOTALL | re.VERBOSE,
)
# Verbose mode, comments, version 1 and odd classes change which brackets count.
_OTHER_SYNTAX = re.compile(r"\(\?(?:#|[\w-]*(?:x|V1))|\[:(?!\^?\w+:\])")
_FILLER = r"(?:\s|#.*\n)"
_REPEAT = rf"(?:\+|\{{((?:[0-9]|{_FILLER})*+))"
_ANY_REPEAT = re.compile(rf"(?={_REPEAT})")
_GROUP_REPEAT = re.compile(rf"\)(?={_FILLER}*+{_REPEAT})")
# With full case folding, a set compiles to a choice among some hundred strings.
_FULL_CASE_FOLDING = re.compile(r"\(\?[\w-]*(?:f|V1)")
_FOLDING_COST = 20
_RECURSION = re.compile(r"\(\?(?:R|[+-]?[0-9]|&|P[>&])")

_RG_OPTIONS = (
    *("--files-with-matches", "--null", "--crlf", "--no-messages", "--no-config"),
    *("--hidden", f"--max-filesize={MAX_FILE_BYTES}"),
    *(f"--no-ignore-{source}" for source in ("dot", "exclude", "global", "parent", "messages")),
    # By default rg spends hundreds of megabytes on `\w{0,5000}`. Past this it declines the pattern.
    *("--regex-size-limit=10M", "--dfa-size-limit=10M"),
)
# rg reads UTF-8. If that could matter to the pattern, it also names files in other encodings.
_NOT_UTF8 = r"(?-u:(?:^|[\x01-\x7F])[\x80-\xBF]|[\xC0-\xFF](?:[\x01-\x7F\xC0-\xFF]|$))"
_NOTEBOOK = '"nbformat":'
"""A notebook is searched as cells, whose text rg sees only escaped."""
_ESCAPED_SIGN = re.compile(r"\\[^\w\s]")
_BEYOND_ASCII = re.compile(r"[^\0-\x7f]|[.\\\[]")
_SUFFIX_GLOB = re.compile(r"(?:\*\*/)?\*\.(?:\w+|\{\w+(?:,\w+)+\})")
# rg accepts these, but not in the sense that Python gives them.
_DIFFERS_IN_RG = re.compile(r"\\[<>Az]|&&|--.*\]|~~")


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


def check_size(pattern: str) -> None:
    """Refuses a regular expression that would take too much memory, before it is compiled.

    The `regex` package copies the body of a repeat once for each required turn, and once more. So
    `a{3000000}` takes hundreds of megabytes, and so do seventeen `(…)+` inside one another.

    Raises `ValueError`, with a sentence that says what to change.
    """
    if len(pattern) > MOST_CHARACTERS:
        raise ValueError(f"The pattern has more than {MOST_CHARACTERS:,} characters. Shorten it.")
    tokens = list(_TOKEN.finditer(pattern))
    plain = not _OTHER_SYNTAX.search(pattern)
    starts = (token.start() for token in tokens) if plain else range(len(pattern))
    if any(_RECURSION.match(pattern, start) for start in starts):
        raise ValueError("The pattern calls one of its own groups, which Grep does not support.")
    size = _unrolled(tokens) if plain else _upper_bound(pattern)
    if size * (_FOLDING_COST if _FULL_CASE_FOLDING.search(pattern) else 1) > MOST_UNROLLED:
        raise ValueError(
            f"The pattern is too large: its repeats multiply to more than {MOST_UNROLLED:,} "
            "characters. Use smaller counts, and fewer repeats inside one another."
        )


def _unrolled(tokens: list[re.Match[str]]) -> int:
    groups = [[0]]  # the sizes of the items in each open group
    for token in tokens:
        if token[0] == "(":
            groups.append([1])
        elif token[0] == ")" and len(groups) > 1:
            size = sum(groups.pop()) + 1
            groups[-1].append(size)
        elif token["plus"] or token["least"]:
            groups[-1][-1] *= _copies(token["least"] or "")
        else:
            groups[-1].append(len(token[0]))
    return sum(map(sum, groups))


def _upper_bound(pattern: str) -> int:
    """The size if every repeated group lay inside all the others."""
    largest = max(map(_copies, _ANY_REPEAT.findall(pattern)), default=1)
    return len(pattern) * largest * prod(map(_copies, _GROUP_REPEAT.findall(pattern)))


def _copies(least: str) -> int:
    """`least` is the first count in braces, or empty for `+`."""
    digits = re.sub(_FILLER, "", least) or "1"
    return int(digits.lstrip("0")[:9] or "0") + 1


async def ripgrep_candidates(
    pattern: str, folder: Path, glob: str | None, *, multiline: bool
) -> list[str] | None:
    """Asks `rg` which files are worth searching. It may name too many, but never too few.

    Names relative to `folder`; None if there is no `rg`, or it cannot take the pattern.
    """
    program = which("rg")
    if program is None or _DIFFERS_IN_RG.search(pattern):
        return None
    arguments = [*_RG_OPTIONS, f"--regexp={pattern}", f"--regexp={_NOTEBOOK}"]
    if multiline:  # to rg, `\n` is not every line end
        arguments += ["--multiline", r"--regexp=\r"]
    if _BEYOND_ASCII.search(_ESCAPED_SIGN.sub("", pattern)):
        arguments.append(f"--regexp={_NOT_UTF8}")
    if glob and _SUFFIX_GLOB.fullmatch(glob):
        arguments.append(f"--glob={glob}")
    if repository_of(folder) is None:
        return await _run_rg(program, [*arguments, "--no-require-git"], folder)
    found, tracked = await asyncio.gather(
        _run_rg(program, arguments, folder), asyncio.to_thread(tracked_despite_rules, folder)
    )
    return None if found is None else found + tracked


async def _run_rg(program: str, arguments: list[str], folder: Path) -> list[str] | None:
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            *(program, *arguments, "--glob=!.git", "."),
            cwd=folder,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=pipe,
            stderr=pipe,
        )
    except (OSError, ValueError):
        return None
    try:
        found, complaint = await process.communicate()
    except asyncio.CancelledError:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
        raise
    if complaint or process.returncode not in (0, 1, 2):  # 2 alone: a file was unreadable
        return None
    return [name[2:] for name in os.fsdecode(found).replace(os.sep, "/").split("\0")[:-1]]
