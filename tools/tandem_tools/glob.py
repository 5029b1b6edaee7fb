"""Glob: files by name."""

from collections.abc import Sequence

from pydantic import Field

from .contract import Arguments, Context, Effect, Reads, Result, Tool, View
from .listing import MOST_FOR_PROGRAMS, listing, why_no_files

MOST_FILES = 500


class GlobArguments(Arguments):
    pattern: str = Field(min_length=1, max_length=1000)
    path: str | None = Field(None, description="A folder", pattern=r"^[^\x00]*$")


class Glob(Tool[GlobArguments]):
    """It gives 500 files. Like Grep, it skips what git ignores. Outside a repository, only
    `.gitignore` files decide.
    """

    name = "Glob"
    description = (
        "List the files that match a glob, such as src/**/*.{ts,tsx}. "
        "One with no / matches at any depth. Skips ignored folders that are not named."
    )
    arguments = GlobArguments
    argument_aliases = {"glob": "pattern", "directory": "path", "dir_path": "path"}

    def effects(self, args: GlobArguments, view: View) -> Sequence[Effect]:
        return [Reads(view.locate(args.path or ".", alike=True))]

    async def run(self, args: GlobArguments, context: Context) -> Result:
        view = context.view
        under = view.locate(args.path, alike=True) if args.path else None
        most = MOST_FOR_PROGRAMS if context.room is None else MOST_FILES
        paths = await view.glob(args.pattern, most + 1, under=under)
        if not paths:
            return Result("No files match.").noting(await why_no_files(view, args.pattern, under))
        return listing(
            [view.name_of(path) for path in paths], most, context.room, "Narrow the pattern."
        )
