"""Read: numbered lines of a file, or what is in a folder."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from pydantic import Field

from .contract import (
    OUTPUT_BYTES,
    PATH_ALIASES,
    Arguments,
    Context,
    Effect,
    Excerpt,
    Json,
    PathName,
    Reads,
    Result,
    Tool,
    ToolError,
    View,
)
from .images import SUFFIXES, prepare_image
from .listing import listing
from .notebook import as_shown, is_notebook
from .pdf import is_pdf, pdf_text

MOST_LINES = 2000
MOST_ENTRIES = 500
_SPARE_BYTES = 600
"""For the heading and notes that go with the lines."""
_SHORT = 100_000
"""Characters. A shorter text is split sooner than it is handed to a thread."""
_WIDTH = 2000
_CUT_MARK_BYTES = 60
_CELLS = "[Edit takes this text. To add a cell, put in a line [cell: code] or [cell: markdown].]"


class ReadArguments(Arguments):
    file_path: PathName
    offset: int | None = Field(None, description="First line, from 1")
    limit: int | None = Field(None, ge=1)
    fresh: bool = False


class Read(Tool[ReadArguments]):
    """It gives 30 KB at a time, 2,000 characters of a line, and 500 entries of a folder. A range of
    under 100 lines or 800 characters is always sent whole.

    Images may be PNG, JPEG, GIF or WebP, of 20 MB and 50 million pixels at most. One of over 3.75
    MB or 2,000 pixels a side is scaled down. A prompt takes 20, and one step's results 20 or 12 MB.

    A notebook is shown as cells with 20 lines of each output, and Edit and Write take that text. A
    line `[cell: code]` starts a new cell. Outputs and metadata stay.
    """

    name = "Read"
    description = (
        "Read a file as numbered lines, up to 2,000; an image; a PDF; a notebook as cells; "
        "or a folder. Of a long range, lines that you already hold are left out, unless fresh is "
        "set."
    )
    arguments = ReadArguments
    argument_aliases = PATH_ALIASES | {"start_line": "offset"}

    def adapt(self, arguments: Json) -> Json:
        """Some agents give a range by its last line."""
        adapted = super().adapt(arguments)
        match adapted:
            case {"limit": limit} if limit is not None:
                pass
            case {"view_range": [int(first), int(last)]} if 0 < first <= last or last == -1:
                del adapted["view_range"]
                adapted |= {"offset": first, "limit": last - first + 1 if last > 0 else None}
            case {"end_line": int(last)} if isinstance(first := adapted.get("offset") or 1, int):
                if 0 < first <= last:
                    adapted["limit"] = adapted.pop("end_line") - first + 1
            case _:
                pass
        return adapted

    def effects(self, args: ReadArguments, view: View) -> Sequence[Effect]:
        return [Reads(view.locate(args.file_path, alike=True))]

    async def run(self, args: ReadArguments, context: Context) -> Result:
        path = context.view.locate(args.file_path, alike=True)
        try:
            return await _file(path, args, context)
        except ToolError:
            # A program expects a file's text, and might write a listing back as that.
            if context.room is None or await context.view.kind(path) != "folder":
                raise
        return await _folder(path, args, context)


async def _file(path: Path, args: ReadArguments, context: Context) -> Result:
    name = context.view.name_of(path)
    if path.suffix.lower() in SUFFIXES and context.room is not None:
        data = await context.view.read_bytes(path)
        if not data.isascii() or b"\0" in data:  # else it is text, such as a Git LFS pointer
            return await _image(data, name)
    if path.suffix.lower() == ".pdf" and is_pdf(data := await context.view.read_bytes(path)):
        room = (context.room or OUTPUT_BYTES) - _SPARE_BYTES
        return await asyncio.to_thread(pdf_text, data, name, partial(_asked, args), room)
    text = await context.view.read(path)
    shown = text
    if context.room is not None and is_notebook(path):
        shown = await asyncio.to_thread(as_shown, path, text)
    lines = _lines(shown) if len(shown) < _SHORT else await asyncio.to_thread(_lines, shown)
    asked = _asked(args, len(lines))
    if lines and not asked:
        raise ToolError(f"{name} ends at line {len(lines)}.")
    excerpt = Excerpt(path, name, lines, asked, fresh=args.fresh)
    if context.room is None:
        return await asyncio.to_thread(Result.showing, excerpt)
    excerpt = _fitted(excerpt, context.room - _SPARE_BYTES)
    notes = [_advice(excerpt, asked)]
    if shown != text:
        notes.append(_CELLS)
    if not text.isascii() and (encoding := await context.view.guessed_encoding(path)):
        notes.append(f"[The file is not valid UTF-8. Its encoding is a guess: {encoding}.]")
    return Result.showing(excerpt).noting(*notes)


async def _folder(path: Path, args: ReadArguments, context: Context) -> Result:
    """Made of the files that Glob finds, so it hides the same ones."""
    name, depth = context.view.name_of(path), len(path.parts)
    files = await context.view.glob("*", under=path)
    entries = sorted({(file.parts[depth], len(file.parts) > depth + 1) for file in files})
    if not entries:
        return Result(f"{name} is a folder with no files, apart from any ignored or private ones.")
    asked = _asked(args, len(entries))
    if not asked:
        raise ToolError(f"{name} has {len(entries)} entries.")
    lines = [
        context.view.name_of(path / entry) + ("/" if is_folder else "")
        for entry, is_folder in entries[asked.start : asked.stop]
    ]
    heading = f"[{name}: a folder, less what is ignored, private or empty]"
    room = context.room and context.room - len(heading.encode()) - _SPARE_BYTES
    shown = listing(lines, MOST_ENTRIES, room, "")
    after = asked.start + shown.text.count("\n") + 1
    more = f"There is more: read on with offset={after + 1}." if shown.notes else ""
    return Result(f"{heading}\n{shown.text}").noting(more)


def _asked(args: ReadArguments, count: int) -> range:
    """Which of `count` lines, from 0. A negative offset counts from the end."""
    offset = args.offset or 1
    return range(count)[offset - 1 if offset > 0 else offset :][: args.limit]


async def _image(data: bytes, name: str) -> Result:
    try:
        image, size = await asyncio.to_thread(prepare_image, data)
    except ValueError as error:
        raise ToolError(f"{name} {error}.") from None
    return Result(f"[{name}: an image, {size}]", images=(image,))


def _lines(text: str) -> list[str]:
    lines = text.split("\n")
    return lines if lines[-1] else lines[:-1]


def _fitted(excerpt: Excerpt, room: int) -> Excerpt:
    """As much of the excerpt as fits in `room` bytes, and at least the start of one line."""
    window = excerpt.window[:MOST_LINES]
    widest = max(room - _CUT_MARK_BYTES, 1)
    # A line that is asked for by itself may take all the room.
    excerpt = replace(excerpt, width=widest if len(window) == 1 else min(widest, _WIDTH))
    if window == excerpt.window and len(excerpt.render().encode()) < room:
        return excerpt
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
