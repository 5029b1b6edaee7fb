"""Which parts of the file system a command sees, as bubblewrap's arguments."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_MAX_LINKS = 40


class Mounts:
    """All is visible and read-only at first. The deepest mount wins; at one path, the latest."""

    def __init__(self) -> None:
        self._mounts: dict[Path, tuple[bool, list[str]]] = {}
        self._links: dict[Path, str] = {}

    def copy(self) -> "Mounts":
        other = Mounts()
        other._mounts, other._links = dict(self._mounts), dict(self._links)
        return other

    def shows(self, path: Path) -> bool:
        nearest = (self._mounts[p][0] for p in (path, *path.parents) if p in self._mounts)
        return next(nearest, True)

    def place(self, path: Path, *arguments: str | Path, shows: bool) -> None:
        """`shows` says whether the real files there can be read through this mount."""
        self._mounts[path] = (shows, [*map(str, arguments), str(path)])

    def hide(self, path: Path) -> None:
        real = self.follow(path)
        if real != real.parent and real.exists() and self.shows(real):
            cover = ["--tmpfs"] if real.is_dir() else ["--ro-bind", os.devnull]
            self.place(real, *cover, shows=False)

    def show(self, path: Path) -> None:
        real = self.follow(path)
        if os.path.exists(real) and not self.shows(real):
            self.place(real, "--ro-bind-try", real, shows=True)

    def follow(self, path: Path) -> Path:
        """Resolve a path, and record the links on the way so that the sandbox has them too."""
        real, parts, links = Path(), list(path.absolute().parts), 0
        while parts:
            part = parts.pop(0)
            real = real.parent if part == ".." else real / part
            if links < _MAX_LINKS and os.path.islink(real):
                self._links[real] = target = os.readlink(real)
                real, parts, links = real.parent, [*Path(target).parts, *parts], links + 1
        return real

    def around(self, root: Path) -> tuple[list[str], list[str]]:
        """The arguments that go before the mount at `root`, and those that go after it."""
        before = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        after: list[str] = []
        for path in sorted(self._mounts.keys() - {root}):
            (after if root in path.parents else before).extend(self._mounts[path][1])
        for link, target in self._links.items():
            if not self.shows(link):
                after += ["--symlink", target, str(link)]
        return before, after


def mounted_below(folders: Iterable[Path]) -> dict[Path, Path]:
    """A mount inside each of the folders that has one. Overlayfs cannot look into such a mount."""
    points: list[Path] = []
    with suppress(OSError):
        for line in Path("/proc/self/mountinfo").read_bytes().splitlines():
            name = re.sub(rb"\\([0-7]{3})", lambda m: bytes([int(m[1], 8)]), line.split()[4])
            points.append(Path(os.fsdecode(name)))
    return {folder: point for folder in folders for point in points if folder in point.parents}
