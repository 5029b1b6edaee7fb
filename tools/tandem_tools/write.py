"""Write: create a file, or replace one that the model knows in full."""

import asyncio
import re
from collections.abc import Sequence
from pathlib import Path

from .contract import (
    PATH_ALIASES,
    Arguments,
    Context,
    Effect,
    PathName,
    Result,
    Splice,
    Tool,
    ToolError,
    Traits,
    View,
    Writes,
)
from .notebook import as_shown, check_notebook, has_headings, is_notebook, with_cells
from .placeholders import refuse_elisions, refuse_key_marker, refuse_notices


class WriteArguments(Arguments):
    file_path: PathName
    content: str


class Write(Tool[WriteArguments]):
    """It refuses the usual placeholders, such as "rest unchanged". A new file gets the mode that
    your umask gives when you apply it.
    """

    name = "Write"
    description = (
        "Create a file, or replace one whose whole current text you have read. "
        "Give all of the content; for a small change, use Edit."
    )
    arguments = WriteArguments
    traits = Traits(only_stages=True)
    argument_aliases = PATH_ALIASES | {"file_text": "content", "contents": "content"}

    def effects(self, args: WriteArguments, view: View) -> Sequence[Effect]:
        return [Writes(view.locate(args.file_path, alike=True))]

    async def run(self, args: WriteArguments, context: Context) -> Result:
        view = context.view
        path = view.locate(args.file_path, alike=True)
        name = view.name_of(path)
        if await view.kind(path) != "file":
            return await create(path, args.content, context)

        plain, known = _plain(args.content), await view.read(path)
        refuse_key_marker(known, plain)
        shown = await asyncio.to_thread(as_shown, path, known)
        unseen = ToolError(
            f"{name} exists, and you have not read all of its current text. "
            "Read it first, or use Edit."
        )
        if known and not (context.seen.knows(path, shown) or context.seen.knows(path, known)):
            raise unseen

        def plan(text: str) -> list[Splice]:
            if text != known:
                raise unseen
            refuse_notices(text, plain)
            refuse_elisions(text, plain)
            if is_notebook(path) and has_headings(plain):
                if text.strip():
                    check_notebook(text, name)
                return [Splice(0, len(text), with_cells(text, plain))]
            if shown != known:
                check_notebook(plain, name)
            return [Splice(0, len(text), plain)]

        written = await view.edit(path, plan)
        context.seen.wrote(path, await asyncio.to_thread(as_shown, path, written))
        return Result(f"Replaced {name}.")


async def create(path: Path, content: str, context: Context) -> Result:
    refuse_notices("", _plain(content))
    if is_notebook(path) and has_headings(_plain(content)):
        content = with_cells("", _plain(content))
    await context.view.write(path, content, overwrite=False)
    context.seen.wrote(path, as_shown(path, _plain(content)))
    return Result(f"Created {context.view.name_of(path)}.")


def _plain(content: str) -> str:
    return re.sub(r"\r\n?", "\n", content.removeprefix("\ufeff"))
