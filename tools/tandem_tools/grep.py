"""Grep: lines that match a regular expression."""

from collections.abc import Sequence

from pydantic import Field

from ._support.listing import MOST_FOR_PROGRAMS, listing
from .contract import Arguments, Context, Effect, Match, Reads, Result, Tool, View

MOST_MATCHES = 200
_WIDTH = 300


class GrepArguments(Arguments):
    pattern: str = Field(max_length=4000)
    path: str | None = Field(None, description="A file or folder", pattern=r"^[^\x00]*$")
    glob: str | None = Field(None, description="Such as *.py")


class Grep(Tool[GrepArguments]):
    name = "Grep"
    description = (
        "Find lines by regular expression, as path:line:text. "
        "Start the pattern with (?i) to ignore case. Skips ignored and binary files."
    )
    arguments = GrepArguments

    def effects(self, args: GrepArguments, view: View) -> Sequence[Effect]:
        return [Reads(view.locate(args.path or "."))]

    async def run(self, args: GrepArguments, context: Context) -> Result:
        view = context.view
        under = view.locate(args.path or ".")
        most = MOST_FOR_PROGRAMS if context.room is None else MOST_MATCHES
        matches = await view.grep(args.pattern, under, args.glob or None, most + 1)
        if not matches:
            outside = not under.is_relative_to(view.root)
            return Result("No matches.").noting(
                "Outside the project, only files that a rule opens are searched." if outside else ""
            )
        lines = [
            f"{view.name_of(match.path)}:{match.line}:"
            + (match.text if context.room is None else _shortened(match))
            for match in matches
        ]
        return listing(lines, most, context.room, "Narrow the pattern, path or glob.")


def _shortened(match: Match) -> str:
    if len(match.text) <= _WIDTH:
        return match.text
    start = max(match.column - _WIDTH // 3, 0)
    before, after = "…" * (start > 0), "…" * (start + _WIDTH < len(match.text))
    return before + match.text[start : start + _WIDTH] + after
