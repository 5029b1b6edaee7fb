"""Finding the file that a name means: the one name that it has in the view, or a similar one.

The stage may add, move or delete links, and the disk may ignore case.
"""

import errno
import os
import unicodedata
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

from .disk.files import FileState
from .disk.names import folded, ignores_case, name_on_disk
from .search.gitignore import Ignores
from .stage import Stage

_MOST_LINKS = 40

_MOST_SUGGESTED = 3
_MOST_LOOKED_AT = 5_000
_PLAIN_SIGNS = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2013", "''\"\"--")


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


def _spelled(path: str, stage: Stage, root: str) -> str:
    """`path`, whose folder is spelled right, as the stage or else the disk spells it."""
    if os.name == "nt":  # there, a file also answers to a short name such as `ENV~1`
        given, real = Path(path), Path(os.path.realpath(path))
        return str(real) if real.parent == given.parent and not given.is_symlink() else path
    if f"{root}{os.sep}".startswith(f"{path}{os.sep}"):
        return path
    folder, in_root = os.path.dirname(path), _start_of(root, like=path)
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


def as_it_looks(name: str) -> str:
    """The same for names that differ only in spaces, quotes, accents' forms or invisible signs."""
    if name.isascii():
        return name
    composed = unicodedata.normalize("NFKC", name).translate(_PLAIN_SIGNS)
    return "".join(sign for sign in composed if unicodedata.category(sign) != "Cf")


def look_alike(path: Path, stage: Stage) -> Path:
    """`path`, with each missing part replaced by the only existing one that looks the same."""
    if os.path.lexists(path) or path == path.parent:
        return path
    folder = look_alike(path.parent, stage)
    names = stage.names_in(folder)
    with suppress(OSError):
        names.update(os.listdir(folder))
    looks = as_it_looks(path.name)
    alike = [name for name in names if as_it_looks(name) == looks]
    return folder / (alike[0] if len(alike) == 1 else path.name)


def suggestions(path: Path, ignores: Ignores, may_read: Callable[[Path], bool]) -> list[str]:
    """Files of that name in other folders, and then those with a similar name beside it."""
    if ignores.top not in path.parents:
        return []
    folder = path.relative_to(ignores.top).as_posix().rpartition("/")[0]
    wanted = path.name.casefold()
    elsewhere = [
        name
        for name in islice(_nearest_first(ignores), _MOST_LOOKED_AT)
        if name.rpartition("/")[2].casefold() == wanted
    ]
    beside = {
        entry.name.casefold(): name
        for name, entry in islice(ignores.children(folder), _MOST_LOOKED_AT)
    }
    close = [beside[each] for each in get_close_matches(wanted, beside, cutoff=0.8)]
    found = (name for name in dict.fromkeys([*elsewhere, *close]) if ignores.top / name != path)
    return [name for name in found if may_read(ignores.top / name)][:_MOST_SUGGESTED]


def _nearest_first(ignores: Ignores) -> Iterator[str]:
    ahead = deque([""])
    while ahead:
        for name, entry in ignores.children(ahead.popleft()):
            yield name
            if entry.is_dir(follow_symlinks=False):
                ahead.append(name)
