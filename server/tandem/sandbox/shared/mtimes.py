"""Modification times for the versions of a file that commands see.

Python trusts a `.pyc` whose source has the same size and second, and make trusts an output that
is newer than its source. So each version gets a later second than the last, and then keeps it.
"""

import hashlib
import json
import time
from contextlib import suppress
from pathlib import Path

from tandem.workspace.disk.files import FileState

from ..overlay import overlayfs

SECOND = 1_000_000_000


def later_than(*times: int) -> int:
    """Now, or as soon after as it takes to be in a later second than all of `times`."""
    return max([time.time_ns(), *((moment // SECOND + 1) * SECOND for moment in times)])


class Mtimes:
    """They last as long as the build output that depends on them: for the chat."""

    def __init__(self, scratch: Path) -> None:
        self._file = scratch / "stamps-1.json"
        self._stamps: dict[Path, tuple[str, int]] = {}
        with suppress(OSError, ValueError):
            for name, digest, moment in json.loads(self._file.read_bytes()):
                self._stamps[Path(name)] = (digest, moment)

    def of(self, path: Path, state: FileState) -> int:
        digest, moment = self._stamps.get(path, ("", 0))
        if digest != _digest(state):
            on_disk = overlayfs.status(path)
            moment = later_than(moment, on_disk.st_mtime_ns if on_disk else 0)
            self.note(path, state, moment)
        return moment

    def note(self, path: Path, state: FileState, moment: int) -> None:
        self._stamps[path] = (_digest(state), moment)

    def outdated_on_disk(self, but: set[Path]) -> list[Path]:
        """Files that are back to a version that looks older than one that commands have seen."""
        outdated: list[Path] = []
        for path in self._stamps.keys() - but:
            on_disk = overlayfs.status(path)
            if on_disk and on_disk.st_mtime_ns // SECOND <= self._stamps[path][1] // SECOND:
                outdated.append(path)
            else:
                del self._stamps[path]
        return outdated

    def save(self) -> None:
        rows = [[str(path), *stamp] for path, stamp in self._stamps.items()]
        self._file.write_text(json.dumps(rows))


def _digest(state: FileState) -> str:
    return hashlib.blake2b(state.data, digest_size=16).hexdigest()
