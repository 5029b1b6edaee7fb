"""For a path that does not exist: the one that looks the same, or those that may be meant."""

import os
import unicodedata
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

from ..stage import Stage
from .gitignore import Ignores

_MOST_SUGGESTED = 3
_MOST_LOOKED_AT = 5_000
_PLAIN_SIGNS = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2013", "''\"\"--")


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
