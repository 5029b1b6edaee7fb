"""Parses OpenAI's patch format."""

import re
from dataclasses import dataclass, field

from ..contract import ToolError

_BEGIN, _END, _END_OF_FILE = "*** Begin Patch", "*** End Patch", "*** End of File"
_MOVE = "*** Move to:"
_FILE = re.compile(r"\*\*\* (Add|Update|Delete) File:\s*(\S.*?)\s*")
_LINE_NUMBERS = re.compile(r"^-\d+(?:,\d+)? \+\d+(?:,\d+)? @@.*")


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
