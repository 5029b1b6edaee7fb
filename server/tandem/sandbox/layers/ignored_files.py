"""What commands changed among the ignored files, which an Apply leaves out."""

import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from tandem.workspace.disk.files import read_state
from tandem.workspace.stage import Change
from tandem.workspace.view import ProjectView

from . import overlayfs
from .ignored_layer import IgnoredLayer
from .tool_leftovers import is_cache, is_in_cache, is_tool_output


class IgnoredFiles:
    """Its methods block. Paths are absolute, and names relative to the project."""

    def __init__(self, layer: IgnoredLayer, view: ProjectView) -> None:
        self._layer = layer
        self._view = view
        self._root = view.root

    def topmost(self) -> list[Path]:
        """The topmost ignored files and folders that differ from the disk, caches aside."""
        return sorted(self._topmost_in(Path(), None))

    def topmost_over(self, names: Iterable[Path]) -> list[Path]:
        """Those of `topmost` that are, or hold, one of `names`."""
        chosen = [name for name in names if not is_in_cache(name, (self._layer.folder, self._root))]
        return sorted(
            self._topmost_in(Path(), {s for name in chosen for s in (name, *name.parents)})
        )

    def changes(self, path: Path) -> Iterator[Change]:
        """What would make the disk agree with the commands' files, at and under `path`."""
        for name in self._differing(path.relative_to(self._root)):
            if self._layer.is_outdated(name):
                yield from filter(None, [self._layer.merged(name)])
                continue
            entry = overlayfs.status(self._layer.folder / name)
            is_file = entry and (stat.S_ISREG(entry.st_mode) or stat.S_ISLNK(entry.st_mode))
            new = read_state(self._layer.folder / name) if is_file else None
            if new is None or overlayfs.is_folder(overlayfs.find(self._root, name)):
                yield from (Change(old, read_state(old), None) for old in self._covered(name))
            if new:
                old = read_state(self._root / name) if overlayfs.find(self._root, name) else None
                yield Change(self._root / name, old, new)

    def new_folders(self, path: Path) -> list[Path]:
        """The empty folders at and under `path` that the disk lacks."""
        names = self._differing(path.relative_to(self._root))
        return [self._root / n for n in names if overlayfs.is_folder(self._entry(n))]

    def _topmost_in(self, folder: Path, among: set[Path] | None) -> Iterator[Path]:
        for name in map(folder.joinpath, overlayfs.names_in(self._layer.folder / folder)):
            if (among is not None and name not in among) or self._is_cache(name):
                continue
            holds_more = bool(self._children(name))
            if holds_more and not self._is_ignored(name):
                yield from self._topmost_in(name, among)
            elif next(self._differing(name), None):
                yield self._root / name

    def _differing(self, name: Path) -> Iterator[Path]:
        """The files, deletions and empty folders at and under `name`."""
        entry, real = self._entry(name), overlayfs.find(self._root, name)
        if not entry or self._view.stage.get(self._root / name):
            return
        if children := self._children(name):
            for child in children:
                if not self._is_cache(name / child):
                    yield from self._differing(name / child)
        elif overlayfs.is_folder(entry):
            holds_staged = bool(self._view.stage.inside(self._root / name))
            was_made = any(map(self._layer.was_made, (name, *name.parents[:-1])))
            if not real and was_made and not holds_staged:
                yield name
        elif real and self._layer.is_outdated(name):
            if self._layer.merged(name):
                yield name
        elif overlayfs.is_whiteout(entry):
            if real and next(self._covered(name), None):
                yield name
        elif not (real and real.st_size == entry.st_size and self._is_same(name)):
            yield name

    def _covered(self, name: Path) -> Iterator[Path]:
        """The disk's files that an entry removes, less those that were saved since."""
        return self._on_disk(name, self._layer.seen_at(name))

    def _on_disk(self, name: Path, since: int) -> Iterator[Path]:
        path, real = self._root / name, overlayfs.find(self._root, name)
        if overlayfs.is_folder(real):
            for child in overlayfs.names_in(path):
                yield from self._on_disk(name / child, since)
        elif real and real.st_ctime_ns <= since and not self._view.stage.get(path):
            yield path

    def _is_same(self, name: Path) -> bool:
        try:
            return read_state(self._root / name) == read_state(self._layer.folder / name)
        except OSError:
            return False

    def _entry(self, name: Path) -> os.stat_result | None:
        return overlayfs.find(self._layer.folder, name)

    def _children(self, name: Path) -> list[str]:
        is_folder = overlayfs.is_folder(overlayfs.status(self._layer.folder / name))
        return overlayfs.names_in(self._layer.folder / name) if is_folder else []

    def _is_cache(self, name: Path) -> bool:
        return is_cache(name, (self._layer.folder, self._root))

    def _is_ignored(self, folder: Path) -> bool:
        by_tools = is_tool_output(self._root, folder, [self._layer.folder], folder=True)
        return by_tools or self._view.is_ignored(self._root / folder, folder=True)
