"""Resolving a path to the one name that its file has in the view.

The stage may add, move or delete links, and the disk may ignore case.
"""

import errno
import os
from pathlib import Path

from ..stage import Stage
from .files import FileState
from .names import folded, ignores_case, name_on_disk

_MOST_LINKS = 40


def resolve(path: Path, stage: Stage, root: Path, *, follow: bool) -> Path:
    """`root` keeps its spelling. Raises `OSError` for links that go in a circle."""
    resolved = path.anchor  # as text, since making a `Path` of each part is slow
    ahead = list(reversed(path.parts[1:]))
    links = 0
    while ahead:
        part = ahead.pop()
        step = os.path.dirname(resolved) if part == ".." else os.path.join(resolved, part)
        step = _spelled(step, stage, str(root))
        target = _target(step, stage) if ahead or follow else None
        if target is None:
            resolved = step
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


def _spelled(path: str, stage: Stage, root: str) -> str:
    """`path`, whose folder is spelled right, as the stage or else the disk spells it."""
    if os.name == "nt":  # there, a file also answers to a short name such as `ENV~1`
        given, real = Path(path), Path(os.path.realpath(path))
        return str(real) if real.parent == given.parent and not given.is_symlink() else path
    if (in_root := _start_of(root, like=path)) == path:
        return path
    folder = os.path.dirname(path)
    staged = _staged_spelling(path, stage)
    if staged == path:
        return path
    if (other := staged or in_root) and folded(other) == folded(path) and ignores_case(folder):
        return other
    on_disk = os.path.join(folder, name_on_disk(path))
    deleted = (entry := stage.named(on_disk)) and not entry.new
    return path if deleted else on_disk


def _staged_spelling(path: str, stage: Stage) -> str | None:
    """Of a staged file, or of a folder that the stage creates or renames."""
    if files := [str(entry.path) for entry in stage.alike(path) if entry.new]:
        return path if path in files else files[0]
    entry = next((entry for entry in stage.inside_alike(path) if entry.new), None)
    if entry and (not os.path.lexists(path) or len(stage.alike(str(entry.path))) > 1):
        return _start_of(str(entry.path), like=path)
    return None


def _start_of(path: str, *, like: str) -> str:
    """As many parts of `path` as `like` has."""
    return os.sep.join(path.split(os.sep)[: like.count(os.sep) + 1])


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
