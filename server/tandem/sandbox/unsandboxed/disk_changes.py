"""The project's files that commands outside the sandbox have changed during a run."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tandem.workspace.disk.files import read_state
from tandem.workspace.search.gitignore import Ignores
from tandem.workspace.stage import Stage
from tandem.workspace.view_fingerprint import files_on_disk

# Git and formatters often write a file again as it was. Up to these limits, that is found out.
_MOST_READ = 2_000
_MOST_BYTES = 32 * 2**20

Listing = dict[str, tuple[int, int, int]]
"""Each file's modification time, size and change time."""


class DiskChanges:
    """Ignored files do not count. Its methods block."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._touched: set[str] = set()
        self._existed: set[str] = set()
        self._digests: dict[str, bytes | None] = {}

    def before_command(self, staged: Iterable[Path]) -> Listing:
        listing = self._listing()
        self._existed = (self._existed & self._touched) | (listing.keys() - self._touched)
        room = _MOST_BYTES
        first = [p.relative_to(self._root).as_posix() for p in staged if self._root in p.parents]
        newest = sorted(listing, key=listing.__getitem__, reverse=True)[:_MOST_READ]
        for name in (*first, *newest):
            if name in listing and name not in self._touched and listing[name][1] <= room:
                room -= 0 if name in first else listing[name][1]
                self._digests[name] = self._digest(name)
        return listing

    def after_command(self, before: Listing) -> None:
        now = self._listing()
        self._touched |= {name for name, _ in before.items() ^ now.items()}
        self._touched = set(filter(self._differs, self._touched))

    @property
    def names(self) -> list[str]:
        return sorted(self._touched)

    def _differs(self, name: str) -> bool:
        if not os.path.lexists(self._root / name):
            return name in self._existed
        digest = self._digests.get(name) if name in self._existed else None
        return digest is None or digest != self._digest(name)

    def _listing(self) -> Listing:
        files = files_on_disk(Ignores(self._root, Stage()))
        return {name: (s.st_mtime_ns, s.st_size, s.st_ctime_ns) for name, s in files}

    def _digest(self, name: str) -> bytes | None:
        with suppress(OSError):
            if state := read_state(self._root / name):
                return hashlib.sha256(b"%d\0%b" % (state.mode, state.data)).digest()
        return None
