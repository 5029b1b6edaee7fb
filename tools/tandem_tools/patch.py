"""apply_patch: several files in OpenAI's format, as calls of Edit, Write, Delete and Move."""

import asyncio
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from .contract import (
    Arguments,
    Context,
    Effect,
    Json,
    Nests,
    Reads,
    Result,
    Tool,
    ToolError,
    Traits,
    View,
)
from .edit import nearest_lines
from .notebook import as_shown

_BEGIN, _END, _END_OF_FILE = "*** Begin Patch", "*** End Patch", "*** End of File"
_MOVE = "*** Move to:"
_FILE = re.compile(r"\*\*\* (Add|Update|Delete) File:\s*(\S.*?)\s*")
_LINE_NUMBERS = re.compile(r"^-\d+(?:,\d+)? \+\d+(?:,\d+)? @@.*")

_PLAIN_SIGNS = str.maketrans(
    "\u2018\u2019\u201c\u201d\u2010\u2011\u2013\u2014\u00a0", "''\"\"---- "
)
# Codex's models count on this: an exact match first, and then looser ones.
_COMPARISONS: tuple[Callable[[str], str], ...] = (
    str,
    str.rstrip,
    lambda line: line.translate(_PLAIN_SIGNS).rstrip(),
    lambda line: line.translate(_PLAIN_SIGNS).strip(),
)


class PatchArguments(Arguments):
    input: str


class ApplyPatch(Tool[PatchArguments]):
    """Offered to OpenAI's models. Rules and hooks see an Edit, Write, Delete or Move for each file,
    and all are judged before the first runs. A Bash command that is only `apply_patch` and a
    here-document counts as this call.

    As in Codex, each hunk goes to the first place that fits below the hunk before it. If none fits
    exactly, trailing whitespace and typographic quotes and dashes are ignored.
    """

    name = "apply_patch"
    description = (
        "Change files, all or nothing:\n*** Begin Patch\n*** Update File: a.py\n"
        "*** Move to: b.py\n@@ def f():\n context\n-old\n+new\n*** Add File: c.py\n+line\n"
        "*** Delete File: d.py\n*** End Patch"
    )
    arguments = PatchArguments
    argument_aliases = {"patch": "input", "patchText": "input"}
    traits = Traits(own_timeout=True, free_text=True)

    def title(self, args: PatchArguments) -> str:
        with suppress(ToolError):
            return ", ".join(dict.fromkeys(file.name for file in parse(args.input)))
        return ""

    def effects(self, args: PatchArguments, view: View) -> Sequence[Effect]:
        updated = (file.name for file in parse(args.input) if file.action == "Update")
        return [Nests(), *(Reads(view.locate(name, alike=True)) for name in updated)]

    async def run(self, args: PatchArguments, context: Context) -> Result:
        plan = _Plan(context.view)
        try:
            for file in parse(args.input):
                await plan.add(file)
            if not plan.calls:
                raise ToolError("The patch would leave every file as it is.")
            with context.view.all_or_nothing(plan.paths):
                results = await context.call_all(plan.calls)
        except ToolError as error:
            error.args = (f"No file was changed. {error}",)  # it may be the user's denial
            raise
        notes = dict.fromkeys(note for result in results for note in result.notes)
        return Result("\n".join(result.text for result in results), notes=tuple(notes))


@dataclass
class Hunk:
    anchors: list[str] = field(default_factory=list[str])
    """Lines that come before it, such as the first of its class and of its function."""
    lines: list[tuple[str, str]] = field(default_factory=list[tuple[str, str]])
    """Each is a space, `-` or `+`, and the text."""
    at_end: bool = False


@dataclass
class FilePatch:
    action: str
    """Add, Update or Delete."""
    name: str
    destination: str | None = None
    hunks: list[Hunk] = field(default_factory=list[Hunk])


class _Plan:
    def __init__(self, view: View) -> None:
        self._view = view
        self.calls: list[tuple[str, Json]] = []
        self.paths: set[Path] = set()
        self._texts: dict[Path, str] = {}
        """What the calls so far will leave in the files that they write."""

    async def add(self, file: FilePatch) -> None:
        path = self._locate(file.name)
        if file.action == "Delete":
            self.calls.append(("Delete", {"file_path": file.name}))
        elif file.action == "Add":
            content = "".join(f"{line}\n" for hunk in file.hunks for _, line in hunk.lines)
            self._texts[path] = content
            self.calls.append(("Write", {"file_path": file.name, "content": content}))
        elif file.hunks:
            await self._update(file, path)
        if file.destination:
            self._move(file.name, file.destination, path)

    def _move(self, name: str, new_name: str, path: Path) -> None:
        destination = self._locate(new_name)
        if destination == path:  # the disk may ignore case
            destination = self._view.locate_destination(new_name, path)
            self.paths.add(destination)
        if destination != path:
            self.calls.append(("Move", {"source": name, "destination": new_name}))
            if path in self._texts:
                self._texts[destination] = self._texts.pop(path)

    async def _update(self, file: FilePatch, path: Path) -> None:
        before = self._texts.get(path)
        if before is None:
            before = await asyncio.to_thread(as_shown, path, await self._view.read(path))
        after = self._texts[path] = await asyncio.to_thread(patched, before, file.hunks, file.name)
        if after != before:
            old, new = await asyncio.to_thread(as_replacement, before, after)
            self.calls.append(
                ("Edit", {"file_path": file.name, "old_string": old, "new_string": new})
            )

    def _locate(self, name: str) -> Path:
        path = self._view.locate(name, alike=True)
        self.paths |= {
            path,
            *(self._view.locate(name, follow=False, alike=a) for a in (False, True)),
        }
        return path


def parse(patch: str) -> list[FilePatch]:
    """What surrounds the patch, such as a shell's here-document, is left out."""
    lines = re.split(r"\r\n?|\n", patch)
    marks = [line.strip() for line in lines]
    if _BEGIN not in marks or _END not in marks:
        raise ToolError(f"A patch starts with a line `{_BEGIN}` and ends with `{_END}`.")
    first, last = marks.index(_BEGIN) + 1, len(marks) - 1 - marks[::-1].index(_END)
    files: list[FilePatch] = []
    for number, line in enumerate(lines[first:last], first + 1):
        if "\0" not in line and (heading := _FILE.fullmatch(line)):
            files.append(FilePatch(heading[1], heading[2]))
        elif line.rstrip() in (_BEGIN, _END) or not (files or line.strip()):
            continue
        elif not files or not _take(files[-1], line):
            raise ToolError(
                f"Line {number} of the patch is not valid: `{line[:200]}`. After a file's "
                "heading, each line starts with +, or in an update also with -, a space or @@."
            )
    for file in files:
        _drop_trailing_blanks(file)
        if file.action == "Update" and not (file.hunks or file.destination):
            raise ToolError(f"The patch has no changes for {file.name}.")
    if not files:
        raise ToolError("The patch names no file.")
    return files


def _take(file: FilePatch, line: str) -> bool:
    if file.action == "Delete":
        return not line.strip()
    if file.action == "Update" and line.startswith(_MOVE) and not file.hunks:
        file.destination = line.removeprefix(_MOVE).strip()
        return bool(file.destination) and "\0" not in line
    starts_hunk = file.action == "Update" and line.startswith("@@")
    if not file.hunks or (starts_hunk and file.hunks[-1].lines):
        file.hunks.append(Hunk())
    hunk = file.hunks[-1]
    if starts_hunk:
        anchor = _LINE_NUMBERS.sub("", line[2:].strip()).removesuffix("@@").strip()
        hunk.anchors += [anchor] if anchor else []
    elif line.rstrip() == _END_OF_FILE:
        hunk.at_end = True
    elif line[:1] in ("", "+") or (file.action == "Update" and line[0] in " -"):
        hunk.lines.append((line[:1], line[1:]))
    else:
        return line.startswith("\\ No newline")
    return True


def _drop_trailing_blanks(file: FilePatch) -> None:
    """A bare empty line is context that lost its space, unless it only separates two parts."""
    for hunk in file.hunks:
        while hunk.lines and not hunk.lines[-1][0]:
            hunk.lines.pop()
        hunk.lines = [(sign or " ", text) for sign, text in hunk.lines]
    file.hunks = [hunk for hunk in file.hunks if hunk.lines]


def patched(text: str, hunks: Sequence[Hunk], name: str) -> str:
    """Each hunk takes the first place that fits after the last. Context keeps the file's text."""
    lines = text.removesuffix("\n").split("\n") if text else []
    result: list[str] = []
    done = 0
    for number, hunk in enumerate(hunks, 1):
        at = _place(lines, hunk, done)
        fitting = hunk
        if at is None and (shorter := _without_last_blank(hunk)):
            at, fitting = _place(lines, shorter, done), shorter
        problem = f"Hunk {number} does not fit {name}"
        if at is None:
            raise ToolError(_mismatch(text, lines, hunk, problem))
        _check_indentation(lines, fitting, at, problem)
        result += lines[done:at]
        for sign, line in fitting.lines:
            result += [] if sign == "-" else [line if sign == "+" else lines[at]]
            at += sign != "+"
        done = at
    result += lines[done:]
    ends_with_newline = text.endswith("\n") or not text
    return "\n".join(result) + ("\n" if result and ends_with_newline else "")


def as_replacement(before: str, after: str) -> tuple[str, str]:
    """Whole lines that occur once in `before` and cover every change, and what they become."""
    old, new = (text.splitlines(keepends=True) for text in (before, after))
    head = _common(old, new)
    tail = _common(old[head:][::-1], new[head:][::-1])
    margin = 0
    while True:
        first, kept = max(head - margin, 0), max(tail - margin, 0)
        piece = "".join(old[first : len(old) - kept])
        if piece == before or (piece and before.find(piece) == before.rfind(piece)):
            return piece, "".join(new[first : len(new) - kept])
        margin = margin * 2 + 1


def _common(these: Sequence[str], those: Sequence[str]) -> int:
    differing = (
        i for i, (this, that) in enumerate(zip(these, those, strict=False)) if this != that
    )
    return next(differing, min(len(these), len(those)))


def _place(lines: list[str], hunk: Hunk, start: int) -> int | None:
    found = None
    for anchor in hunk.anchors:
        found = _find(lines, [anchor], start, at_end=False)
        if found is None:
            found = next((i for i in range(start, len(lines)) if anchor in lines[i]), None)
        # Two hunks in one function may both name it.
        if found is None and not any(anchor in line for line in lines[:start]):
            return None
        start = start if found is None else found
    if old := _old_lines(hunk):
        return _find(lines, old, start, at_end=hunk.at_end)
    if hunk.at_end or not hunk.anchors:
        return len(lines)
    return None if found is None else found + 1


def _find(lines: list[str], sought: list[str], start: int, *, at_end: bool) -> int | None:
    last = len(lines) - len(sought)
    for plain in _COMPARISONS:
        wanted = [plain(line) for line in sought]
        for at in range(max(start, last) if at_end else start, last + 1):
            if all(plain(lines[at + offset]) == line for offset, line in enumerate(wanted)):
                return at
    return None


def _check_indentation(lines: list[str], hunk: Hunk, at: int, problem: str) -> None:
    """A hunk that is indented unlike the file may be meant for another place, or another depth.

    It passes if it fits nowhere else, and the lines that it adds replace correctly indented ones.
    """
    old = [(sign, line) for sign, line in hunk.lines if sign != "+"]
    found = lines[at : at + len(old)]
    misfits = {
        sign
        for (sign, line), actual in zip(old, found, strict=True)
        if line.strip() and _indentation(line) != _indentation(actual)
    }
    if not misfits:
        return
    adds, removes = (any(s == sign and line.strip() for s, line in hunk.lines) for sign in "+-")
    depth_is_known = not adds or (removes and "-" not in misfits)
    if not depth_is_known or _find(lines, _old_lines(hunk), at + 1, at_end=False) is not None:
        shown = "\n".join(f"{number}\t{line}" for number, line in enumerate(found, at + 1))
        raise ToolError(f"{problem}: its indentation differs from the file's, which has:\n{shown}")


def _indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip())].translate(_PLAIN_SIGNS)


def _without_last_blank(hunk: Hunk) -> Hunk | None:
    """Models take a file's last line end for an empty line, and Codex lets that pass."""
    old = [index for index, (sign, _) in enumerate(hunk.lines) if sign != "+"]
    if len(old) < 2 or hunk.lines[old[-1]][1]:
        return None
    (sign, _), *added = hunk.lines[old[-1] :]
    gap = [("+", "")] if sign == " " and added else []
    return replace(hunk, lines=[*hunk.lines[: old[-1]], *gap, *added])


def _old_lines(hunk: Hunk) -> list[str]:
    return [line for sign, line in hunk.lines if sign != "+"]


def _mismatch(text: str, lines: list[str], hunk: Hunk, problem: str) -> str:
    if lacking := [anchor for anchor in hunk.anchors if anchor not in text]:
        return f"{problem}: no line has `{lacking[0]}`."
    if not (old := _old_lines(hunk)):
        return f"{problem}: its @@ line is above the last hunk. Give hunks in order, with context."
    if (at := _find(lines, old, 0, at_end=False)) is not None:
        where = "the end of the file" if hunk.at_end else "below its @@ line and the last hunk"
        return f"{problem}: its lines are at line {at + 1}, which is not {where}."
    nearest = nearest_lines(text, "\n".join(old))
    return (
        f"{problem}. The nearest text is:\n{nearest}" if nearest else f"{problem}. Read the file."
    )
