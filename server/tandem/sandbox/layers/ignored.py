"""The ignored files that commands made or removed. They last for the chat, and Apply leaves them.

What tools leave in a project counts too. Nobody wants to review it, even if no ignore rule says so.
"""

import hashlib
import os
import stat
import time
from collections.abc import Collection, Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tandem.workspace.disk.files import FileState, read_state, write_state
from tandem.workspace.folders import Folders
from tandem.workspace.merge.three_way import merge
from tandem.workspace.stage import Change
from tandem.workspace.view import ProjectView

from .. import fs

_LARGEST_BASE = 1_000_000
_ADDED = "folders"

_CACHES = frozenset(
    {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".coverage"}
    | {".tox", ".nox", ".jj"}
)
TOOL_FOLDERS = _CACHES | {".venv"}
_CACHE_MARKER, _VENV_MARKER = "CACHEDIR.TAG", "pyvenv.cfg"
# These count only where they are ignored.
_IGNORED_CACHES = frozenset(
    {".cache", ".gradle", ".eslintcache", ".turbo", ".vite", ".vite-temp"}
    | {".pnpm-workspace-state-v1.json"}
)


class IgnoredLayer:
    """Names are relative to `root`. Chats share its files, so none is written in place."""

    def __init__(self, scratch: Path, root: Path) -> None:
        self.folder = scratch / "kept"
        self.root = root
        self._made = scratch / "kept-folders"
        """Has a marker for each folder that a command made, and not only to hold other entries."""
        self._bases = scratch / "kept-bases"
        """Has a file for each entry that covers something on the disk.

        Its time is when a command last saw the disk's version. It holds that text, or else nothing.
        """
        if self.folder.is_dir() and not self._bases.is_dir():
            self._add_bases_to_old_layer()

    def has(self, name: Path) -> bool:
        return fs.find(self.folder, name) is not None

    def take(self, name: Path, source: Path, started: int) -> None:
        """`started` is when the command that wrote it did."""
        self._make_room(name, started)
        source.rename(self.folder / name)
        if fs.is_folder(fs.status(self.folder / name)):
            fs.make_transparent(self.folder / name)
            self.add_folder(name)

    def add_folder(self, name: Path) -> None:
        self._make_folder(name)
        self._made.mkdir(exist_ok=True)
        self._marker(name).touch()

    def was_made(self, name: Path) -> bool:
        return self._marker(name).exists()

    def hide(self, name: Path, started: int) -> None:
        self._make_room(name, started)
        fs.make_whiteout(self.folder / name)

    def forget(self, name: Path) -> None:
        if self.has(name):
            fs.remove(self.folder / name)

    def shows_anything_in(self, name: Path) -> bool:
        found = fs.find(self.folder, name)
        if not fs.is_folder(found):
            return found is not None and not fs.is_whiteout(found)
        inside = fs.names_in(self.folder / name)
        return self.was_made(name) or any(self.shows_anything_in(name / child) for child in inside)

    def shows_folder(self, name: Path) -> bool:
        return fs.is_folder(fs.find(self.folder, name)) and self.shows_anything_in(name)

    def hides(self, name: Path) -> bool:
        return fs.is_whiteout(fs.find(self.folder, name))

    def loose_cache_files(self) -> Iterator[Path]:
        """Those in a `.cache`. No review names them, and no one tool checks that they are right."""
        for folder, folders, files in os.walk(self.folder):
            folders[:] = set(folders) - TOOL_FOLDERS - {"node_modules"}
            if ".cache" in (name := Path(folder).relative_to(self.folder)).parts:
                yield from map(name.joinpath, files)

    def seen_at(self, name: Path) -> int:
        """When a command last saw what an entry covers; 0 if it covered nothing."""
        base = fs.status(self._base(name))
        return base.st_mtime_ns if base else 0

    def is_outdated(self, name: Path) -> bool:
        """Whether the disk has a version that the entry was not made from."""
        real = fs.status(self.root / name)
        return real is not None and real.st_ctime_ns > self.seen_at(name)

    def merged(self, name: Path) -> Change | None:
        """What an outdated entry still adds to the disk's text. In a conflict, the disk wins."""
        path = self.root / name
        with suppress(OSError):
            base = self._base(name).read_bytes()
            if base and (real := read_state(path)) and (own := read_state(self.folder / name)):
                both = merge(replace(real, data=base), own, real, path)
                if not both.conflict and both.state != real:
                    return Change(path, real, both.state)
        return None

    def drop_outdated(self, name: Path = Path()) -> None:
        """Merge or remove the entries at or under `name` whose real file has changed."""
        entry, real = fs.find(self.folder, name), fs.status(self.root / name)
        if entry and real and fs.is_folder(entry) and fs.is_folder(real):
            (self.folder / name).chmod(stat.S_IMODE(entry.st_mode) | stat.S_IRWXU)
            fs.make_transparent(self.folder / name)
            for child in fs.names_in(self.folder / name):
                self.drop_outdated(name / child)
        elif real and fs.is_folder(entry):
            self.forget(name)  # the deletion of the real file may have been discarded
        elif entry and real and self.is_outdated(name):
            self._catch_up(name)
        elif not real and fs.is_whiteout(entry):
            self.forget(name)

    def disk_changed(self, name: Path) -> None:
        if hidden := [parent for parent in name.parents[:-1] if self.hides(parent)]:
            if fs.status(self.root / name):
                self.forget(hidden[0])
        else:
            self.drop_outdated(name)

    def copy_to(self, scratch: Path) -> None:
        """Replace another chat's layer with this one."""
        scratch.mkdir(parents=True, exist_ok=True, mode=0o700)
        for folder in (self._bases, self._made, self.folder):
            fs.share_layer(folder, scratch / folder.name)

    def _catch_up(self, name: Path) -> None:
        now = time.time_ns()
        if change := self.merged(name):
            write_state(self.folder / name, change.new)
            self._set_base(name, now, change.base)
        else:
            self.forget(name)

    def _marker(self, name: Path) -> Path:
        return self._made / _digest(name)

    def _base(self, name: Path) -> Path:
        return self._bases / _digest(name)

    def _set_base(self, name: Path, seen_at: int, seen: FileState | None = None) -> None:
        self._base(name).unlink(missing_ok=True)
        self._base(name).write_bytes(seen.data if seen and not seen.link else b"")
        os.utime(self._base(name), ns=(seen_at, seen_at))

    def _add_bases_to_old_layer(self) -> None:
        """Without bases, an entry's own change time served. A new hard link changes that."""
        waiting = [Path()]
        with suppress(OSError):
            self._bases.mkdir()
            while waiting:
                name = waiting.pop()
                if not fs.status(self.root / name):
                    continue
                if fs.is_folder(entry := os.lstat(self.folder / name)):
                    waiting += map(name.joinpath, fs.names_in(self.folder / name))
                else:
                    self._set_base(name, entry.st_ctime_ns)

    def _make_room(self, name: Path, started: int) -> None:
        self._bases.mkdir(exist_ok=True)
        self._make_folder(name.parent)
        entry = fs.status(self.folder / name)
        if not entry or fs.is_folder(entry):  # otherwise the command saw the entry
            self._note_what_is_covered(name, started)
        fs.remove(self.folder / name)

    def _note_what_is_covered(self, name: Path, started: int) -> None:
        if not (real := fs.find(self.root, name)):
            self._base(name).unlink(missing_ok=True)
            return
        seen = None
        if real.st_ctime_ns <= started and real.st_size <= _LARGEST_BASE:
            with suppress(OSError):
                if not is_in_cache(name, (self.folder, self.root)):
                    seen = read_state(self.root / name)
        self._set_base(name, started, seen)

    def _make_folder(self, name: Path) -> None:
        for step in (*reversed(name.parents[:-1]), name):
            found = fs.status(self.folder / step)
            if not fs.is_folder(found):
                fs.make_folder(self.folder, step, self.root)
                self._marker(step).unlink(missing_ok=True)
                # What was there covered the real folder, whose files must stay covered.
                if found and fs.is_folder(fs.find(self.root, step)):
                    for child in fs.names_in(self.root / step):
                        fs.make_whiteout(self.folder / step / child)
                        self._set_base(step / child, self.seen_at(step))


def ignored_layers(scratch: Path, folders: Folders) -> dict[Path, IgnoredLayer]:
    """One for each folder. `scratch` is the chat's sandbox folder."""
    places = {top: scratch / _ADDED / _digest(top) for top in folders} | {folders.root: scratch}
    return {top: IgnoredLayer(places[top], top) for top in folders}


def share_ignored_layers(root: Path, scratch: Path, target: Path) -> None:
    """Replace the layers of the chat whose folder is `target` with those in `scratch`."""
    IgnoredLayer(scratch, root).copy_to(target)
    fs.share_layer(scratch / _ADDED, target / _ADDED)


def _digest(name: Path) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()


class IgnoredFiles:
    """What commands changed among the ignored files, which an Apply leaves out.

    Its methods block. Paths are absolute, and names relative to the layer's root.
    """

    def __init__(self, layer: IgnoredLayer, view: ProjectView) -> None:
        self._layer = layer
        self._view = view
        self._root = layer.root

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
            entry = fs.status(self._layer.folder / name)
            is_file = entry and (stat.S_ISREG(entry.st_mode) or stat.S_ISLNK(entry.st_mode))
            new = read_state(self._layer.folder / name) if is_file else None
            if new is None or fs.is_folder(fs.find(self._root, name)):
                yield from (Change(old, read_state(old), None) for old in self._covered(name))
            if new:
                old = read_state(self._root / name) if fs.find(self._root, name) else None
                yield Change(self._root / name, old, new)

    def changed_paths(self, path: Path) -> Iterator[Path]:
        """Those of `changes`, without reading new files."""
        return map(self._root.joinpath, self._differing(path.relative_to(self._root)))

    def new_folders(self, path: Path) -> list[Path]:
        """The empty folders at and under `path` that the disk lacks."""
        names = self._differing(path.relative_to(self._root))
        return [self._root / n for n in names if fs.is_folder(self._entry(n))]

    def _topmost_in(self, folder: Path, among: set[Path] | None) -> Iterator[Path]:
        for name in map(folder.joinpath, fs.names_in(self._layer.folder / folder)):
            if (among is not None and name not in among) or self._is_cache(name):
                continue
            holds_more = bool(self._children(name))
            if name.name.startswith(".") and not holds_more and fs.is_folder(self._entry(name)):
                continue  # a tool has made room for its files, as pytest does with `.benchmarks`
            if holds_more and not self._is_ignored(name):
                yield from self._topmost_in(name, among)
            elif next(self._differing(name), None):
                yield self._root / name

    def _differing(self, name: Path) -> Iterator[Path]:
        """The files, deletions and empty folders at and under `name`."""
        entry, real = self._entry(name), fs.find(self._root, name)
        if not entry or self._view.stage.get(self._root / name):
            return
        if children := self._children(name):
            for child in children:
                if not self._is_cache(name / child):
                    yield from self._differing(name / child)
        elif fs.is_folder(entry):
            holds_staged = bool(self._view.stage.inside(self._root / name))
            was_made = any(map(self._layer.was_made, (name, *name.parents[:-1])))
            if not real and was_made and not holds_staged:
                yield name
        elif real and self._layer.is_outdated(name):
            if self._layer.merged(name):
                yield name
        elif fs.is_whiteout(entry):
            if real and next(self._covered(name), None):
                yield name
        elif not (real and real.st_size == entry.st_size and self._is_same(name)):
            yield name

    def _covered(self, name: Path) -> Iterator[Path]:
        """The disk's files that an entry removes, less those that were saved since."""
        return self._on_disk(name, self._layer.seen_at(name))

    def _on_disk(self, name: Path, since: int) -> Iterator[Path]:
        path, real = self._root / name, fs.find(self._root, name)
        if fs.is_folder(real):
            for child in fs.names_in(path):
                yield from self._on_disk(name / child, since)
        elif real and real.st_ctime_ns <= since and not self._view.stage.get(path):
            yield path

    def _is_same(self, name: Path) -> bool:
        try:
            return read_state(self._root / name) == read_state(self._layer.folder / name)
        except OSError:
            return False

    def _entry(self, name: Path) -> os.stat_result | None:
        return fs.find(self._layer.folder, name)

    def _children(self, name: Path) -> list[str]:
        is_folder = fs.is_folder(fs.status(self._layer.folder / name))
        return fs.names_in(self._layer.folder / name) if is_folder else []

    def _is_cache(self, name: Path) -> bool:
        return is_cache(name, (self._layer.folder, self._root))

    def _is_ignored(self, folder: Path) -> bool:
        by_tools = is_tool_output(self._root, folder, [self._layer.folder], folder=True)
        return by_tools or self._view.is_ignored(self._root / folder, folder=True)


def is_tool_output(root: Path, name: Path, layers: Iterable[Path], *, folder: bool) -> bool:
    if not TOOL_FOLDERS.isdisjoint(name.parts):
        return True
    if not folder or fs.status(root / name):
        return False
    return (
        name.name == "node_modules"
        or name.suffix == ".egg-info"
        or _has(layers, name, _CACHE_MARKER, _VENV_MARKER)
    )


def is_cache(name: Path, layers: Iterable[Path]) -> bool:
    """Whether tools make an ignored file or folder again by themselves."""
    layers = list(layers)
    if name.name in _CACHES or name.name in _IGNORED_CACHES or name.suffix == ".pyc":
        return True
    return _has(layers, name, _CACHE_MARKER) and not _has(layers, name, _VENV_MARKER)


def is_in_cache(name: Path, layers: Collection[Path]) -> bool:
    return any(is_cache(step, layers) for step in (name, *name.parents[:-1]))


def is_tagged_cache(names: Container[str]) -> bool:
    """Whether the folder that holds these names says that it is a cache, as Cargo's does."""
    return _CACHE_MARKER in names and _VENV_MARKER not in names


def _has(layers: Iterable[Path], name: Path, *markers: str) -> bool:
    return any(fs.status(layer / name / marker) for layer in layers for marker in markers)
