"""Finding: how a reviewer reports a fault, which the user then sees on its line."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Literal

from pydantic import Field

from .contract import (
    PATH_ALIASES,
    Arguments,
    Context,
    Effect,
    PathName,
    Reads,
    Result,
    Tool,
    View,
)

Severity = Literal["error", "warning", "info"]
Report = Callable[[Path, int, Severity, str], Awaitable[str]]
"""Given a file, a line, a severity and a message, it returns the text of that line."""


class FindingArguments(Arguments):
    file_path: PathName
    line: int = Field(ge=1, description="In the file as it is now, from 1.")
    message: str = Field(max_length=2000, pattern=r"\S")
    severity: Severity = "warning"


class Finding(Tool[FindingArguments]):
    """Offered in a review. One at no such line is refused."""

    name = "Finding"
    description = "Report one fault. The user sees it on that line."
    arguments = FindingArguments
    argument_aliases = PATH_ALIASES

    def __init__(self, report: Report) -> None:
        self._report = report
        self._in_turn = asyncio.Lock()
        """So that findings are numbered in the order of their calls."""

    def title(self, args: FindingArguments) -> str:
        return f"{args.file_path}:{args.line}"

    def effects(self, args: FindingArguments, view: View) -> Sequence[Effect]:
        return [Reads(view.locate(args.file_path))]

    async def run(self, args: FindingArguments, context: Context) -> Result:
        path = context.view.locate(args.file_path)
        async with self._in_turn:
            line = await self._report(path, args.line, args.severity, args.message.strip())
        return Result(f"Reported, on the line: {line.strip()[:200]}")
