"""Search results, one to a line and cut to the caller's limit, or why there are none."""

import asyncio
import re
from itertools import accumulate
from pathlib import Path

from .contract import Result, View

MOST_FOR_PROGRAMS = 10_000
_NOTE_BYTES = 200

_SECONDS = 5.0
_EXAMPLES = 20
_UNSUPPORTED = re.compile(r"[@+?*!]\(|\*\*[^/*]|\\[\w*]|\{[^,}]*\}")


def listing(lines: list[str], most: int, room: int | None, advice: str) -> Result:
    """Search results, one per line, cut to the caller's size limit."""
    shown = lines[:most]
    if room is not None:
        sizes = accumulate(len(line.encode()) + 1 for line in shown)
        shown = shown[: max(sum(size <= room - _NOTE_BYTES for size in sizes), 1)]
    note = f"These are only the first {len(shown):,}. {advice}" if len(shown) < len(lines) else ""
    return Result("\n".join(shown)).noting(note)


async def why_no_files(view: View, glob: str, under: Path | None) -> str:
    """Says why a glob found no file, where the reason may not be that there is none."""
    if _UNSUPPORTED.search(glob):
        return "Globs have only *, ?, [a-z], {a,b} and **/, and use / between folders."
    is_positive = not glob.startswith("!")
    contents = f"{'' if '/' in glob else '**/'}{glob.rstrip('/')}/**"
    tries = [
        ("It matches folders, with files such as", contents, False),
        ("These match if case is ignored:", _any_case(glob), False),
        ("These ignored files match; name one, or its folder, as path:", glob, True),
    ]
    try:
        async with asyncio.timeout(_SECONDS):
            for remark, pattern, ignored in tries if is_positive else ():
                if paths := await view.glob(pattern, _EXAMPLES + 1, under=under, ignored=ignored):
                    names = ", ".join(map(view.name_of, paths[:_EXAMPLES]))
                    more = ", …" if len(paths) > _EXAMPLES else ""
                    return f"{remark} {names}{more}"
    except TimeoutError:
        return "Ignored files were not searched. Give an ignored folder as path to look in it."
    return "Private files, and folders behind links, were not searched."


def _any_case(glob: str) -> str:
    if "[" in glob or "\\" in glob:
        return glob
    folder, slash, name = glob.rpartition("/")
    return folder + slash + re.sub("[a-zA-Z]", lambda c: f"[{c[0].lower()}{c[0].upper()}]", name)


def part_of(line: str, start: int, width: int) -> str:
    """`width` characters from `start`, with an ellipsis at each end that was cut."""
    before = "…" if start > 0 else ""
    after = "…" if start + width < len(line) else ""
    return before + line[start : start + width] + after
