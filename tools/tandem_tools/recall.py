"""Recall: find what was said or read earlier, in this chat or the project's others."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from .contract import Arguments, Context, Effect, Result, Tool, View
from .listing import part_of

_PASSAGES = 8
_LINES = 6
_WIDTH = 400


@dataclass(frozen=True)
class Passage:
    where: str
    text: str
    tool: str | None = None
    """The tool whose result this is, if it is one."""
    sources: tuple[Path, ...] = ()


Search = Callable[[list[str]], Awaitable[list[Passage]]]


class RecallArguments(Arguments):
    query: str = Field(pattern=r"\S")


class Recall(Tool[RecallArguments]):
    """It gives 8 passages. A running attempt does not see the other attempts."""

    name = "Recall"
    description = "Search this project's earlier messages and tool results for some words."
    arguments = RecallArguments

    def __init__(self, search: Search) -> None:
        self._search = search

    def effects(self, args: RecallArguments, view: View) -> Sequence[Effect]:
        return ()

    async def run(self, args: RecallArguments, context: Context) -> Result:
        words = args.query.split()[:20]
        passages = [p for p in await self._search(words) if p.tool != self.name][:_PASSAGES]
        if not passages:
            return Result("Nothing was found.")
        found = "\n\n".join(f"[{p.where}]\n{_best_lines(p.text, words)}" for p in passages)
        result = Result(found, sources=tuple(path for p in passages for path in p.sources))
        return result.noting("These are from the past: files may have changed since.")


def _best_lines(text: str, words: list[str]) -> str:
    if len(text) < 1000:
        return text
    lines, wanted = text.split("\n"), re.findall(r"\w+", " ".join(words).casefold())
    scores = [sum(len(word) for word in wanted if word in line.casefold()) for line in lines]
    best = sorted(range(len(lines)), key=lambda index: -scores[index])[:_LINES]
    shown = {0, *(near for i in best if scores[i] for near in (i - 1, i, i + 1))}
    return "\n".join(_around(line, wanted) for index, line in enumerate(lines) if index in shown)


def _around(line: str, wanted: list[str]) -> str:
    found = (line.casefold().find(word) for word in sorted(wanted, key=len, reverse=True))
    start = max(next((at for at in found if at >= 0), 0) - _WIDTH // 2, 0)
    return part_of(line, start, _WIDTH)
