"""Lsp: what the project's own language servers know about the view."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Protocol

from pydantic import Field

from .contract import (
    PATH_ALIASES,
    Arguments,
    Context,
    Effect,
    Nests,
    PathName,
    Reads,
    Result,
    Tool,
    ToolError,
    Traits,
    View,
)

MAX_LISTED = 100
LINE_CHARACTERS = 300
_BEHIND = (
    "This report is from before the file's latest change."
    " The server either found nothing different, or is still checking."
)
_LOADING = "The language server is still loading, so this may be incomplete. Ask again later."

Require = Callable[[Effect], Awaitable[None]]


@dataclass(frozen=True)
class Symbol:
    path: Path
    name: str
    line: int | None
    """Counted from 1. None means the first line that has the name."""

    @property
    def word(self) -> str:
        """The last part of a name such as `self.count` or `io::read()`."""
        return (re.findall(r"[^\s.:()]+", self.name) or [self.name])[-1]

    def offset_in(self, text: str) -> int:
        """Where `word` starts, by preference as part of the whole name."""
        starts = self._starts(self.word, text) | self._starts(self.name, text)
        if not starts:
            raise ToolError(f"{self.word} does not occur in {self.path.name}.")
        line = self.line or min(starts)
        if line not in starts:
            nearest = min(starts, key=lambda other: abs(other - line))
            raise ToolError(f"{self.word} is not on line {line}. The nearest is on line {nearest}.")
        return starts[line]

    def _starts(self, spelling: str, text: str) -> dict[int, int]:
        """The first on each line, by the line's number."""
        starts: dict[int, int] = {}
        line, counted = 1, 0
        for match in whole_word(spelling).finditer(text):
            line += text.count("\n", counted, match.start())
            counted = match.start()
            starts.setdefault(line, match.start() + spelling.rindex(self.word))
        return starts


def whole_word(word: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w){re.escape(word)}(?!\w)")


@dataclass(frozen=True, order=True)
class Place:
    path: Path
    line: int
    """Counted from 1."""
    text: str
    """The line, or nothing if the model may not read it."""


@dataclass(frozen=True, order=True)
class Problem:
    place: Place
    severity: Literal["error", "warning"]
    message: str

    def render(self, view: View) -> str:
        where = f"{view.name_of(self.place.path)}:{self.place.line}"
        return f"{where}: {self.severity}: {' '.join(self.message.split())[:LINE_CHARACTERS]}"


@dataclass(frozen=True)
class Diagnostics:
    problems: Sequence[Problem]
    behind: Sequence[Path]
    """Those with no report since their latest change. Some servers do not repeat an equal one."""


class Servers(Protocol):
    """Each method limits its own time, and raises `ToolError` if no server can answer."""

    def is_loading(self, path: Path) -> bool: ...

    async def diagnostics(self, path: Path) -> Diagnostics: ...

    async def places(
        self, kind: Literal["definition", "references"], symbol: Symbol
    ) -> Sequence[Place]: ...

    async def hover(self, symbol: Symbol, require: Require) -> str: ...

    async def rename(self, symbol: Symbol, new_name: str, require: Require) -> Sequence[Path]:
        """Stage all of a rename or none of it, and return the files that it changed."""
        ...


class LspArguments(Arguments):
    action: Literal["diagnostics", "definition", "references", "hover", "rename"]
    file_path: PathName
    line: int | None = Field(default=None, ge=1)
    symbol: str = ""
    new_name: str = ""


class Lsp(Tool[LspArguments]):
    """Offered if there is a language server. After an edit the model is also told of new errors, in
    that file and up to 20 that seem to import it. The wait is 4 s, or 20 s the first time. If a
    server is loading, silent or has failed, the result says so.

    Tandem finds basedpyright, pyright, pylsp, typescript-language-server, gopls, rust-analyzer and
    clangd. It looks in the project's `.venv`, `venv` and `node_modules`, on `PATH`, and in
    `~/go/bin` and `~/.cargo/bin`. rust-analyzer does not run `cargo check`, so it misses borrow
    errors.

    A server starts when a file of its language is first read, and ends with the run. It runs in the
    sandbox, with no network and no secrets. Without a sandbox none is started.
    """

    name = "Lsp"
    description = (
        "Ask the language server, which sees your edits. All but diagnostics need symbol, a name"
        " on that line. rename edits every file that uses it."
    )
    arguments = LspArguments
    argument_aliases = PATH_ALIASES
    traits = Traits(own_timeout=True)  # A rename may have to wait for the user.

    def __init__(self, servers: Servers) -> None:
        self._servers = servers

    def title(self, args: LspArguments) -> str:
        return f"{args.action} {args.symbol or args.file_path}"

    def effects(self, args: LspArguments, view: View) -> Sequence[Effect]:
        path = view.locate(args.file_path, alike=True)
        if args.action == "rename":
            # What it changes is known only once the server has answered, and is judged then.
            return [Reads(path), Nests()]
        # The answer depends on other files too, so it must wait for earlier edits to any file.
        return [Reads(path), Reads(view.root)]

    async def run(self, args: LspArguments, context: Context) -> Result:
        path = context.view.locate(args.file_path, alike=True)
        await context.view.read(path)  # This explains a missing or binary file.
        result = await self._answer(args, path, context)
        return result.noting(_LOADING if self._servers.is_loading(path) else "")

    async def _answer(self, args: LspArguments, path: Path, context: Context) -> Result:
        view = context.view
        if args.action == "diagnostics":
            found = await self._servers.diagnostics(path)
            is_sure = not (found.behind or self._servers.is_loading(path))
            lines = [problem.render(view) for problem in found.problems]
            result = _listing(lines, "No problems." if is_sure else "Nothing is reported so far.")
            return result.noting(_BEHIND if found.behind else "")
        if not args.symbol.strip():
            raise ToolError(f"{args.action} needs a symbol.")
        symbol = Symbol(path, args.symbol.strip(), args.line)
        if args.action == "rename":
            return await self._rename(symbol, args.new_name.strip(), context)
        if args.action == "hover":
            return Result(await self._servers.hover(symbol, context.require) or "Nothing is known.")
        places = await self._servers.places(args.action, symbol)
        result = _listing([_render(place, view) for place in places], f"No {args.action} found.")
        return replace(result, sources=tuple({place.path for place in places if place.text}))

    async def _rename(self, symbol: Symbol, new_name: str, context: Context) -> Result:
        if len(new_name.split()) != 1:
            raise ToolError("rename needs new_name, a single word.")
        view = context.view
        changed = await self._servers.rename(symbol, new_name, context.require)
        # Servers miss names in strings, and some miss those in other files' staged text.
        left = await view.grep(rf"\b{re.escape(symbol.word)}\b", None, None, 10)
        places = ", ".join(f"{view.name_of(match.path)}:{match.line}" for match in left)
        result = Result(f"Renamed in {', '.join(map(view.name_of, changed))}.")
        return result.noting(places and f"The old name still occurs at {places}.")


def _render(place: Place, view: View) -> str:
    where = f"{view.name_of(place.path)}:{place.line}"
    return f"{where}: {place.text.strip()[:LINE_CHARACTERS]}" if place.text else where


def _listing(lines: Sequence[str], if_empty: str) -> Result:
    more = len(lines) - MAX_LISTED
    result = Result("\n".join(lines[:MAX_LISTED]) or if_empty)
    return result.noting(f"… and {more:,} more." if more > 0 else "")
