"""Finds a patch's hunks in a text, and applies them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from .._support.nearest_match import nearest_lines
from ..contract import ToolError
from .syntax import Hunk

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
    return "\n".join(result) + "\n" * bool(result and (text.endswith("\n") or not text))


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
    floor = start
    for anchor in hunk.anchors:
        found = _find(lines, [anchor], start, at_end=False)
        if found is None:
            found = next((i for i in range(start, len(lines)) if anchor in lines[i]), None)
        # Two hunks in one function may both name it.
        if found is None and not any(anchor in line for line in lines[:start]):
            return None
        start = start if found is None else found
    old = _old_lines(hunk)
    if not old:
        return max(start + 1, floor) if hunk.anchors and not hunk.at_end else len(lines)
    return _find(lines, old, start, at_end=hunk.at_end)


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
    old = _old_lines(hunk)
    if (at := _find(lines, old, 0, at_end=False)) is not None:
        where = "the end of the file" if hunk.at_end else "below its @@ line and the last hunk"
        return f"{problem}: its lines are at line {at + 1}, which is not {where}."
    nearest = nearest_lines(text, "\n".join(old))
    return (
        f"{problem}. The nearest text is:\n{nearest}" if nearest else f"{problem}. Read the file."
    )
