"""Edit: replace a literal piece of a file."""

import re
from collections.abc import Sequence

from ._support.nearest_match import nearest_lines
from ._support.placeholders import refuse_notices
from .contract import (
    Arguments,
    Context,
    Effect,
    PathName,
    Reads,
    Result,
    Splice,
    Tool,
    ToolError,
    View,
    Writes,
)

_LISTED = 8
_MOST_REPLACEMENTS = 100_000


class EditArguments(Arguments):
    file_path: PathName
    old_string: str
    new_string: str
    replace_all: bool = False


class Edit(Tool[EditArguments]):
    name = "Edit"
    description = (
        "Replace old_string with new_string in a file. old_string is literal, without line "
        "numbers, and must occur once unless replace_all is set."
    )
    arguments = EditArguments

    def effects(self, args: EditArguments, view: View) -> Sequence[Effect]:
        # It reads too: a failed match shows the nearest lines.
        path = view.locate(args.file_path)
        return [Reads(path), Writes(path)]

    async def run(self, args: EditArguments, context: Context) -> Result:
        path = context.view.locate(args.file_path)
        name = context.view.name_of(path)
        old, new = (re.sub(r"\r\n?", "\n", text) for text in (args.old_string, args.new_string))
        if old == new:
            raise ToolError("old_string and new_string are the same, so nothing would change.")
        refuse_notices(old, new)
        before = ""
        starts: list[int] = []

        def plan(text: str) -> list[Splice]:
            nonlocal before, starts
            before, starts = text, _find(text, old, name, every=args.replace_all)
            return [Splice(start, start + len(old), new) for start in starts]

        after = await context.view.edit(path, plan)
        if context.seen.knows(path, before):
            context.seen.wrote(path, after)
        if len(starts) > 1:
            return Result(f"Edited {name} in {len(starts):,} places.")
        return Result(f"Edited {name} at line {_line_of(before, starts[0])}.")


def _find(text: str, old: str, name: str, *, every: bool) -> list[int]:
    if not old and text:
        raise ToolError("old_string is empty. Give the text to replace, or use Write.")
    first = text.find(old)
    if first < 0:
        raise ToolError(_no_match_message(text, old, name))
    if text.find(old, first + 1) < 0:
        return [first]
    if every and text.count(old) > _MOST_REPLACEMENTS:
        raise ToolError(f"old_string occurs more than {_MOST_REPLACEMENTS:,} times in {name}.")
    if every:
        return [match.start() for match in re.finditer(re.escape(old), text)]
    starts = [first]
    while len(starts) <= _LISTED and (start := text.find(old, starts[-1] + 1)) >= 0:
        starts.append(start)
    lines = ", ".join(str(_line_of(text, start)) for start in starts[:_LISTED])
    more = " and more" if len(starts) > _LISTED else ""
    raise ToolError(
        f"old_string occurs {max(text.count(old), len(starts)):,} times in {name}, at lines "
        f"{lines}{more}. Add the text around the one you mean, or set replace_all."
    )


def _no_match_message(text: str, old: str, name: str) -> str:
    message = f"old_string is not in {name}."
    if all(re.match(r"\s*\d+\t", line) for line in old.strip("\n").split("\n")):
        message += " Leave out the line numbers that Read adds."
    elif old.strip() and "".join(old.split()) in "".join(text.split()):
        message += " Only its whitespace differs."
    if nearest := nearest_lines(text, old):
        return f"{message} The nearest text is:\n{nearest}"
    return f"{message} Nothing there is like it; Read the file."


def _line_of(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1
