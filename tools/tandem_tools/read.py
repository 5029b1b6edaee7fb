"""Read: numbered lines of a file."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from pydantic import Field

from .contract import (
    Arguments,
    Context,
    Effect,
    Excerpt,
    PathName,
    Reads,
    Result,
    Tool,
    ToolError,
    View,
)

MOST_LINES = 2000
_SPARE_BYTES = 600
"""For the heading and notes that go with the lines."""
_WIDTH = 2000
_CUT_MARK_BYTES = 60


class ReadArguments(Arguments):
    file_path: PathName
    offset: int | None = Field(None, ge=0, description="First line, from 1")
    limit: int | None = Field(None, ge=1)
    fresh: bool = False


class Read(Tool[ReadArguments]):
    name = "Read"
    description = (
        "Read a text file as numbered lines, up to 2,000. "
        "Lines that you already hold are left out, unless fresh is set."
    )
    arguments = ReadArguments

    def effects(self, args: ReadArguments, view: View) -> Sequence[Effect]:
        return [Reads(view.locate(args.file_path))]

    async def run(self, args: ReadArguments, context: Context) -> Result:
        path = context.view.locate(args.file_path)
        lines = await asyncio.to_thread(_lines, await context.view.read(path))
        name = context.view.name_of(path)
        start = max((args.offset or 1) - 1, 0)
        if lines and start >= len(lines):
            raise ToolError(f"{name} ends at line {len(lines)}.")
        asked = range(len(lines))[start:][: args.limit]
        excerpt = Excerpt(path, name, lines, asked, fresh=args.fresh)
        if context.room is None:
            return await asyncio.to_thread(Result.showing, excerpt)
        excerpt = _fitted(excerpt, context.room - _SPARE_BYTES)
        return Result.showing(excerpt).noting(_advice(excerpt, asked))


def _lines(text: str) -> list[str]:
    lines = text.split("\n")
    return lines if lines[-1] else lines[:-1]


def _fitted(excerpt: Excerpt, room: int) -> Excerpt:
    """As much of the excerpt as fits in `room` bytes, and at least the start of one line."""
    window = excerpt.window[:MOST_LINES]
    widest = max(room - _CUT_MARK_BYTES, 1)
    # A line that is asked for by itself may take all the room.
    excerpt = replace(excerpt, width=widest if len(window) == 1 else min(widest, _WIDTH))
    for shown, index in enumerate(window):
        room -= len(excerpt.numbered(index).encode()) + 1
        if room < 0 and shown:
            return replace(excerpt, window=window[:shown])
        if room < 0:
            fits = excerpt.lines[index][:widest].encode()[:widest].decode(errors="ignore")
            return replace(excerpt, window=window[:1], width=len(fits))
    return replace(excerpt, window=window)


def _advice(excerpt: Excerpt, asked: range) -> str:
    if not excerpt.lines:
        return "The file is empty."
    advice: list[str] = []
    if excerpt.window.stop < asked.stop:
        advice.append(f"There is more: read on with offset={excerpt.window.stop + 1}.")
    if any(map(excerpt.is_cut, excerpt.window)):
        alone = "" if len(excerpt.window) == 1 else "Read one with limit=1 to see more of it. "
        advice.append(f"Long lines are cut. {alone}Grep shows the text around a match.")
    return " ".join(advice)
