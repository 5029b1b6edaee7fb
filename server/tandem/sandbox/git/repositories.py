"""A chat's private copies of git's state, and what its commands did to the index in them."""

import hashlib
import os
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tandem.workspace.disk.files import FileState, read_state, stamp_at, write_state
from tandem.workspace.folders import Folders
from tandem.workspace.search.safe_git import git_folders, repository_of

from .. import fs
from .index import Git, IndexChanges, blob_of, object_id, still_fitting
from .private_copy import LASTING, CopyFolder, PrivateCopy, text_of

_REFS = ("HEAD", "FETCH_HEAD", "packed-refs", "reftable")
_WATCHED = (*_REFS, "config", "config.worktree", "logs/HEAD", "logs/refs/stash", "info/exclude")
_LOCK_SECONDS = 2


@dataclass
class _Made:
    copy: PrivateCopy
    made_from: object
    index: object


class Repositories:
    """Serves one run. A copy is renewed for its first command, and when the real one changes.

    The copies are kept in `folder`. `histories` is a folder that all of the project's chats share.
    """

    def __init__(
        self,
        view: Folders,
        folder: Path,
        histories: Path,
        homes: Sequence[Path],
        may_read: Callable[[Path], bool],
    ) -> None:
        self._view, self._folder, self._histories = view, folder, histories
        self._may_read = may_read
        self.tops = {each: top for each in view if (top := _repository_around(each, homes))}
        """The repository of each of the view's folders that has one. Folders may share one."""
        self._masked: Collection[Path] = ()
        self._masked_by_top: dict[Path, set[Path]] = {}
        self._made: dict[Path, _Made] = {}

    @property
    def in_use(self) -> list[PrivateCopy]:
        return [made.copy for made in self._made.values()]

    def copies(self, masked: Collection[Path], inner: Collection[Path]) -> list[PrivateCopy]:
        """For the folders' repositories, and for the `inner` ones in them."""
        tops = dict.fromkeys([*self._tops(masked), *sorted(inner)])
        return [copy for top in tops if (copy := self.copy_for(top, masked))]

    def copy_for(self, top: Path, masked: Collection[Path]) -> PrivateCopy | None:
        return self._copy_of(top, self._tops(masked).get(top, set()))

    def unlock(self) -> None:
        """After a command was killed, which may have been git."""
        for copy in self.in_use:
            fs.remove(copy.git_dir / "index.lock")

    def forget(self, dropped: Collection[Path]) -> None:
        """What commands did to the index for these must not be committed later. It blocks."""
        for copy in self.in_use if dropped else ():
            copy.forget_index_changes(dropped)

    def tracks(self, path: Path) -> bool:
        """Whether its folder's repository has this file, or files in this folder."""
        top = next((top for each, top in self.tops.items() if path.is_relative_to(each)), None)
        made = top and self._made.get(top)
        return bool(made and path.relative_to(made.copy.top).as_posix() in made.copy.tracked)

    def _copy_of(self, top: Path, secrets: set[Path]) -> PrivateCopy | None:
        if not (real := git_folders(top)):
            return None
        # Git replaces a ref by a rename, which changes its folder.
        refs = (inner for folder in real for inner, _, _ in os.walk(folder / "refs"))
        watched = (*(folder / name for folder in real for name in _WATCHED), *refs)
        made_from = secrets, [*map(stamp_at, watched)]
        index, made = stamp_at(real[0] / "index"), self._made.get(top)
        # Editors run `git status` all the time, which rewrites the index and changes no entry.
        if (
            made
            and made.made_from == made_from
            and (made.index == index or Git(top).entries() == made.copy.entries)
        ):
            made.index = index
            return made.copy
        if not shutil.which("git"):
            return None
        place = os.fsencode(os.path.relpath(top, self._view.root))
        name = hashlib.sha256(place).hexdigest()[:16]
        copy = PrivateCopy(top, real, self._folder / name)
        copy.renew(
            secrets, self._view, self._may_read, self._histories / f"git-history-{name}.json"
        )
        (copy.folder / "top").write_bytes(place)
        self._made[top] = _Made(copy, made_from, index)
        return copy

    def _tops(self, masked: Collection[Path]) -> dict[Path, set[Path]]:
        for each in self._view:
            if each not in self.tops and (each / ".git").exists():
                self.tops[each], self._masked = each, ()
        if masked is not self._masked:
            tops: dict[Path, set[Path]] = defaultdict(set)
            for path in masked:
                top = repository_of(path.parent)
                if top and (top in self.tops.values() or self._view.top_of(top)):
                    tops[top].add(path)
            own = {top: set[Path]() for top in self.tops.values()}
            self._masked, self._masked_by_top = masked, own | tops
        return self._masked_by_top


def _repository_around(folder: Path, homes: Sequence[Path]) -> Path | None:
    """A repository of dotfiles is part of the home folder, and does not count."""
    top = repository_of(folder)
    return None if top and top != folder and any(h.is_relative_to(top) for h in homes) else top


def copies_folder(scratch: Path) -> Path:
    """Within a chat's sandbox folder."""
    return scratch / "git"


def stored_copies(root: Path, scratch: Path) -> Iterator[CopyFolder]:
    for file in copies_folder(scratch).glob("*/top"):
        yield CopyFolder(Path(os.path.normpath(root / os.fsdecode(text_of(file)))), file.parent)


def share_copies(root: Path, scratch: Path, target: Path, *, with_index: bool) -> None:
    """Give the chat whose folder is `target` the objects that commands made, which tools such as
    Jujutsu refer to. Its next command renews the rest.
    """
    for copy in stored_copies(root, scratch):
        other = CopyFolder(copy.top, copies_folder(target) / copy.folder.name)
        fs.remove(other.folder)
        for name in LASTING:
            _link_files(copy.git_dir, name, other.git_dir)
        if with_index and copy.first.exists():  # a chat has none until its first command
            shutil.copytree(copy.first, other.first)
            write_state(other.git_dir / "index", FileState(text_of(copy.git_dir / "index")))
        write_state(other.folder / "top", FileState(text_of(copy.folder / "top")))


def _link_files(git_dir: Path, name: str, target: Path) -> None:
    """A job may be changing `git_dir`, and `fwalk` follows no link even then."""
    with suppress(FileNotFoundError):
        for folder, _, files, descriptor in os.fwalk(git_dir / name):
            (place := target / Path(folder).relative_to(git_dir)).mkdir(parents=True)
            for file in files:
                os.link(file, place / file, src_dir_fd=descriptor, follow_symlinks=False)


def forget_index_changes(root: Path, scratch: Path, paths: Collection[Path] | None = None) -> None:
    """What `git add` took of edits that are gone must not be committed later."""
    for copy in stored_copies(root, scratch):
        copy.forget_index_changes(paths)


def offer_index_changes(
    copy: CopyFolder, may_read: Callable[[Path], bool], may_write: Callable[[Path], bool]
) -> tuple[IndexChanges, list[Path]]:
    """Those that can be made to the real index, and the files that are left out.

    This puts the objects that they need in the real repository.
    """

    def is_allowed(path: Path, rows: list[str]) -> bool:
        """A file that commands may not write can still be added as the user has it."""
        if not may_read(path) or may_write(path):
            return may_read(path)
        with suppress(OSError):
            state = read_state(path)
            blobs = list(map(blob_of, rows))
            return (
                blobs == [object_id(state.data, blob) for blob in blobs[:1]] if state else not rows
            )
        return False

    real, made = Git(copy.top), copy.index_changes()
    changes = still_fitting(made, real) if made and _is_unlocked(copy.top) else {}
    changes = {n: (old, new) for n, (old, new) in changes.items() if is_allowed(copy.top / n, new)}
    files = (row for _, new in changes.values() for row in new if not row.startswith("160000"))
    if wanted := "".join(f"{blob}\n" for blob in map(blob_of, files) if blob.isalnum()):
        answers = real.must("cat-file", "--batch-check", stdin=wanted.encode()).splitlines()
        missing = (row.split()[0] + b"\n" for row in answers if row.endswith(b" missing"))
        pack = copy.git.must("pack-objects", "-q", "--stdout", stdin=b"".join(missing))
        real.must("unpack-objects", "-q", stdin=pack)
        _hand_over_large_files(copy)
    return changes, [copy.top / name for name in made.keys() - changes]


def _is_unlocked(top: Path) -> bool:
    """An editor's git holds the lock for a moment, and a git that was killed leaves it."""
    deadline = time.monotonic() + _LOCK_SECONDS
    while any((folder / "index.lock").exists() for folder in git_folders(top)[:1]):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def _hand_over_large_files(copy: CopyFolder) -> None:
    """Git LFS keeps them beside git's objects, each under the hash of its content."""
    own, real = copy.git_dir / "lfs/objects", git_folders(copy.top)[-1] / "lfs/objects"
    for file in own.glob("*/*/*"):
        name = file.relative_to(own)
        if not (real / name).exists() and fs.find(copy.git_dir, "lfs/objects" / name):
            data = text_of(file)
            if hashlib.sha256(data).hexdigest() == file.name:
                (real / name).parent.mkdir(parents=True, exist_ok=True)
                (real / name).write_bytes(data)
