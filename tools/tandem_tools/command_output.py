"""A command's output as a result: plain, cut to size, and kept whole where it was cut."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence

from .contract import Result, clip

KEPT_BYTES = 20_000_000
_PROGRAM_BYTES = 1_000_000
"""How much output a calling program gets."""
_THREAD_FROM = 100_000

KeepOutput = Callable[[str], Awaitable[str]]
"""Stores a text, and returns a note that says where."""


_ESCAPE = re.compile(
    r"""\x1b (?:
          \[ [0-?]* [ -/]* [@-~]                      # colours and cursor movement
        | [\]P_^X] [^\x07\x1b\n]* (?: \x07 | \x1b\\ ) # titles and links
        | [ -/]* [0-Z\\^-~]
    )""",
    re.VERBOSE,
)


def plain_text(printed: str) -> str:
    """Without escape sequences. Of a line that was drawn several times, the last version stays."""
    text = _ESCAPE.sub("", printed) if "\x1b" in printed else printed
    if "\r" in text:
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    return text.replace("\0", "␀")


async def command_result(
    printed: str,
    status: str,
    notes: Sequence[str],
    *,
    ok: bool,
    room: int | None,
    keep: KeepOutput | None,
) -> Result:
    is_long = len(printed) > _THREAD_FROM
    output = await asyncio.to_thread(plain_text, printed) if is_long else plain_text(printed)
    output = output.removesuffix("\n")

    def shown() -> str:
        remarks = len("\n\n".join(["", status, *notes]).encode(errors="replace"))
        return clip(output, (room or _PROGRAM_BYTES) - remarks)

    if keep and shown() != output:
        notes = [*notes, await keep(output)]
    text = f"{shown()}\n{status}" if output else status
    return Result(text, ok=ok, notes=tuple(notes), status=status)
