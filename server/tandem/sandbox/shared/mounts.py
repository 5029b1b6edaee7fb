"""Which parts of the file system a command sees."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tandem.frozen import Frozen

_MAX_LINKS = 40


class Mount(Frozen):
    shows: bool
    """Whether the real files at its place can be read through it."""
    source: Path | None = None
    """What appears there. With None it is empty."""
    writable: bool = False


class Mounts:
    """All is visible and read-only at first. The deepest mount wins; at one path, the latest."""

    def __init__(self) -> None:
        self.places: dict[Path, Mount] = {}
        self.links: dict[Path, str] = {}

    def copy(self) -> "Mounts":
        other = Mounts()
        other.places, other.links = dict(self.places), dict(self.links)
        return other

    def shows(self, path: Path) -> bool:
        nearest = (self.places[p].shows for p in (path, *path.parents) if p in self.places)
        return next(nearest, True)

    def place(self, path: Path, mount: Mount) -> None:
        self.places[path] = mount

    def hide(self, path: Path) -> None:
        real = self.follow(path)
        if real != real.parent and os.path.exists(real) and self.shows(real):
            self.place(real, Mount(shows=False))

    def show(self, path: Path) -> None:
        real = self.follow(path)
        if os.path.exists(real) and not self.shows(real):
            self.place(real, Mount(shows=True, source=real))

    def follow(self, path: Path) -> Path:
        """Resolve a path, and record the links on the way so that the sandbox has them too."""
        real, parts, links = Path(), list(path.absolute().parts), 0
        while parts:
            part = parts.pop(0)
            real = real.parent if part == ".." else real / part
            if links < _MAX_LINKS and os.path.islink(real):
                self.links[real] = target = os.readlink(real)
                real, parts, links = real.parent, [*Path(target).parts, *parts], links + 1
        return real


def mounted_below(folders: Iterable[Path]) -> dict[Path, Path]:
    """A mount inside each of the folders that has one. Overlayfs cannot look into such a mount."""
    points: list[Path] = []
    with suppress(OSError):
        for line in Path("/proc/self/mountinfo").read_bytes().splitlines():
            name = re.sub(rb"\\([0-7]{3})", lambda m: bytes([int(m[1], 8)]), line.split()[4])
            points.append(Path(os.fsdecode(name)))
    return {folder: point for folder in folders for point in points if folder in point.parents}
