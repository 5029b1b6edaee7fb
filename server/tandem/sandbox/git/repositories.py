"""The private copies of git's state that a run's commands share."""

import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from tandem.workspace.search.safe_git import repository_of

from ..layers import overlayfs
from .locate import git_folders
from .private_copy import PrivateCopy

_REFS = ("HEAD", "FETCH_HEAD", "packed-refs", "reftable", "refs", "refs/heads", "refs/tags")
_WATCHED = (*_REFS, "config", "logs/HEAD", "info/exclude")


@dataclass
class _Made:
    copy: PrivateCopy
    made_from: object
    index: object


class Repositories:
    """A copy lasts until the real repository changes, and for as long as it holds a stash."""

    def __init__(
        self,
        root: Path,
        scratch: Path,
        homes: Sequence[Path],
        may_read: Callable[[Path], bool],
    ) -> None:
        self._root = root
        self._scratch = scratch
        self._may_read = may_read
        self.top = repository_of(root)
        if self.top and self.top != root and any(h.is_relative_to(self.top) for h in homes):
            self.top = None  # a repository of dotfiles is part of the home folder
        self._masked: Collection[Path] = ()
        self._masked_by_top: dict[Path, set[Path]] = {}
        self._made: dict[Path, _Made] = {}

    @property
    def in_use(self) -> list[PrivateCopy]:
        return [made.copy for made in self._made.values()]

    def copies(self, masked: Collection[Path]) -> list[PrivateCopy]:
        """For the project's repository, and for those in it that have masked files."""
        return [copy for top in self._tops(masked) if (copy := self.copy_for(top, masked))]

    def copy_for(self, top: Path, masked: Collection[Path]) -> PrivateCopy | None:
        return self._copy_of(top, self._tops(masked).get(top, set()))

    def unlock(self) -> None:
        """After a command was killed, which may have been git."""
        for copy in self.in_use:
            overlayfs.remove(copy.git_dir / "index.lock")

    def tracks(self, path: Path) -> bool:
        """Whether the project's repository has this file, or files in this folder."""
        made = self.top and self._made.get(self.top)
        return bool(made and path.relative_to(made.copy.top).as_posix() in made.copy.tracked)

    def _copy_of(self, top: Path, secrets: set[Path]) -> PrivateCopy | None:
        if not (real := git_folders(top)):
            return None
        made_from = secrets, [_version(folder / name) for folder in real for name in _WATCHED]
        index, made = _version(real[0] / "index"), self._made.get(top)
        if made and ((made.made_from, made.index) == (made_from, index) or made.copy.own_stashes):
            return made.copy
        if not shutil.which("git"):
            return None
        self._scratch.mkdir(exist_ok=True)
        copy = PrivateCopy(top, real, Path(tempfile.mkdtemp(dir=self._scratch)))
        # Editors run `git status` all the time, which rewrites the index and changes no entry.
        if made and made.made_from == made_from and made.copy.has_same_entries(copy):
            overlayfs.remove(copy.git_dir.parent)
            made.index = index
            return made.copy
        copy.hide(secrets, self._root, self._may_read)
        copy.finish()
        self._made[top] = _Made(copy, made_from, index)
        return copy

    def _tops(self, masked: Collection[Path]) -> dict[Path, set[Path]]:
        if self.top is None and (self._root / ".git").exists():
            self.top, self._masked = self._root, ()
        if masked is not self._masked:
            tops: dict[Path, set[Path]] = defaultdict(set)
            for path in masked:
                if (top := repository_of(path.parent)) and top.is_relative_to(
                    self.top or self._root
                ):
                    tops[top].add(path)
            own = {self.top: set[Path]()} if self.top else {}
            self._masked, self._masked_by_top = masked, own | tops
        return self._masked_by_top


def _version(path: Path) -> tuple[int, int] | None:
    found = overlayfs.status(path)
    return found and (found.st_ino, found.st_ctime_ns)
