"""Changes as a patch for `git apply`."""

import base64
import hashlib
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..disk.files import FileState
from ..search.safe_git import repository_of
from ..stage import Change
from ..text.file_text import FileText
from ..text.lines import whole_lines
from .diff import Difference, common_ends, differences
from .moves import plain_moves

_CONTEXT = 3
_MARGIN = 20
_NO_OBJECT = "0" * 40
_LINE = re.compile(r"[^\n]*\n|[^\n]+")  # for git, only LF ends a line
_NEEDS_ESCAPE = re.compile(r'[^ -~]|["\\]')
_BINARY_LENGTHS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"


def patch(changes: Iterable[Change], root: Path, *, top: Path | None = None) -> bytes:
    """Names are relative to `top`: by default the repository that holds `root`, or else `root`.

    In a subfolder of a repository, git silently skips files that are named any other way.
    """
    top = top or repository_of(root) or root
    changes = list(changes)
    sources, lines = plain_moves(changes), list[str]()
    moved_away = {source.path for source in sources.values()}

    def name_of(change: Change) -> str:
        return _as_text(os.fsencode(os.path.relpath(change.path, top).replace(os.sep, "/")))

    for change in (change for change in changes if change.path not in moved_away):
        before = sources.get(change.path, change)
        old_name, name = name_of(before), name_of(change)
        if before.base and change.new and before.base.link != change.new.link:
            lines += _file(old_name, old_name, before.base, None)
            lines += _file(name, name, None, change.new)
        else:
            lines += _file(old_name, name, before.base, change.new)
    return "".join(lines).encode("latin-1")


def line_counts(change: Change) -> tuple[int, int]:
    """How many lines are added and removed. A binary file has none."""
    sides = [state.data if state else b"" for state in (change.base, change.new)]
    if not any(b"\0" in data for data in sides):  # else a byte 0x0A need not end a line
        _, *sides = _changed_part(*sides)
    texts = [FileText.decode(data, change.path, sides) for data in sides]
    if any(text.binary for text in texts):
        return 0, 0
    found = differences(*(whole_lines(text.raw) for text in texts))
    return sum(d.new_end - d.new_start for d in found), sum(d.end - d.start for d in found)


def _changed_part(before: bytes, after: bytes) -> tuple[int, bytes, bytes]:
    """Both without their common lines far from any change, and how many those are at the top.

    A list of all lines takes several times the memory of the file.
    """
    head, tail = common_ends(before, after)
    start, end = head, len(before) - tail
    for _ in range(_MARGIN):
        start = before.rfind(b"\n", 0, max(start - 1, 0)) + 1
        end = before.find(b"\n", end) + 1 or len(before)
    new_end = end + len(after) - len(before)
    return before.count(b"\n", 0, start), before[start:end], after[start:new_end]


def _as_text(data: bytes) -> str:
    """One character for each byte, which `patch` turns back at the end."""
    return data.decode("latin-1")


def _file(old_name: str, name: str, old: FileState | None, new: FileState | None) -> Iterator[str]:
    before, after = (state.data if state else b"" for state in (old, new))
    if before == after and _mode(old) == _mode(new) and old_name == name:
        return
    a, b = _quoted(f"a/{old_name}"), _quoted(f"b/{name}")
    yield f"diff --git {a} {b}\n"
    if old is None:
        yield f"new file mode {_mode(new)}\n"
    elif new is None:
        yield f"deleted file mode {_mode(old)}\n"
    elif _mode(old) != _mode(new):
        yield f"old mode {_mode(old)}\nnew mode {_mode(new)}\n"
    if old_name != name:
        yield f"rename from {_quoted(old_name)}\nrename to {_quoted(name)}\n"
    if before == after:
        return
    if b"\0" in before or b"\0" in after:
        yield f"index {_object_name(old)}..{_object_name(new)}\nGIT binary patch\n"
        yield from _literal(after)
        yield from _literal(before)
        return
    old_tab, tab = ("\t" if " " in each else "" for each in (old_name, name))
    yield f"--- {a}{old_tab}\n" if old else "--- /dev/null\n"
    yield f"+++ {b}{tab}\n" if new else "+++ /dev/null\n"
    yield from _hunks(before, after)


def _hunks(before: bytes, after: bytes) -> Iterator[str]:
    skipped, *parts = _changed_part(before, after)
    old, new = (_LINE.findall(_as_text(data)) for data in parts)
    found = differences(old, new)
    if len(old) - found[-1].end < _CONTEXT and len(parts[0]) < len(before):
        # Among alike lines a change slides down, and git needs the lines that follow it.
        skipped, (old, new) = 0, (_LINE.findall(_as_text(data)) for data in (before, after))
        found = differences(old, new)
    for group in _grouped(found):
        yield from _hunk(group, old, new, skipped)


def _mode(state: FileState | None) -> str | None:
    if state is None:
        return None
    return "120000" if state.link else "100755" if state.mode & 0o100 else "100644"


def _quoted(name: str) -> str:
    escaped = _NEEDS_ESCAPE.sub(lambda found: f"\\{ord(found[0]):03o}", name)
    return name if escaped == name else f'"{escaped}"'


def _grouped(found: list[Difference]) -> list[list[Difference]]:
    groups: list[list[Difference]] = []
    for difference in found:
        if not groups or difference.start - groups[-1][-1].end > 2 * _CONTEXT:
            groups.append([])
        groups[-1].append(difference)
    return groups


def _hunk(group: list[Difference], old: list[str], new: list[str], skipped: int) -> Iterator[str]:
    first, last = group[0], group[-1]
    lead, trail = min(first.start, _CONTEXT), min(len(old) - last.end, _CONTEXT)
    old_span = _span(skipped + first.start - lead, skipped + last.end + trail)
    new_span = _span(skipped + first.new_start - lead, skipped + last.new_end + trail)
    yield f"@@ -{old_span} +{new_span} @@\n"
    done = first.start - lead
    for start, end, new_start, new_end in group:
        yield from _marked(" ", old[done:start])
        yield from _marked("-", old[start:end])
        yield from _marked("+", new[new_start:new_end])
        done = end
    yield from _marked(" ", old[done : done + trail])


def _span(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"


def _marked(mark: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield mark + line + ("" if line[-1] == "\n" else "\n\\ No newline at end of file\n")


def _object_name(state: FileState | None) -> str:
    if state is None:
        return _NO_OBJECT
    blob = b"blob %d\0%b" % (len(state.data), state.data)
    return hashlib.sha1(blob, usedforsecurity=False).hexdigest()


def _literal(data: bytes) -> Iterator[str]:
    yield f"literal {len(data)}\n"
    packed = zlib.compress(data)
    for start in range(0, len(packed), len(_BINARY_LENGTHS)):
        piece = packed[start : start + len(_BINARY_LENGTHS)]
        yield f"{_BINARY_LENGTHS[len(piece) - 1]}{base64.b85encode(piece, pad=True).decode()}\n"
    yield "\n"
