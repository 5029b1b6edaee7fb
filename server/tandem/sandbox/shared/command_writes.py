"""A command's changes to files, and those of them that must not be staged alone."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from tandem.frozen import Frozen
from tandem.workspace.disk.files import FileState, read_state

_WORD = re.compile(rb"[\w\x80-\xff]+")


class Write(Frozen):
    path: Path
    seen: FileState | None
    now: FileState | None
    modified: int = 0

    @property
    def size(self) -> int:
        """The stage keeps both versions."""
        return sum(len(state.data) for state in (self.seen, self.now) if state)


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
