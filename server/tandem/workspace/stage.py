"""A chat's edits that the user has not taken yet."""

import hashlib
import os
from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator
from dataclasses import field, replace
from functools import cached_property
from os.path import normcase
from pathlib import Path

from tandem.frozen import Frozen

from .disk.files import FileState
from .disk.names import folded


class Change(Frozen):
    """One file before and after. None means that there is no such file."""

    path: Path
    base: FileState | None
    new: FileState | None
    moved_from: Path | None = field(default=None, compare=False)
    """Where the file was, if a move put it here."""

    def reversed(self) -> "Change":
        return Change(self.path, self.new, self.base)

    @cached_property
    def digest(self) -> bytes:
        """Of the path and what it becomes."""
        digest = hashlib.sha256(os.fsencode(self.path))
        if self.new:
            digest.update(b"\0%d %d\0" % (self.new.mode, self.new.link))
            digest.update(self.new.data)
        return digest.digest()


class Stage:
    def __init__(self, changes: Iterable[Change] = ()) -> None:
        self._changes = {change.path: change for change in changes}
        self._by_name = {normcase(path): change for path, change in self._changes.items()}
        self._sorted_names = sorted(map(_sort_key, self._changes))
        self._dirty: set[Path] = set()
        self.revision = 0
        """Grows with every change to the stage."""

    def __len__(self) -> int:
        return len(self._changes)

    def __iter__(self) -> Iterator[Change]:
        return iter(list(self._changes.values()))

    def changes(self) -> list[Change]:
        return sorted(self._changes.values(), key=lambda change: str(change.path))

    def get(self, path: Path) -> Change | None:
        return self._changes.get(path)

    def named(self, path: str) -> Change | None:
        return self._by_name.get(normcase(path))

    def inside(self, folder: Path) -> list[Change]:
        """The entries at any depth below `folder`."""
        prefix = normcase(os.path.join(folder, ""))
        below = self.inside_alike(str(folder))
        return [change for change in below if normcase(change.path).startswith(prefix)]

    def alike(self, path: str) -> list[Change]:
        """The entries for `path` in any case, and any form of its accents."""
        return list(self._between(folded(path), folded(path) + "\0"))

    def inside_alike(self, folder: str) -> Iterator[Change]:
        """Like `inside`, for every such spelling of `folder`."""
        prefix = folded(os.path.join(folder, ""))
        return self._between(prefix, prefix[:-1] + chr(ord(os.sep) + 1))

    def names_in(self, folder: Path) -> set[str]:
        """What the entries put directly in `folder`: their files, or folders that lead to them."""
        depth = len(folder.parts)
        return {change.path.parts[depth] for change in self.inside(folder)}

    def put(self, change: Change) -> None:
        """Replace the file's entry. One that changes nothing leaves the stage."""
        before = self._changes.get(change.path)
        if before and before.moved_from and change.new and not change.moved_from:
            change = replace(change, moved_from=before.moved_from)
        if change.base == change.new:
            self.drop([change.path])
        elif before is None or change != before or change.moved_from != before.moved_from:
            self._changes[change.path] = self._by_name[normcase(change.path)] = change
            if before is None:
                insort(self._sorted_names, _sort_key(change.path))
            self._touch(change.path)

    def drop(self, paths: Iterable[Path]) -> None:
        for path in paths:
            if self._changes.pop(path, None):
                del self._by_name[normcase(path)]
                del self._sorted_names[bisect_left(self._sorted_names, _sort_key(path))]
                self._touch(path)

    def take_dirty(self) -> dict[Path, Change | None]:
        """The entries that changed since the last call; None for one that left."""
        dirty, self._dirty = self._dirty, set()
        return {path: self.get(path) for path in dirty}

    def fingerprint(self) -> str:
        return hashlib.sha256(b"".join(change.digest for change in self.changes())).hexdigest()

    def _between(self, first: str, past: str) -> Iterator[Change]:
        names = self._sorted_names.copy()  # this may run in a thread, while the stage changes
        found = names[bisect_left(names, (first,)) : bisect_left(names, (past,))]
        return filter(None, (self._by_name.get(name) for _, name in found))

    def _touch(self, path: Path) -> None:
        self._dirty.add(path)
        self.revision += 1


def _sort_key(path: Path) -> tuple[str, str]:
    return folded(str(path)), normcase(path)
