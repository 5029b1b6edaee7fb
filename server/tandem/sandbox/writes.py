"""A command's changes to files, and those of them that must not be staged alone."""

import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tandem.workspace.files import FileState


@dataclass(frozen=True)
class Write:
    path: Path
    seen: FileState | None
    now: FileState | None
    modified: int = 0


def half_moves(writes: Sequence[Write], unstaged: Iterable[Path]) -> list[Write]:
    """The deletions whose content has turned up only under `unstaged`, which is never applied."""
    staged = {write.now.data for write in writes if write.now}
    deleted = [(w, w.seen.data) for w in writes if w.seen and not w.now]
    contents = {data for _, data in deleted} - staged
    if not any(contents):
        return []
    sizes, found = set(map(len, contents)), set[bytes]()
    for file in _files_under(unstaged):
        with suppress(OSError):
            status = file.lstat()
            if stat.S_ISREG(status.st_mode) and status.st_size in sizes:
                found |= contents & {file.read_bytes()}
    # An empty file alone proves nothing.
    return [write for write, data in deleted if data in found] if any(found) else []


def _files_under(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        yield path
        if not path.is_symlink():
            for folder, _, names in os.walk(path):
                yield from (Path(folder, name) for name in names)
