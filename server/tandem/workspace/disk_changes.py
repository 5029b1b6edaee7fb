"""What a command changes on the real disk, with the text from before, so that it can be undone."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from .disk.files import FileState
from .disk.replace import state_at
from .search.gitignore import Ignores
from .search.safe_git import git, git_bytes, safe_options
from .stage import Change, Stage
from .view_fingerprint import files_on_disk

_MOST_FILES = 2_000
_MOST_BYTES = 32 * 2**20

_Stamp = tuple[int, int, int]
"""A file's modification time, size and change time."""


class DiskChanges:
    """Made before a command. Ignored files count only if they are in `also`. It blocks.

    Git has the text of the files that match its index. Of the rest, those that changed last are
    read now, up to a limit.
    """

    def __init__(self, root: Path, also: Collection[Path]) -> None:
        self._root, self._also = root, also
        self._listing = listing = self._list()
        self._in_git = {} if _within_limits(listing, listing) == [*listing] else self._clean_files()
        newest = sorted(listing, key=lambda name: (name not in self._in_git, listing[name]))[::-1]
        self._before = _read([*also, *(root / name for name in _within_limits(newest, listing))])

    def since(self) -> tuple[list[Change], list[Path]]:
        """The changes, and the other files that changed, whose text before or after is unknown."""
        before, listing = self._listing, self._list()
        names = sorted({name for name, _ in before.items() ^ listing.items()})
        readable = [self._root / name for name in _within_limits(names, before | listing)]
        new = _read([*self._also, *readable])
        old = {self._root / name: None for name in names if name not in before}
        old |= self._from_git([name for name in names if self._root / name in new]) | self._before
        known = sorted(old.keys() & new)
        unknown = [
            path for name in names if (path := self._root / name) not in old or path not in new
        ]
        return [
            Change(path, old[path], new[path]) for path in known if old[path] != new[path]
        ], unknown

    def _list(self) -> dict[str, _Stamp]:
        files = files_on_disk(Ignores(self._root, Stage()))
        return {name: (s.st_mtime_ns, s.st_size, s.st_ctime_ns) for name, s in files}

    def _clean_files(self) -> dict[str, list[str]]:
        """The mode and blob of each file that git knows to be unchanged without reading it."""
        options = safe_options(self._root)
        dirty = options and git(
            self._root, *options, "diff-files", "-z", "--name-only", "--relative"
        )
        rows = "" if dirty is None else git(self._root, "ls-files", "-z", "-v", "--stage") or ""
        unsure = set(str(dirty).split("\0"))
        split = (row.partition("\t") for row in rows.split("\0") if row.startswith("H 100"))
        return {name: facts.split()[1:3] for facts, _, name in split if name not in unsure}

    def _from_git(self, names: list[str]) -> dict[Path, FileState | None]:
        names = [n for n in names if n in self._in_git and self._root / n not in self._before]
        wanted = "".join(f"{self._in_git[name][1]}\n" for name in names).encode()
        if not (names and (printed := git_bytes(self._root, "cat-file", "--batch", stdin=wanted))):
            return {}
        found, start = dict[Path, FileState | None](), 0
        for name in names:
            end = printed.index(b"\n", start)
            size = printed[start:end].split()[-1]
            start = end + 1 + (int(size) + 1 if size.isdigit() else 0)
            # With another size, a filter or other line ends stand between the file and its blob.
            if size == b"%d" % self._listing[name][1]:
                mode = int(self._in_git[name][0], 8) & 0o777
                found[self._root / name] = FileState(printed[end + 1 : start - 1], mode)
        return found


def _within_limits(names: Iterable[str], listing: dict[str, _Stamp]) -> list[str]:
    chosen, room = list[str](), _MOST_BYTES
    for name in names:
        if len(chosen) < _MOST_FILES and (size := listing[name][1]) <= room:
            chosen.append(name)
            room -= size
    return chosen


def _read(paths: Iterable[Path]) -> dict[Path, FileState | None]:
    states: dict[Path, FileState | None] = {}
    for path in paths:
        with suppress(OSError):
            states[path] = state_at(path)
    return states
