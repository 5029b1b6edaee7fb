"""Turns a table of mounts into bubblewrap's arguments."""

import os
from pathlib import Path

from ..layers import overlayfs
from ..shared.mounts import Mount, Mounts

_MACHINE = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")


def around(mounts: Mounts, root: Path) -> tuple[list[str], list[str]]:
    """The arguments that go before the mount at `root`, and those that go after it."""
    before, after = list[str](_MACHINE), list[str]()
    for path in sorted(mounts.places.keys() - {root}):
        (after if root in path.parents else before).extend(_arguments(path, mounts.places[path]))
    for link, target in mounts.links.items():
        if not mounts.shows(link) and not link.is_relative_to(root):
            after += ["--symlink", target, str(link)]
    return before, after


def share_folder(mounts: Mounts, place: Path, folder: Path) -> None:
    """Put a folder that commands write to at `place`, under whatever is mounted inside it.

    Bubblewrap follows links as it makes mount points. So that no command can plant one, each path
    to a mount starts with a mount point, which cannot be renamed.
    """
    folder.mkdir(exist_ok=True)
    mounts.place(place, Mount(shows=False, source=folder, writable=True))
    for path in [path for path in (*mounts.places, *mounts.links) if place in path.parents]:
        name = path.relative_to(place).parts[0]
        if (folder / name).is_symlink():
            (folder / name).unlink()
        if path.parent == place and path in mounts.links:
            overlayfs.remove(folder / name)
            (folder / name).symlink_to(mounts.links.pop(path))
        elif place / name not in mounts.places:
            mounts.place(place / name, Mount(shows=False))


def _arguments(path: Path, mount: Mount) -> list[str]:
    if mount.source:
        return ["--bind" if mount.writable else "--ro-bind-try", str(mount.source), str(path)]
    is_file = os.path.exists(path) and not os.path.isdir(path)
    return ["--ro-bind", os.devnull, str(path)] if is_file else ["--tmpfs", str(path)]
