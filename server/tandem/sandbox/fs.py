"""File helpers for layers, which are in overlayfs's format.

Commands fill some of the layers, so these follow no link in them.
"""

import os
import shutil
import stat
import sys
from contextlib import suppress
from pathlib import Path

_OPAQUE = "user.overlay.opaque"

_SPARE_BYTES = 32_000_000
_SPARE_FILES = 1_000


def status(path: Path | str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def is_folder(found: os.stat_result | None) -> bool:
    return found is not None and stat.S_ISDIR(found.st_mode)


def is_whiteout(found: os.stat_result | None) -> bool:
    """A whiteout hides whatever the layers below have under its name."""
    return found is not None and (stat.S_ISCHR(found.st_mode) or found.st_mode == stat.S_IFIFO)


def make_whiteout(path: Path) -> None:
    """Where devices cannot be made there is no overlay either, and a pipe with no mode serves."""
    try:
        os.mknod(path, stat.S_IFCHR, 0)
    except PermissionError:
        os.mkfifo(path, 0)


def is_opaque(folder: Path | str) -> bool:
    """An opaque folder hides what the layers below have in it."""
    try:
        return sys.platform == "linux" and os.getxattr(folder, _OPAQUE) == b"y"
    except OSError:
        return False


def make_transparent(folder: Path) -> None:
    with suppress(OSError):
        if sys.platform == "linux":
            os.removexattr(folder, _OPAQUE)


def names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def find(layer: Path, name: Path) -> os.stat_result | None:
    """The status of `name` in the layer; None if it is missing or a parent is not a real folder."""
    found = status(layer / name)
    if found and all(is_folder(status(layer / parent)) for parent in name.parents[:-1]):
        return found
    return None


def make_folder(layer: Path, name: Path, like: Path) -> None:
    """Make a folder and its parents, replacing what is in the way, with the modes under `like`."""
    for part in name.parts:
        layer, like = layer / part, like / part
        if is_folder(status(layer)):
            continue
        layer.unlink(missing_ok=True)
        layer.mkdir()
        if (model := status(like)) and is_folder(model):
            layer.chmod(stat.S_IMODE(model.st_mode) | stat.S_IRWXU)


def share_layer(source: Path, target: Path) -> None:
    """Make `target` hold what `source` does, as hard links where the disk has them.

    That is safe since a layer's files are only ever replaced, and never written in place.
    """
    if not is_folder(found := status(target)):
        target.unlink(missing_ok=True)
        target.mkdir()
    elif found:
        target.chmod(stat.S_IMODE(found.st_mode) | stat.S_IRWXU)
    names = names_in(source)
    for name in set(names_in(target)).difference(names):
        remove(target / name)
    for name in names:
        entry, old = os.lstat(source / name), status(target / name)
        if is_folder(entry):
            share_layer(source / name, target / name)
        elif not (old and os.path.samestat(entry, old)):
            if old:
                remove(target / name)
            _share_file(source / name, target / name, entry)
    if status(source):
        make_transparent(target)
        shutil.copystat(source, target)


def _share_file(source: Path, target: Path, entry: os.stat_result) -> None:
    if is_whiteout(entry):
        make_whiteout(target)
    elif stat.S_ISLNK(entry.st_mode):
        target.symlink_to(os.readlink(source))
    elif stat.S_ISREG(entry.st_mode):
        try:
            os.link(source, target)
        except OSError:
            shutil.copy2(source, target)


def remove(path: Path) -> None:
    """Remove a file or a tree, whatever modes a command gave its folders."""
    if not is_folder(status(path)):
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if not os.path.lexists(path):
        return
    with suppress(OSError):
        path.chmod(stat.S_IRWXU)
        for parent, folders, _ in os.walk(path):
            for folder in folders:
                if not os.path.islink(inner := os.path.join(parent, folder)):
                    os.chmod(inner, stat.S_IRWXU)
    shutil.rmtree(path, ignore_errors=True)


def has_room(folder: Path, size: int = 0) -> bool:
    """Commands write to the disk that the journal is on, and must leave it room.

    Whether the folder's disk can take `size` more bytes and still have some to spare.
    """
    disk = os.statvfs(folder)
    # A small disk spares a quarter. One that does not count its files reports a total of 0.
    spare_bytes = min(_SPARE_BYTES, disk.f_blocks * disk.f_frsize // 4)
    spare_files = min(_SPARE_FILES, disk.f_files // 4)
    return disk.f_bavail * disk.f_frsize - size >= spare_bytes and disk.f_favail >= spare_files
