"""Glob: files by name."""

from collections.abc import Sequence

from pydantic import Field

from ._support.listing import MOST_FOR_PROGRAMS, listing
from .contract import Arguments, Context, Effect, Reads, Result, Tool, View

MOST_FILES = 500


class GlobArguments(Arguments):
    pattern: str = Field(min_length=1, max_length=1000)


class Glob(Tool[GlobArguments]):
    name = "Glob"
    description = (
        "List the project's files that match a glob, such as src/**/*.{ts,tsx}. "
        "One with no / matches at any depth. Skips ignored files."
    )
    arguments = GlobArguments

    def effects(self, args: GlobArguments, view: View) -> Sequence[Effect]:
        return [Reads(view.root)]

    async def run(self, args: GlobArguments, context: Context) -> Result:
        most = MOST_FOR_PROGRAMS if context.room is None else MOST_FILES
        paths = await context.view.glob(args.pattern, most + 1)
        if not paths:
            return Result("No files match.")
        names = [context.view.name_of(path) for path in paths]
        return listing(names, most, context.room, "Narrow the pattern.")
