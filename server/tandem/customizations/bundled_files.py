"""What sandboxed commands may see of a skill's folder."""

import os
from collections.abc import Callable
from pathlib import Path

_INSTALLED = ("node_modules", ".venv", "venv")
"""These are large and hold others' code, so they are not searched for secrets."""


def showable(folder: Path, may_read: Callable[[Path], bool]) -> list[Path]:
    """The folder itself; or, if it holds something that may not be read, all its other parts."""
    real = Path(os.path.realpath(folder))
    if not may_read(real):
        return []
    if folder.name in _INSTALLED:
        return [folder]
    try:
        entries = list(os.scandir(folder))
    except OSError:
        return []
    parts: list[Path] = []
    whole = True
    for entry in entries:
        path = folder / entry.name
        if entry.is_symlink():  # in a whole folder it is only a link, and shows nothing more
            parts += [path] if entry.is_file() and may_read(path.resolve()) else []
            continue
        if entry.is_dir():
            shown = showable(path, may_read) if entry.name != ".git" else []
        else:
            shown = [path] if may_read(real / entry.name) else []
        parts += shown
        whole &= shown == [path]
    return [folder] if whole else parts
