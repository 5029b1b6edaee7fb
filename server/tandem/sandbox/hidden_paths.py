"""Tells when a command failed for want of a file that exists, but that the sandbox hides."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from tandem.wording import listed, one_line
from tandem_tools.contract import Completed

from .layers.stack import ViewLayers
from .machine import home_folders
from .user_configs import user_configs, version_files_above

_SEARCHED = 20_000
_BRIEF = 1_000
_MOST_NAMES = 200

_NOT_THERE = (
    r"(?i)no such file|not found|(can ?not|could ?n.t|could not|unable to) (find|open|read|access)"
    r"|does ?n.t exist|does not exist|permission denied|operation not permitted|ENOENT|EACCES"
)
_PATH = r"(?:(?<=file://)|(?<=file:)|(?<![\w./:~$-]))(?:~|\$HOME|\$\{HOME\}|\.\.)?/[\w.@+/-]*\w"


def misses_a_file(done: Completed) -> bool:
    return bool(re.search(_NOT_THERE, _printed(done)))


def hidden_note(
    line: str, done: Completed, layers: ViewLayers, closed: Sequence[Path], *, is_copy: bool
) -> list[str]:
    """`closed` are the places that no setting opens. It blocks."""
    view, machine, printed = layers.folders, layers.machine, _printed(done)
    failures = [each for each in printed.splitlines() if re.search(_NOT_THERE, each)]
    # A pipe hides a failure's exit code, but long output may merely mention a path.
    has_failed = done.code != 0 or len(printed) < _BRIEF
    text = "\n".join([*failures, line, printed] if has_failed else failures)

    def is_hidden(path: Path) -> bool:
        is_around = any(top.is_relative_to(path) for top in view)
        is_closed = any(map(path.is_relative_to, closed))
        # Nothing lies beside a copy but what `sandbox_read` names.
        is_beside = is_copy and len(view.root.parts) > 2 and view.root.parent in path.parents
        is_beside &= not any(path.is_relative_to(p) for p in machine.places if machine.shows(p))
        shows = any(map(path.is_relative_to, layers.readable)) if is_beside else machine.shows(path)
        if is_around or is_closed or view.top_of(path) or shows:
            return False
        return os.path.exists(path) and not any(path in p.parents for p in machine.places)

    named = (Path(os.path.realpath(path)) for path in _paths_in(text, view.root))
    hidden = [*filter(is_hidden, dict.fromkeys(named))]
    if hidden:  # these show, without their credentials
        configs = (user_configs(home, os.environ) for home in home_folders(os.environ))
        copied = {*version_files_above(view), *(path for each in configs for path, _ in each)}
        hidden = [path for path in hidden if path not in copied]
    if not hidden:
        return []
    folder = hidden[0] if hidden[0].is_dir() else hidden[0].parent
    if any(top.is_relative_to(folder) for top in view) or folder in machine.places:
        grants = f'add "{hidden[0]}" to the setting `sandbox_read`'
    else:
        grants = (
            f'add "{folder}" to the setting `sandbox_read`, or to `folders` (`--add-dir`) '
            "if it is to be edited too"
        )
    names = listed([*map(str, hidden)], 3)
    return [
        one_line(f"The sandbox hides {names}. If the command needs that, ask the user to {grants}.")
    ]


def _printed(done: Completed) -> str:
    return done.output[-_SEARCHED:] + done.errors[-_SEARCHED:]


def _paths_in(text: str, root: Path) -> Iterator[Path]:
    for name in islice(dict.fromkeys(re.findall(_PATH, text)), _MOST_NAMES):
        yield root / os.path.expanduser(re.sub(r"^\$(HOME|\{HOME\})", "~", name))
