"""Tells that nothing in a folder has changed, with one `lstat` for each entry and no listing."""

import os
import stat
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

from tandem.workspace.disk.files import is_settled

# Not `stamp_of`, since this way no Python runs for each file.
_stamp = attrgetter("st_ino", "st_size", "st_mode", "st_mtime_ns", "st_ctime_ns")


@dataclass(slots=True)
class FolderStamps:
    """A folder's own stamp changes when a name comes or goes, and a file's when it is written."""

    _path: str
    _files: list[bytes]
    _folders: list[str]
    _digest: int

    @staticmethod
    def of(
        path: str,
        own: os.stat_result,
        listing: Mapping[str, os.stat_result],
        folders: Collection[str],
        now: int,
    ) -> "FolderStamps | None":
        """None if something is so fresh that another change might not show.

        `own` was taken before `listing`, and `now` before both. `folders` are those of interest.
        """
        files = {name: each for name, each in listing.items() if not stat.S_ISDIR(each.st_mode)}
        if not all(is_settled(each, now) for each in (own, *files.values())):
            return None
        names = [*map(os.fsencode, files)]
        return FolderStamps(path, names, [*folders], _digest(own, files.values()))

    def folders_if_unchanged(self, path: str) -> dict[str, os.stat_result] | None:
        """What is in those may still have changed."""
        if path != self._path:
            return None
        try:
            handle = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        except OSError:
            return None
        try:
            status_of = partial(os.lstat, dir_fd=handle)
            if _digest(os.fstat(handle), map(status_of, self._files)) != self._digest:
                return None
            return {name: status_of(name) for name in self._folders}
        except OSError:
            return None
        finally:
            os.close(handle)


def _digest(own: os.stat_result, files: Iterable[os.stat_result]) -> int:
    return hash((_stamp(own), *map(_stamp, files)))
