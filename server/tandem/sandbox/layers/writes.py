"""Reads what a command wrote. Each write is staged, moved to the ignored layer, or dropped."""

import os
import re
import stat
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from tandem.frozen import Frozen
from tandem.workspace.disk.files import MAX_FILE_BYTES, FileState, read_state
from tandem.workspace.disk.names import folded

from .. import fs
from .ignored import TOOL_FOLDERS, is_tool_output
from .secrets import PLACEHOLDER
from .stack import LayerStack
from .staged import Files

MAX_FILES = 2_000
MAX_BYTES = 50_000_000

FORBIDDEN = "rules do not let commands write there"
SECRET = "they are kept from the model"
GIT = "git's own files change only with `unsandboxed`"
RACED = "they changed on disk while the command ran; run it again"
TOO_LARGE = f"a staged file can have {MAX_FILE_BYTES // 2**20} MB at most"
MOVED_AWAY = "they were moved to a place that is ignored or closed, so staging that would lose them"
IN_THE_WAY = "what they would replace cannot be removed"

_WORD = re.compile(rb"[\w\x80-\xff]+")


class TooManyChanges(Exception):
    """The command changed more than one command may stage."""


class StartState(Frozen):
    """The state of the view when the command began."""

    time_ns: int
    files: Files
    """Where the view differed from the disk."""
    staged: Collection[Path]
    masked: Collection[Path]
    used: Collection[Path] = ()
    """Those of `masked` that it had as they are."""
    by_user: bool = False
    """Such a command has the user's secrets, so each file of a new ignored folder is judged."""
    followed: Collection[Path] = ()
    """Those of `files` that Tandem wrote for a job later, as the view changed."""
    earlier: Mapping[Path, Sequence[FileState]] = field(default_factory=dict[Path, list[FileState]])
    """What those held before, oldest first."""
    overtaken: Collection[Path] = ()
    """Those of `followed` that were saved on disk, and whose text before that is unknown."""

    def read_for(self, path: Path, written: FileState | None) -> FileState | None:
        """The version that a write was most likely made from.

        A job may read a file, be given an edit, and then write. That must not undo the edit.
        In the user's own shell it is how an edit is taken back.
        """
        latest = self.files.get(path)
        if self.by_user or not (written and path in self.earlier):
            return latest
        lines = set(written.data.splitlines())
        versions = [latest, *reversed(self.earlier[path])]
        return min(versions, key=lambda v: len(lines ^ set(v.data.splitlines() if v else ())))


class Write(Frozen):
    path: Path
    seen: FileState | None
    now: FileState | None
    modified: int = 0

    @property
    def size(self) -> int:
        """The stage keeps both versions."""
        return sum(len(state.data) for state in (self.seen, self.now) if state)


@dataclass
class Collector:
    """Walks one folder's upper layer once. Ignored files go straight to its ignored layer."""

    stack: LayerStack
    start: StartState
    is_ignored: Callable[[Path, bool], bool]
    is_tracked: Callable[[Path], bool]
    may_write: Callable[[Path], bool]
    writes: list[Write] = field(default_factory=list[Write])
    kept: list[Path] = field(default_factory=list[Path])
    """The names that were changed in `ignored_layer`."""
    dropped: dict[Path, str] = field(default_factory=dict[Path, str])

    def __post_init__(self) -> None:
        stack = self.stack
        self._root, self.upper, self.ignored_layer = stack.root, stack.upper, stack.ignored_layer
        self._bytes = 0
        self._taken: list[Path] = []
        self._respelled: set[Path] = set()
        """New names that differ only in case from one that the command took away."""
        self._holds_staged = {parent for path in self.start.staged for parent in path.parents}
        self._children: dict[Path, set[str]] = defaultdict(set)
        for path, state in self.start.files.items():
            for step in (path, *path.parents) if state else ():
                self._children[step.parent].add(step.name)

    def collect(self) -> None:
        self._walk(Path(), ignored=False, opaque=False)

    def unstaged(self) -> list[Path]:
        """Where the files are that the command wrote and that will not be staged."""
        return [*self._taken, *(self.upper / p.relative_to(self._root) for p in self.dropped)]

    def collect_ignore_files(self) -> None:
        """Only the `.gitignore` files, since they decide what becomes of the rest."""
        waiting = [Path()]
        while waiting:
            name = waiting.pop()
            for child in map(name.joinpath, fs.names_in(self.upper / name)):
                found = os.lstat(self.upper / child)
                if fs.is_folder(found):
                    usual = child.name != ".git" and not (self._root / child).is_symlink()
                    if usual and not self._is_disposable(child, folder=True):
                        waiting.append(child)
                elif child.name == ".gitignore" and stat.S_ISREG(found.st_mode):
                    self._file(child, found, ignored=False)

    def _walk(self, name: Path, *, ignored: bool, opaque: bool) -> None:
        names = sorted(os.listdir(self.upper / name))
        found = {child: os.lstat(self.upper / name / child) for child in names}
        if opaque:
            self._forget(name)
            for child in sorted(self._children_before(name) - found.keys()):
                self._remove(name / child, ignored=ignored)
        self._find_respellings(name, found, ignored=ignored)
        for child, entry in found.items():
            if child == ".git" and not ignored:
                self.dropped[self._root / name / child] = GIT
            elif fs.is_whiteout(entry):
                self._remove(name / child, ignored=ignored)
            elif fs.is_folder(entry):
                self._folder(name / child, entry, ignored=ignored, opaque=opaque)
            elif stat.S_ISREG(entry.st_mode) or stat.S_ISLNK(entry.st_mode):
                self._file(name / child, entry, ignored=ignored)
        # The stage knows only files, so an empty folder goes to the ignored layer.
        is_empty = all(map(fs.is_whiteout, found.values())) and (
            opaque
            or not any(
                self._was_visible(name / child)
                for child in self._children_before(name) - found.keys()
            )
        )
        if is_empty and name.parts and self.may_write(self._root / name):
            self.ignored_layer.add_folder(name)
            self.kept.append(name)

    def _find_respellings(
        self, name: Path, found: dict[str, os.stat_result], *, ignored: bool
    ) -> None:
        """Where the layer's disk ignores case, it has no room for the old name's whiteout."""
        new = {folded(child): child for child in found if not fs.is_whiteout(found[child])}
        for old in self._children_before(name) if new else ():
            child = new.get(folded(old), old)
            if child == old or not self._was_visible(name / old):
                continue
            if fs.is_whiteout(found.get(old)):
                self._respelled.add(name / child)
            elif old not in found and fs.status(self.upper / name / old):
                self._respelled.add(name / child)
                self._remove(name / old, ignored=ignored)

    def _folder(self, name: Path, found: os.stat_result, *, ignored: bool, opaque: bool) -> None:
        path, source = self._root / name, self.upper / name
        source.chmod(stat.S_IMODE(found.st_mode) | stat.S_IRWXU)
        opaque = opaque or fs.is_opaque(source)
        ignored = ignored or self._is_disposable(name, folder=True)
        on_disk = fs.find(self._root, name)
        # Below a real link, a staged path would lead somewhere else.
        through_link = not ignored and on_disk and stat.S_ISLNK(on_disk.st_mode)
        if through_link or (self._was_file(name) and not self._remove(name, ignored=ignored)):
            self.dropped[path] = IN_THE_WAY
        elif ignored and not on_disk and self._moves_whole(name):
            self._move_to_ignored_layer(name)
        else:
            self._walk(name, ignored=ignored, opaque=opaque)

    def _moves_whole(self, name: Path) -> bool:
        if self._root / name in self._children or self.ignored_layer.has(name):
            return False
        # Packages bring certificates and test keys, which are nobody's secret.
        return not self.start.by_user or is_tool_output(self._root, name, [self.upper], folder=True)

    def _file(self, name: Path, found: os.stat_result, *, ignored: bool) -> None:
        path = self._root / name
        if self._is_as_given(name):
            return
        if self._was_folder(name) and not self._remove(name, ignored=ignored):
            self.dropped[path] = IN_THE_WAY
        elif path in self.start.masked:
            self.dropped[path] = SECRET
        elif path not in self.start.staged and (ignored or self._is_disposable(name)):
            self._move_to_ignored_layer(name)
        elif found.st_size > MAX_FILE_BYTES:
            self.dropped[path] = TOO_LARGE
        else:
            if stat.S_ISREG(found.st_mode) and not found.st_mode & stat.S_IRUSR:
                (self.upper / name).chmod(stat.S_IMODE(found.st_mode) | stat.S_IRUSR)
            now = read_state(self.upper / name)
            if now and now.data == PLACEHOLDER:
                self.dropped[path] = SECRET
            else:
                self._stage(name, now, found.st_mtime_ns)

    def _remove(self, name: Path, *, ignored: bool) -> bool:
        """Whether all that was under this name is gone."""
        path, folder = self._root / name, self._was_folder(name)
        if path in self.start.followed and self.start.files[path] is None and not folder:
            return True
        if path in self.start.masked or name.name == ".git":
            self.dropped[path] = GIT if name.name == ".git" else SECRET
            return False
        ignored = ignored or self._is_disposable(name, folder=folder)
        if ignored and path not in self.start.staged and path not in self._holds_staged:
            return self._hide(name)
        self._forget(name)
        if self._was_file(name) and not self._stage(name, None):
            return False
        children = sorted(self._children_before(name))
        if not children and fs.is_folder(fs.find(self._root, name)):
            return self._hide(name)
        gone = [self._remove(name / child, ignored=ignored) for child in children]
        return all(gone)

    def _is_as_given(self, name: Path) -> bool:
        with suppress(OSError):
            if (path := self._root / name) in self.start.followed:
                return read_state(self.upper / name) == self.start.files[path]
        return False

    def _stage(self, name: Path, now: FileState | None, modified: int = 0) -> bool:
        path = self._root / name
        seen = self.start.read_for(path, now)
        raced = path in self.start.overtaken and not self.start.by_user
        is_new = now and not self._respelled.isdisjoint((name, *name.parents))
        on_disk = None if is_new or path in self.start.files else fs.find(self._root, name)
        if on_disk and not fs.is_folder(on_disk):
            raced = on_disk.st_ctime_ns > self.start.time_ns
            try:
                seen = read_state(path)
            except OSError as error:
                self.dropped[path] = error.strerror or str(error)
                return False
        if seen == now:
            return True
        if raced or not self.may_write(path):
            self.dropped[path] = RACED if raced else FORBIDDEN
            return False
        self.writes.append(Write(path, seen, now, modified))
        self._bytes += len(now.data) if now else 0
        if len(self.writes) > MAX_FILES or self._bytes > MAX_BYTES:
            raise TooManyChanges
        return True

    def _move_to_ignored_layer(self, name: Path) -> None:
        on_disk = None if self.ignored_layer.has(name) else fs.find(self._root, name)
        if on_disk and on_disk.st_ctime_ns > self.start.time_ns:
            self._drop_ignored(name, RACED)
        elif self._may_change(name):
            self.ignored_layer.take(name, self.upper / name, self.start.time_ns)
            self._taken.append(self.ignored_layer.folder / name)
            self.kept.append(name)

    def _hide(self, name: Path) -> bool:
        allowed = self._may_change(name)
        if allowed and fs.find(self._root, name):
            self.ignored_layer.hide(name, self.start.time_ns)
            self.kept.append(name)
        elif allowed:
            self.ignored_layer.forget(name)
        return allowed

    def _forget(self, name: Path) -> None:
        if self.ignored_layer.has(name) and self._may_change(name):
            self.ignored_layer.forget(name)

    def _may_change(self, name: Path) -> bool:
        allowed = self.may_write(self._root / name)
        if not allowed:
            self._drop_ignored(name, FORBIDDEN)
        return allowed

    def _drop_ignored(self, name: Path, why: str) -> None:
        if TOOL_FOLDERS.isdisjoint(name.parts):
            self.dropped[self._root / name] = why

    def _is_disposable(self, name: Path, *, folder: bool = False) -> bool:
        path, layers = self._root / name, (self.upper, self.ignored_layer.folder)
        by_tools = is_tool_output(self._root, name, layers, folder=folder)
        return (by_tools or self.is_ignored(path, folder)) and not self.is_tracked(path)

    def _children_before(self, name: Path) -> set[str]:
        path = self._root / name
        on_disk = fs.names_in(path) if fs.is_folder(fs.find(self._root, name)) else []
        return {*on_disk, *self._children.get(path, ())}

    def _was_visible(self, name: Path) -> bool:
        path = self._root / name
        if path in self._children or self.start.files.get(path):
            return True
        return not (
            self.stack.staged.covers(path)
            or any(map(self.ignored_layer.hides, (name, *name.parents)))
        )

    def _was_folder(self, name: Path) -> bool:
        path = self._root / name
        if self.start.files.get(path):
            return False
        found = (fs.find(layer, name) for layer in (self._root, self.ignored_layer.folder))
        return path in self._children or any(map(fs.is_folder, found))

    def _was_file(self, name: Path) -> bool:
        path = self._root / name
        if path in self.start.files:
            return self.start.files[path] is not None
        on_disk = fs.find(self._root, name)
        return on_disk is not None and not fs.is_folder(on_disk)


def collect_all(collectors: Sequence[Collector], step: Callable[[Collector], None]) -> list[Write]:
    """What to stage, in all folders. A file may have been moved from one to another."""
    for each in collectors:
        step(each)
    writes = [write for each in collectors for write in each.writes]
    unstaged = (path for each in collectors for path in each.unstaged())
    lost = {write.path for write in half_moves(writes, unstaged)}
    for each in collectors:
        each.dropped |= {write.path: MOVED_AWAY for write in each.writes if write.path in lost}
    return [write for write in writes if write.path not in lost]


def half_moves(writes: Sequence[Write], unstaged: Iterable[Path]) -> list[Write]:
    """The deletions of files that were moved under `unstaged`, where applying would lose them.

    A file counts as moved if an identical one, or a similar one of the same name, is only there.
    """
    deleted = {write.path: write.seen.data for write in writes if write.seen and not write.now}
    staged = [(write.path.name, write.now.data) for write in writes if write.now]
    for path in _found_among(deleted, staged):
        del deleted[path]
    if not any(deleted.values()):
        return []
    moved = _found_among(deleted, _candidates(deleted, unstaged))
    # An empty file alone proves nothing.
    return [w for w in writes if w.path in moved] if any(map(deleted.get, moved)) else []


def _found_among(deleted: Mapping[Path, bytes], files: Iterable[tuple[str, bytes]]) -> set[Path]:
    by_content: dict[bytes, list[Path]] = defaultdict(list)
    by_name: dict[str, list[Path]] = defaultdict(list)
    for path, data in deleted.items():
        by_content[data].append(path)
        by_name[path.name].append(path)
    words = cache(_words)
    found: set[Path] = set()
    for name, data in files:
        found.update(by_content.get(data, ()))
        if same_name := [path for path in by_name.get(name, ()) if path not in found]:
            new = _words(data)
            found.update(path for path in same_name if _is_similar(words(deleted[path]), new))
    return found


def _words(data: bytes) -> Counter[bytes]:
    return Counter(_WORD.findall(data))


def _is_similar(old: Counter[bytes], new: Counter[bytes]) -> bool:
    """Whether they share half of their words, or one was only added to."""
    shared = (old & new).total()
    return shared > 0 and (4 * shared >= old.total() + new.total() or shared == old.total())


def _candidates(
    deleted: Mapping[Path, bytes], under: Iterable[Path]
) -> Iterator[tuple[str, bytes]]:
    """The name and content of each file that has the name or the size of a deleted one."""
    names, sizes = {path.name for path in deleted}, set(map(len, deleted.values()))
    for file in _files_under(under):
        with suppress(OSError):
            if (file.name in names or file.lstat().st_size in sizes) and (now := read_state(file)):
                yield file.name, now.data


def _files_under(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        yield path
        if not path.is_symlink():
            for folder, _, names in os.walk(path):
                yield from (Path(folder, name) for name in names)
