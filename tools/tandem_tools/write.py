"""Write: create a file, or replace one that the model knows in full."""

import re
from collections.abc import Sequence

from ._support.placeholders import refuse_elisions, refuse_notices
from .contract import (
    Arguments,
    Context,
    Effect,
    PathName,
    Result,
    Splice,
    Tool,
    ToolError,
    View,
    Writes,
)


class WriteArguments(Arguments):
    file_path: PathName
    content: str


class Write(Tool[WriteArguments]):
    name = "Write"
    description = (
        "Create a file, or replace one whose whole current text you have read. "
        "Give all of the content; for a small change, use Edit."
    )
    arguments = WriteArguments

    def effects(self, args: WriteArguments, view: View) -> Sequence[Effect]:
        return [Writes(view.locate(args.file_path))]

    async def run(self, args: WriteArguments, context: Context) -> Result:
        view = context.view
        path = view.locate(args.file_path)
        name = view.name_of(path)
        plain = re.sub(r"\r\n?", "\n", args.content.removeprefix("\ufeff"))
        if await view.kind(path) != "file":
            refuse_notices("", plain)
            await view.write(path, args.content, overwrite=False)
            context.seen.wrote(path, plain)
            return Result(f"Created {name}.")

        known = await view.read(path)
        unseen = ToolError(
            f"{name} exists, and you have not read all of its current text. "
            "Read it first, or use Edit."
        )
        if known and not context.seen.knows(path, known):
            raise unseen

        def plan(text: str) -> list[Splice]:
            if text != known:
                raise unseen
            refuse_notices(text, plain)
            refuse_elisions(text, plain)
            return [Splice(0, len(text), plain)]

        context.seen.wrote(path, await view.edit(path, plan))
        return Result(f"Replaced {name}.")
