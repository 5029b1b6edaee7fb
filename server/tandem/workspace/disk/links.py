"""Resolving paths through the links of the view, which the stage may add, move or delete."""

import errno
import os
from pathlib import Path

from ..stage import Stage
from .files import FileState

_MOST_LINKS = 40


def resolve(path: Path, stage: Stage, *, follow: bool) -> Path:
    """Raises `OSError` for links that go in a circle."""
    resolved = path.anchor  # as text, since making a `Path` of each part is slow
    ahead = list(reversed(path.parts[1:]))
    links = 0
    while ahead:
        part = ahead.pop()
        step = os.path.dirname(resolved) if part == ".." else os.path.join(resolved, part)
        target = _target(step, stage) if ahead or follow else None
        if target is None:
            resolved = _as_on_disk(step)
            continue
        links += 1
        if links > _MOST_LINKS:
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), str(path))
        target = Path(resolved, target)
        resolved = target.anchor
        ahead += reversed(target.parts[1:])
    return Path(resolved)


def diverted(path: Path) -> bool:
    """Whether a folder on the way to a resolved path is now a link on the disk."""
    folder = os.path.dirname(path)
    return os.path.normcase(os.path.realpath(folder)) != os.path.normcase(folder)


def _as_on_disk(name: str) -> str:
    """On Windows a file answers to any case, and to a short name such as `ENV~1`."""
    if os.name != "nt":
        return name
    path, real = Path(name), Path(os.path.realpath(name))
    return str(real) if real.parent == path.parent and not path.is_symlink() else name


def _target(path: str, stage: Stage) -> str | None:
    try:
        on_disk = os.readlink(path).removeprefix("\\\\?\\")
    except OSError:
        on_disk = None
    entry = stage.named(path)
    # As in a merge, the entry counts only while the user has left the link alone.
    return _target_of(entry.new) if entry and _target_of(entry.base) == on_disk else on_disk


def _target_of(state: FileState | None) -> str | None:
    return os.fsdecode(state.data) if state and state.link else None
