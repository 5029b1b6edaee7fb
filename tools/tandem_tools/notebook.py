"""A notebook as text: a heading for each cell, its source, and a summary of its outputs.

Edited cells are put back into the JSON. Only the sources that differ are written anew.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from .command_output import plain_text
from .contract import Json, ToolError
from .listing import part_of

HEADING = re.compile(r"\[cell(?: (?P<number>\d{1,9}))?: (?P<kind>code|markdown|raw)\]")
OUTPUT = "[out] "
_OUTPUT_LINES = 20
_OUTPUT_WIDTH = 300

EMPTY = '{\n "cells": [],\n "metadata": {},\n "nbformat": 4,\n "nbformat_minor": 5\n}\n'
_BETWEEN_VALUES = re.compile(r"[\s,:]*")


@dataclass(frozen=True)
class Cell:
    kind: str
    source: str
    outputs: tuple[str, ...] = ()


def is_notebook(path: PurePath) -> bool:
    return path.suffix.lower() == ".ipynb"


def looks_like_output(line: str) -> bool:
    """A model may drop the space that ends an empty one."""
    return f"{line} ".startswith(OUTPUT)


def cells_of(text: str) -> list[Cell] | None:
    """None if it is no notebook, or if its cells could not be told apart once shown."""
    try:
        cells = [_cell(cell) for cell in json.loads(text)["cells"]]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return None
    lines = (line for cell in cells for line in cell.source.split("\n"))
    is_unclear = any(HEADING.fullmatch(line) or looks_like_output(line) for line in lines)
    return None if is_unclear or not cells else cells


def render(cells: list[Cell], *, outputs: bool = True) -> str:
    lines: list[str] = []
    for number, cell in enumerate(cells, 1):
        lines += [f"[cell {number}: {cell.kind}]", *([cell.source] if cell.source else [])]
        lines += (OUTPUT + line for line in cell.outputs if outputs)
    return "".join(f"{line}\n" for line in lines)


def as_shown(path: PurePath, text: str) -> str:
    """A file's text as Read and Grep show it."""
    cells = cells_of(text) if is_notebook(path) else None
    return render(cells) if cells else text


def _cell(cell: Json) -> Cell:
    if cell["cell_type"] not in ("code", "markdown", "raw"):
        raise ValueError(cell["cell_type"])
    printed = "\n".join(text for output in cell.get("outputs", ()) for text in _texts(output))
    lines = plain_text(printed).strip("\n").split("\n") if printed.strip() else []
    if (extra := len(lines) - _OUTPUT_LINES) > 1:
        lines[_OUTPUT_LINES // 2 : -_OUTPUT_LINES // 2] = [f"(and {extra:,} more lines)"]
    shown = (part_of(line, 0, _OUTPUT_WIDTH) for line in lines)
    return Cell(cell["cell_type"], re.sub(r"\r\n?", "\n", "".join(cell["source"])), tuple(shown))


def _texts(output: Json) -> Iterator[str]:
    data: dict[str, Any] = output.get("data", {})
    if "traceback" in output:
        yield from output["traceback"] or [f"{output.get('ename')}: {output.get('evalue')}"]
    if text := output.get("text") or data.get("text/plain"):
        yield "".join(text).removesuffix("\n")
    if others := [kind for kind in data if kind.startswith("image/") or not text]:
        yield f"({', '.join(others)}, not shown)"


def has_headings(text: str) -> bool:
    return bool(HEADING.fullmatch(text.lstrip("\n").partition("\n")[0]))


def check_notebook(text: str, name: str) -> None:
    try:
        if not isinstance(json.loads(text)["cells"], list):
            raise TypeError("cells is no list")
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise ToolError(f"Nothing was changed: {name} would be no notebook ({error}).") from None


def with_cells(text: str, shown: str) -> str:
    """The notebook `text`, with the cells in `shown`.

    A cell keeps its outputs and metadata as long as it keeps its number and kind. Blank text
    stands for a new notebook.
    """
    text = text if text.strip() else EMPTY
    start, end = _member(text, text.index("{"), "cells")
    spans, old = list(_values(text, start)), cells_of(text) or []
    lead = text[start + 1 : spans[0][0]] if spans else "\n  "
    tail = text[spans[-1][1] : end - 1] if spans else "\n "
    layout = _Layout(lead, escapes=text.isascii() and "\\u" in text.replace("\\u001b", ""))
    has_ids = json.loads(text).get("nbformat_minor", 0) >= 5
    unused, parts = dict(enumerate(zip(old, spans, strict=False), 1)), list[str]()
    edited = list(_parse(shown, {OUTPUT + line for cell in old for line in cell.outputs}))
    # A model that inserts a cell may give it the number of the next one, which is unchanged.
    unchanged = {n: c for n, c in edited if n in unused and unused[n][0].source == c.source}
    for number, cell in edited:
        is_same = number in unused and unchanged.get(number, cell) is cell
        if is_same and unused[number][0].kind == cell.kind:
            before, (first, last) = unused.pop(number)
            part = text[first:last]
            parts.append(part if before.source == cell.source else layout.with_source(part, cell))
        else:
            id_seed = f"{len(parts)}{text}" if has_ids else ""
            parts.append(layout.dumps(_new_cell(cell, id_seed), 0))
    between = text[spans[0][1] : spans[1][0]] if len(spans) > 1 else f",{lead}"
    body = lead + between.join(parts) + tail if parts else ""
    return f"{text[:start]}[{body}]{text[end:]}"


class _Layout:
    """Writes JSON as the file has it. `lead` is the whitespace before a cell."""

    def __init__(self, lead: str, *, escapes: bool) -> None:
        self._margin = lead.rpartition("\n")[2]
        self._indent = self._margin[: len(self._margin) // 2] if "\n" in lead else None
        self._escapes = escapes

    def dumps(self, value: Any, depth: int) -> str:
        text = json.dumps(value, indent=self._indent, ensure_ascii=self._escapes)
        return text.replace("\n", f"\n{self._margin}{(self._indent or '') * depth}")

    def with_source(self, part: str, cell: Cell) -> str:
        start, end = _member(part, 0, "source")
        source = cell.source if part[start] == '"' else _lines(cell.source)
        return part[:start] + self.dumps(source, 1) + part[end:]


def _parse(shown: str, outputs: set[str]) -> Iterator[tuple[int, Cell]]:
    """Each cell with its number, which is 0 for a new one. `outputs` are the notebook's."""

    def is_output(line: str) -> bool:
        is_assignment = line.startswith(f"{OUTPUT}= ") and line not in outputs
        return looks_like_output(line) and not is_assignment

    cells: list[tuple[re.Match[str], list[str]]] = []
    for line in shown.removesuffix("\n").split("\n"):
        if heading := HEADING.fullmatch(line):
            cells.append((heading, []))
        elif cells and not is_output(line):
            cells[-1][1].append(line)
        elif not cells and line.strip():
            raise ToolError("Nothing was changed: a cell starts with a line such as [cell: code].")
    for heading, lines in cells:
        yield int(heading["number"] or 0), Cell(heading["kind"], "\n".join(lines))


def _new_cell(cell: Cell, id_seed: str) -> Json:
    fields: Json = {"cell_type": cell.kind, "metadata": {}, "source": _lines(cell.source)}
    if id_seed:
        fields["id"] = hashlib.sha256(id_seed.encode(errors="replace")).hexdigest()[:8]
    if cell.kind == "code":
        fields |= {"execution_count": None, "outputs": []}
    return dict(sorted(fields.items()))


def _lines(source: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", source)


def _values(text: str, start: int) -> Iterator[tuple[int, int]]:
    """Where each item of the array at `start` lies; for an object, each key and each value."""
    decoder, at = json.JSONDecoder(), start + 1
    while (gap := _BETWEEN_VALUES.match(text, at)) and text[gap.end()] not in "]}":
        at = decoder.raw_decode(text, gap.end())[1]
        yield gap.end(), at


def _member(text: str, start: int, key: str) -> tuple[int, int]:
    spans = list(_values(text, start))
    pairs = zip(spans[::2], spans[1::2], strict=True)
    return {json.loads(text[first:last]): value for (first, last), value in pairs}[key]
