"""Modification times for the versions of a file that commands see.

Python trusts a `.pyc` whose source has the same size and second, and make trusts an output that
is newer than its source. So each version gets a later second than the last, and then keeps it.
"""

import hashlib
import json
import os
import time
from contextlib import suppress
from pathlib import Path

from tandem.workspace.disk.files import FileState

from ..layers import overlayfs

SECOND = 1_000_000_000
_TICK = 20_000_000


def is_settled(status: os.stat_result, now: int) -> bool:
    """File times are coarse, so a fresh file can change again without its time showing it."""
    tick = 2 * SECOND if status.st_ctime_ns % SECOND == 0 else _TICK
    return status.st_ctime_ns <= now - tick


def later_than(*times: int) -> int:
    """Now, or as soon after as it takes to be in a later second than all of `times`."""
    return max([time.time_ns(), *((mtime // SECOND + 1) * SECOND for mtime in times)])


class Mtimes:
    """The times are stored for the whole chat, like the build output that depends on them."""

    def __init__(self, scratch: Path) -> None:
        self._file = scratch / "stamps-1.json"
        self._versions: dict[Path, tuple[str, int]] = {}
        with suppress(OSError, ValueError):
            for name, digest, mtime in json.loads(self._file.read_bytes()):
                self._versions[Path(name)] = (digest, mtime)

    def of(self, path: Path, state: FileState) -> int:
        digest, mtime = self._versions.get(path, ("", 0))
        if digest != _digest(state):
            on_disk = overlayfs.status(path)
            mtime = later_than(mtime, on_disk.st_mtime_ns if on_disk else 0)
            self.note(path, state, mtime)
        return mtime

    def note(self, path: Path, state: FileState, mtime: int) -> None:
        self._versions[path] = (_digest(state), mtime)

    def outdated_on_disk(self, but: set[Path]) -> list[Path]:
        """Files whose time on disk is no later than that of a version that commands have seen."""
        outdated: list[Path] = []
        for path in self._versions.keys() - but:
            on_disk = overlayfs.status(path)
            if on_disk and on_disk.st_mtime_ns // SECOND <= self._versions[path][1] // SECOND:
                outdated.append(path)
            else:
                del self._versions[path]
        return outdated

    def save(self) -> None:
        self.copy_to(self._file.parent)

    def copy_to(self, scratch: Path) -> None:
        rows = [[str(path), *version] for path, version in self._versions.items()]
        (scratch / self._file.name).write_text(json.dumps(rows))


def _digest(state: FileState) -> str:
    return hashlib.blake2b(state.data, digest_size=16).hexdigest()
