"""Writing to the standard streams. Text from models and files never reaches a terminal raw."""

import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tandem.workspace.merge.git_patch import patch
from tandem.workspace.stage import Change

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_DIFF_STYLES = {
    "diff ": "bold",
    "+++": "bold",
    "---": "bold",
    "@@": "cyan",
    "+": "green",
    "-": "red",
}


def printable(text: str) -> str:
    """Escape sequences could redraw the screen, and so hide a line of a diff."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def print_json(value: Any) -> None:
    print(json.dumps(value), flush=True)


def print_changes(changes: Sequence[Change], root: Path) -> None:
    """`git apply` would refuse a whole patch for one file outside the project."""
    shown = [each for each in changes if sys.stdout.isatty() or each.path.is_relative_to(root)]
    print_patch(patch(shown, root))
    for change in changes:
        if not change.path.is_relative_to(root):
            say(f"Staged outside the project, so only `tandem apply` takes it: {change.path}")


def print_patch(patch: bytes) -> None:
    """Coloured on a terminal; anywhere else, exactly the bytes that `git apply` needs."""
    if not sys.stdout.isatty():
        sys.stdout.buffer.write(patch)
        sys.stdout.buffer.flush()
        return
    from rich.console import Console

    console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
    for line in printable(patch.decode(errors="replace")).splitlines():
        console.print(line, style=diff_style(line))


def diff_style(line: str) -> str | None:
    return next((style for start, style in _DIFF_STYLES.items() if line.startswith(start)), None)
