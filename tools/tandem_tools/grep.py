"""Grep: lines that match a regular expression."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Literal

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from .contract import (
    Arguments,
    Context,
    Effect,
    GrepOptions,
    Json,
    Match,
    Reads,
    Result,
    Tool,
    ToolError,
    View,
)
from .listing import MOST_FOR_PROGRAMS, listing, part_of, why_no_files

MOST_MATCHES = 200
_WIDTH = 300
_ESCAPE_OR_SET = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]", re.DOTALL)
# The names that ripgrep gives to types, where they differ from the files' one extension.
_TYPES = {
    "c": "*.{c,h}",
    "cpp": "*.{cpp,cc,cxx,hpp,hh,hxx,h,inl}",
    "csharp": "*.cs",
    "css": "*.{css,scss}",
    "docker": "*Dockerfile*",
    "elixir": "*.{ex,exs,eex,heex}",
    "haskell": "*.{hs,lhs}",
    "html": "*.{html,htm}",
    "js": "*.{js,jsx,mjs,cjs,vue}",
    "kotlin": "*.{kt,kts}",
    "make": "{[Mm]akefile,GNUmakefile,*.mk}",
    "md": "*.{md,markdown,mdx}",
    "perl": "*.{pl,pm,t}",
    "py": "*.{py,pyi}",
    "ruby": "{*.rb,*.rake,*.gemspec,Gemfile,Rakefile}",
    "rust": "*.rs",
    "sh": "*.{sh,bash,zsh}",
    "ts": "*.{ts,tsx,mts,cts}",
    "yaml": "*.{yaml,yml}",
}
_TYPE_ALIASES = {"python": "py", "javascript": "js", "typescript": "ts", "markdown": "md"}


class GrepArguments(Arguments):
    pattern: str = Field(max_length=4000)
    path: str | None = Field(None, description="A file or folder", pattern=r"^[^\x00]*$")
    glob: str | None = Field(None, description="Such as *.py", max_length=1000)
    type: str | None = Field(None, description="Such as py", pattern=r"^\.?[\w+-]*$")
    output_mode: Literal["content", "files_with_matches", "count"] = "content"
    ignore_case: bool = Field(False, alias="-i")
    numbered: bool = Field(True, alias="-n")
    after: int | None = Field(None, alias="-A", ge=0)
    before: int | None = Field(None, alias="-B", ge=0)
    around: int | None = Field(None, alias="-C", ge=0)
    head_limit: int | None = Field(None, ge=0)
    multiline: bool = False
    offset: SkipJsonSchema[int] = Field(0, ge=0, le=MOST_FOR_PROGRAMS)
    """Results to skip. It is only for models that have the habit, so the schema leaves it out."""


class Grep(Tool[GrepArguments]):
    """It gives 200 matches, or `head_limit`, and uses `rg` if that is on `PATH`. A pattern with a
    line break matches across lines. A search that finds nothing says what it did not look at.
    """

    name = "Grep"
    description = (
        "Find lines by regular expression, as path:line:text. "
        "Skips binary files, and ignored ones that are not named."
    )
    arguments = GrepArguments
    argument_aliases = {
        **{letter: f"-{letter}" for letter in "inABC"},
        **dict.fromkeys(["ignore_case", "case_insensitive"], "-i"),
        "context": "-C",
        "include": "glob",
        "limit": "head_limit",
        "query": "pattern",
        "file_path": "path",
    }

    def adapt(self, arguments: Json) -> Json:
        """A path such as docs/*.md is a folder and a glob."""
        adapted = super().adapt(arguments)
        path = adapted.get("path")
        if isinstance(path, str) and "*" in path and not adapted.get("glob"):
            folder = path[: path.rfind("/", 0, path.index("*")) + 1]
            if "{" not in folder and "?" not in folder:
                adapted |= {"path": folder or ".", "glob": f"./{path.removeprefix(folder)}"}
        return adapted

    def effects(self, args: GrepArguments, view: View) -> Sequence[Effect]:
        return [Reads(view.locate(args.path or ".", alike=True))]

    async def run(self, args: GrepArguments, context: Context) -> Result:
        view, options = context.view, _options(args)
        under = view.locate(args.path, alike=True) if args.path else None
        most = MOST_FOR_PROGRAMS if context.room is None else MOST_MATCHES
        most = min(args.head_limit or most, MOST_FOR_PROGRAMS)
        flags = ("(?i)" if args.ignore_case else "") + ("(?s)" if args.multiline else "")
        pattern = flags + args.pattern
        matches = await view.grep(
            pattern, under, args.glob or None, args.offset + most + 1, options
        )
        if 0 < len(matches) <= args.offset:
            raise ToolError(f"The results end at {len(matches):,}, so offset skips them all.")
        matches = matches[args.offset :]
        if not matches:
            return Result("No matches.").noting(
                _pattern_advice(args.pattern, options), await _not_searched(args, view, under)
            )
        if options.per_file:
            counts = args.output_mode == "count"
            lines = [
                view.name_of(each.path) + (f":{each.count}" if counts else "") for each in matches
            ]
            return listing(lines, most, context.room, "Narrow the pattern, path or glob.")
        lines = list(_lines(matches[:most], args, context))
        result = listing(lines, len(lines), context.room, "Narrow the pattern, path or glob.")
        result = replace(result, sources=tuple({each.path for each in matches[:most]}))
        if len(matches) > most and not result.notes:
            return result.noting(
                f"These are only the first {most:,}. Narrow it, or raise head_limit."
            )
        return result


def _options(args: GrepArguments) -> GrepOptions:
    kind = (args.type or "").lower().removeprefix(".")
    kind = _TYPE_ALIASES.get(kind, kind)
    around = args.around or 0
    return GrepOptions(
        before=min(around if args.before is None else args.before, MOST_FOR_PROGRAMS),
        after=min(around if args.after is None else args.after, MOST_FOR_PROGRAMS),
        multiline=args.multiline or "\n" in args.pattern or r"\n" in _escapes(args.pattern),
        per_file=args.output_mode != "content",
        names=_TYPES.get(kind, f"*.{kind}") if kind else None,
    )


def _escapes(pattern: str) -> set[str]:
    return set(_ESCAPE_OR_SET.findall(pattern))


def _lines(matches: Sequence[Match], args: GrepArguments, context: Context) -> Iterator[str]:
    """As grep prints them: `:` marks a match, `-` its context, and `--` a gap."""
    has_context, is_first = bool(args.before or args.after or args.around), True
    for path, in_file in groupby(matches, lambda match: match.path):
        shown: dict[int, tuple[str, str, int]] = {}
        for match in in_file:
            body = match.text.split("\n")
            before = enumerate(match.before, match.line - len(match.before))
            for number, line in (*before, *enumerate(match.after, match.line + len(body))):
                shown.setdefault(number, ("-", line, 0))
            for number, line in enumerate(body, match.line):
                shown[number] = ":", line, match.column if number == match.line else 0
        name = context.view.name_of(path)
        if name == args.path and Path(name).is_absolute():
            name = path.name  # the model gave the long path, and needs it on no line
        for number, (mark, line, column) in sorted(shown.items()):
            if has_context and not is_first and number - 1 not in shown:
                yield "--"
            is_first = False
            text = line if context.room is None else _shortened(line, column)
            yield f"{name}{mark}{number}{mark}{text}" if args.numbered else f"{name}{mark}{text}"


def _shortened(line: str, column: int) -> str:
    if len(line) <= _WIDTH:
        return line
    start = max(column - _WIDTH // 3, 0)
    return part_of(line, start, _WIDTH)


def _pattern_advice(pattern: str, options: GrepOptions) -> str:
    escapes = _escapes(pattern)
    if escapes & {r"\|", r"\<", r"\>"}:
        return r"\|, \< and \> match those very characters. Use | for a choice, and \b."
    if r"\r" in escapes or "\r" in pattern:
        return r"Every line ends in \n here, so use a command to find \r."
    if not options.multiline and re.search(r"\[\\s\\S\]|\(\?s\)", pattern):
        return "Grep goes line by line, unless multiline is set."
    return ""


async def _not_searched(args: GrepArguments, view: View, under: Path | None) -> str:
    if under and await view.kind(under) == "file":
        return ""
    for glob in filter(None, [args.glob, _options(args).names]):
        with suppress(ToolError):
            if not re.search(r"\s|,(?![^{]*\})", glob) and not await view.glob(
                glob, 1, under=under
            ):
                why = await why_no_files(view, glob, under)
                return f"No file was searched, since none matches {glob}. {why}"
    return "Not searched: links, and ignored, private, binary or huge files. Name one as path."
