"""On a disk that ignores case or accents' forms, a file answers to many names, and has one."""

import os
import unicodedata
from contextlib import suppress
from pathlib import Path


def folded(name: str) -> str:
    """The same for all names that some disk takes for one."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFD", name.casefold())


def name_on_disk(path: str) -> str:
    """The last part of `path` as its folder lists it, or as it is if there is no such file."""
    folder, name = os.path.split(path)
    # Listing a folder is slow, and needless if the file answers to no other name.
    if _answers_to_another_name(folder, name):
        with suppress(OSError):
            if name not in (names := os.listdir(folder)):
                wanted = folded(name)
                return next((each for each in names if folded(each) == wanted), name)
    return name


def is_misspelled(path: Path, root: Path | None = None) -> bool:
    """Whether the disk spells the file's name, or that of a folder below `root`, in another way."""
    if os.name == "nt":  # there, all spellings are equal as paths too
        return False
    step, top = str(path), os.path.join(root or path.parent, "")
    while name_on_disk(step) == os.path.basename(step):
        if not (step := os.path.dirname(step)).startswith(top) or step == top:
            return False
    return True


def ignores_case(folder: Path | str) -> bool:
    """Judged by a name in the folder, or in the nearest one above it that has any."""
    for place in (folder, *Path(folder).parents):
        with suppress(OSError):
            names = os.listdir(place)
            if name := next((each for each in names if _swapped(each) != each), None):
                other = _swapped(name)
                return other not in names and os.path.lexists(os.path.join(place, other))
    return False


def respell_folders(path: Path, root: Path) -> None:
    """Give the folders between `root` and the file the names that `path` has for them."""
    for folder in (folder for folder in path.parents if root in folder.parents):
        if (name := name_on_disk(str(folder))) != folder.name:
            os.rename(folder.with_name(name), folder)


def _answers_to_another_name(folder: str, name: str) -> bool:
    others = {_swapped(name)}
    if not name.isascii():
        others |= {name.swapcase(), *(unicodedata.normalize(form, name) for form in ("NFC", "NFD"))}
    return any(os.path.lexists(os.path.join(folder, other)) for other in others - {name})


def _swapped(name: str) -> str:
    """Only ASCII letters, on which all disks agree."""
    return os.fsdecode(os.fsencode(name).swapcase())


def diverted(path: Path) -> bool:
    """Whether a folder on the way to a resolved path is now a link on the disk."""
    folder = os.path.dirname(path)
    return os.path.normcase(os.path.realpath(folder)) != os.path.normcase(folder)
