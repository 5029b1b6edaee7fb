"""The folders that make up a view, and how the files in them are named."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path


class Folders:
    """The project and the folders that were added to it, with their links resolved.

    Iterating gives the outermost ones, so none of those holds another. The first holds `root`.
    """

    def __init__(self, root: Path, added: Iterable[Path] = ()) -> None:
        self.root = root
        """Where commands start, and what names are relative to."""
        self.added = tuple(dict.fromkeys(each for each in added if not each.is_relative_to(root)))
        every = (root, *self.added)
        tops = (each for each in every if not any(other in each.parents for other in every))
        self._tops = sorted(tops, key=lambda top: not root.is_relative_to(top))

    def __iter__(self) -> Iterator[Path]:
        return iter(self._tops)

    def top_of(self, path: Path) -> Path | None:
        """The one that is `path` or holds it."""
        return next(filter(path.is_relative_to, self._tops), None)

    def holds(self, path: Path) -> bool:
        """Whether `path` lies inside one of them."""
        return self.top_of(path) not in (None, path)

    def project_of(self, path: Path) -> Path:
        """Whose ignore rules apply: `root`, unless `path` is in another folder only."""
        is_added = self.added and not path.is_relative_to(self.root)
        return (self.top_of(path) if is_added else None) or self.root

    def name_of(self, path: Path) -> str:
        """As the model and the user see it: relative to `root`, unless it is in no folder."""
        try:
            path = path.relative_to(self.root)
        except ValueError:
            with suppress(ValueError):  # on Windows, it may be on another drive
                path = Path(os.path.relpath(path, self.root)) if self.top_of(path) else path
        return path.as_posix().encode(errors="replace").decode()


def path_named(root: Path, name: str) -> Path:
    """The reverse of `Folders.name_of`."""
    return Path(os.path.normpath(root / name))
