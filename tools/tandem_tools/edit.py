"""Edit: replace a literal piece of a file."""

import asyncio
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from .contract import (
    KEY_MARKER,
    PATH_ALIASES,
    Arguments,
    Context,
    Effect,
    PathName,
    Reads,
    Result,
    Splice,
    Tool,
    ToolError,
    Traits,
    View,
    Writes,
)
from .notebook import (
    HEADING,
    Cell,
    as_shown,
    cells_of,
    check_notebook,
    has_headings,
    is_notebook,
    render,
    with_cells,
)
from .placeholders import refuse_notices
from .write import create

_LISTED = 8
_MOST_REPLACEMENTS = 100_000

_PROBES = 6
_PLACES = 5
_CONTEXT = 2
_MOST_LINES = 40
_WIDTH = 400
_LONG_LINE = 1000
_LINE_NUMBER = re.compile(r"^\s*\d+\t")


class EditArguments(Arguments):
    file_path: PathName
    old_string: str
    new_string: str
    replace_all: bool = False


class Edit(Tool[EditArguments]):
    """A miss shows the nearest lines. An empty `old_string` creates a missing file.

    The model sees plain text with LF line ends, and no byte outside the edit changes. The encoding
    is the one that a BOM or the file declares, else UTF-8, else a guess among Windows-1252, GBK,
    Shift JIS and Windows-1251. A character that it cannot hold is refused. UTF-16 without a BOM
    counts as binary.

    The stage is merged with your text line by line, at each read and at Apply. Changes to adjacent
    lines are merged. Doubtful cases are conflicts: different insertions at one place, changes among
    repeated lines, or the same new lines added in two places. In a conflict your lines stay, and
    the model is asked to redo its edit.
    """

    name = "Edit"
    description = (
        "Replace old_string with new_string in a file. old_string is literal, without line "
        "numbers, and must occur once unless replace_all is set."
    )
    arguments = EditArguments
    traits = Traits(only_stages=True)
    argument_aliases = PATH_ALIASES | {
        **dict.fromkeys(["old_str", "oldString", "old_text", "oldText"], "old_string"),
        **dict.fromkeys(["new_str", "newString", "new_text", "newText"], "new_string"),
        "replaceAll": "replace_all",
    }

    def effects(self, args: EditArguments, view: View) -> Sequence[Effect]:
        # It reads too: a failed match shows the nearest lines.
        path = view.locate(args.file_path, alike=True)
        return [Reads(path), Writes(path)]

    async def run(self, args: EditArguments, context: Context) -> Result:
        path = context.view.locate(args.file_path, alike=True)
        name = context.view.name_of(path)
        old, new = (re.sub(r"\r\n?", "\n", text) for text in (args.old_string, args.new_string))
        if old == new:
            raise ToolError("old_string and new_string are the same, so nothing would change.")
        refuse_notices(old, new)
        if not old and await context.view.kind(path) is None:
            return await create(path, args.new_string, context)
        before = ""
        starts: list[int] = []

        def plan(text: str) -> list[Splice]:
            nonlocal before, starts
            if is_notebook(path) and not (text or old) and has_headings(new):
                starts = [0]
                return [Splice(0, 0, with_cells(text, new))]
            cells = cells_of(text) if is_notebook(path) else None
            before = render(cells) if cells else text
            if cells and (old in before or old not in text):
                starts, edited = _edit_cells(cells, old, new, name, every=args.replace_all)
                return [Splice(0, len(text), _changed(text, with_cells(text, edited)))]
            starts = _find(text, old, name, every=args.replace_all)
            if cells:
                check_notebook(text.replace(old, new), name)
            return [Splice(start, start + len(old), new) for start in starts]

        after = await context.view.edit(path, plan)
        context.seen.edited(path, before, await asyncio.to_thread(as_shown, path, after))
        if is_notebook(path) and len(starts) == 1:
            return Result(f"Edited {name}. Its outputs are still those of its last run.")
        if len(starts) > 1:
            return Result(f"Edited {name} in {len(starts):,} places.")
        return Result(f"Edited {name} at line {_line_of(before, starts[0])}.")


def _edit_cells(
    cells: list[Cell], old: str, new: str, name: str, *, every: bool
) -> tuple[list[int], str]:
    """Outputs are searched only if the sources lack `old`, since a traceback repeats them."""
    sources = render(cells, outputs=False)
    text = sources if old in sources else render(cells)
    starts = _find(text, old, name, every=every)
    if not every or "\n" in old or old.startswith("[cell"):
        return starts, text.replace(old, new)
    lines = text.split("\n")  # a heading has words such as `code`, which are not the cell's
    starts = [at for at in starts if not HEADING.fullmatch(lines[_line_of(text, at) - 1])]
    if not starts:
        raise ToolError(f"old_string is only in the headings of {name}'s cells.")
    return starts, "\n".join(s if HEADING.fullmatch(s) else s.replace(old, new) for s in lines)


def _changed(notebook: str, rewritten: str) -> str:
    if rewritten == notebook:
        raise ToolError("Nothing was changed: outputs change only when the notebook is run.")
    return rewritten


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
    if KEY_MARKER in old:
        message += f" The file has a key where you see {KEY_MARKER}, so match the text around it."
    elif all(re.match(r"\s*\d+\t", line) for line in old.strip("\n").split("\n")):
        message += " Leave out the line numbers that Read adds."
    elif old.strip() and "".join(old.split()) in "".join(text.split()):
        message += " Only its whitespace differs."
    if nearest := nearest_lines(text, old):
        return f"{message} The nearest text is:\n{nearest}"
    return f"{message} Nothing there is like it; Read the file."


def _line_of(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def nearest_lines(text: str, wanted: str) -> str:
    """The lines of `text` most like `wanted`, numbered; empty if none is like it."""
    lines = text.removesuffix("\n").split("\n")
    bare = [line.strip() for line in lines]
    sought = [_LINE_NUMBER.sub("", line).strip() for line in wanted.strip("\n").split("\n")]
    starts = _likely_starts(bare, sought)
    if not starts:
        return _within_long_line(text, sought)
    from rapidfuzz.fuzz import ratio

    def likeness(start: int) -> float:
        pairs = zip(bare[start : start + _MOST_LINES], sought, strict=False)
        return sum(ratio(line[:_WIDTH], other[:_WIDTH]) for line, other in pairs)

    start = max(starts, key=likeness)
    shown = range(len(lines))[max(start - _CONTEXT, 0) : start + len(sought) + _CONTEXT]
    if len(shown) > _MOST_LINES:  # then show where the two first differ
        pairs = enumerate(zip(bare[start:], sought, strict=False))
        agreed = next((count for count, (line, other) in pairs if line != other), 0)
        shown = shown[max(agreed - _MOST_LINES // 4, 0) :][:_MOST_LINES]
    return "\n".join(f"{index + 1}\t{_cut(lines[index])}" for index in shown)


def _likely_starts(lines: list[str], sought: list[str]) -> list[int]:
    """Each of the longest sought lines votes for the places where it would fit."""
    from rapidfuzz import fuzz, process

    counts = Counter(lines)
    probes = sorted(range(len(sought)), key=lambda index: -len(sought[index]))[:_PROBES]
    votes: defaultdict[int, float] = defaultdict(float)
    for index in probes:
        if not (probe := sought[index][:_WIDTH]):
            continue
        # A lone line may be just a part of one in the file.
        scorer = fuzz.partial_ratio if len(sought) == 1 else fuzz.ratio
        choices = [line for line in counts if len(probe) // 2 <= len(line) <= _LONG_LINE]
        found = process.extract(probe, choices, scorer=scorer, limit=_PLACES, score_cutoff=55)
        scores = {line: score for line, score, _ in found}
        for place, line in enumerate(lines):
            if line in scores:
                votes[max(place - index, 0)] += scores[line]
    return sorted(votes, key=lambda start: -votes[start])[:_PLACES]


def _within_long_line(text: str, sought: list[str]) -> str:
    """Minified text has no lines to compare, so look for a piece of what was sought."""
    probe = max(sought, key=len)[:_WIDTH]
    size = max(len(probe) // 3, 8)
    for offset in range(0, len(probe) - size + 1, size):
        if (found := text.find(probe[offset : offset + size])) >= 0:
            number = text.count("\n", 0, found) + 1
            start = max(found - offset - 40, text.rfind("\n", 0, found) + 1)
            piece = text[start : start + len(probe) + 80].partition("\n")[0]
            return f"{number}\t…{piece}…"
    return ""


def _cut(line: str) -> str:
    return line if len(line) <= _LONG_LINE else f"{line[:_WIDTH]}…"
