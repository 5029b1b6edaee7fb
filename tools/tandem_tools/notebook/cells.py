"""A notebook as text: a heading for each cell, its source, and a summary of its outputs."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from ..command_output import plain_text
from ..contract import Json

HEADING = re.compile(r"\[cell(?: (?P<number>\d{1,9}))?: (?P<kind>code|markdown|raw)\]")
OUTPUT = "[out] "
_OUTPUT_LINES = 20
_OUTPUT_WIDTH = 300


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
    shown = (line[:_OUTPUT_WIDTH] + "…" * (len(line) > _OUTPUT_WIDTH) for line in lines)
    return Cell(cell["cell_type"], re.sub(r"\r\n?", "\n", "".join(cell["source"])), tuple(shown))


def _texts(output: Json) -> Iterator[str]:
    data: dict[str, Any] = output.get("data", {})
    if "traceback" in output:
        yield from output["traceback"] or [f"{output.get('ename')}: {output.get('evalue')}"]
    if text := output.get("text") or data.get("text/plain"):
        yield "".join(text).removesuffix("\n")
    if others := [kind for kind in data if kind.startswith("image/") or not text]:
        yield f"({', '.join(others)}, not shown)"
