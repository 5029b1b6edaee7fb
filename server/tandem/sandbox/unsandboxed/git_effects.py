"""What a commit, checkout or stash did with the staged edits that were written out. It blocks."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from tandem.workspace.disk.files import FileState
from tandem.workspace.disk.replace import state_at
from tandem.workspace.search.safe_git import git, repository_of

from .write_out_record import Entry

_Tree = dict[Path, str]
"""The id of each file's blob."""


@dataclass
class GitEffects:
    """Git's text stays on disk in all of these files."""

    committed: list[Entry] = field(default_factory=list[Entry])
    stashed: list[Entry] = field(default_factory=list[Entry])
    replaced: list[Entry] = field(default_factory=list[Entry])
    """By a checkout or reset."""

    @property
    def paths(self) -> set[Path]:
        return {entry.path for entry in (*self.committed, *self.stashed, *self.replaced)}


class GitWatch:
    """Made before a command, for the repositories that hold these files."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._tops = {folder: repository_of(folder) for folder in {path.parent for path in paths}}
        self._before = {top: _Repository(top) for top in set(self._tops.values()) if top}

    def is_stashed(self, path: Path, state: FileState | None) -> bool:
        top = self._tops.get(path.parent)
        return bool(top and self._before[top].stash_holds(path, state))

    def effects(self, entries: Iterable[Entry]) -> GitEffects:
        found, after = GitEffects(), {top: _Repository(top) for top in self._before}
        for entry in entries:
            top = self._tops.get(entry.path.parent)
            if top and after[top].position != self._before[top].position:
                _sort(entry, self._before[top], after[top], found)
        return found


def _sort(entry: Entry, before: "_Repository", after: "_Repository", found: GitEffects) -> None:
    path = entry.path
    try:
        now = state_at(path)
    except OSError:
        return
    old, new = before.head_tree.get(path), after.head_tree.get(path)
    is_gits = _is_blob(now, new) if new else now is None and old is not None
    # A hook may have formatted the file on its way into the commit.
    if is_gits and old != new and (now == entry.written or after.committed_on == before.head):
        found.committed.append(entry)
    elif now == entry.written:
        return
    elif after.stashes != before.stashes and after.stash_holds(path, entry.written):
        found.stashed.append(entry)
    elif is_gits or now == entry.before:
        found.replaced.append(entry)


class _Repository:
    """At the moment when this is made."""

    def __init__(self, top: Path) -> None:
        self._top = top
        self.head = (git(top, "rev-parse", "--verify", "-q", "HEAD") or "").strip()
        self.stashes = (git(top, "rev-list", "-g", "refs/stash", "--") or "").split()
        # Its time tells of a command that left HEAD and came back.
        options = ("--no-show-signature", "--date=raw", "--format=%gd %gs")
        self._latest_moves = git(top, "log", "-g", "-5", *options, "HEAD", "--") or ""
        self.position = self.head, self.stashes, self._latest_moves

    @cached_property
    def committed_on(self) -> str | None:
        """The parent of HEAD, if a commit is what last moved it."""
        if not self._latest_moves.partition("} ")[2].startswith("commit"):
            return None
        return (git(self._top, "rev-parse", "--verify", "-q", f"{self.head}^") or "").strip()

    @cached_property
    def head_tree(self) -> _Tree:
        return self._tree(self.head) if self.head else {}

    def stash_holds(self, path: Path, state: FileState | None) -> bool:
        return any(
            _is_blob(state, files[path]) if path in files else state is None and path in base
            for base, files in self._stash_trees
        )

    @cached_property
    def _stash_trees(self) -> list[tuple[_Tree, _Tree]]:
        """The commit that each of the latest was made on, and its files, untracked ones too."""
        return [
            (self._tree(f"{stash}^1"), self._tree(stash) | self._tree(f"{stash}^3"))
            for stash in self.stashes[:3]
        ]

    def _tree(self, commit: str) -> _Tree:
        rows = (git(self._top, "ls-tree", "-r", "-z", commit) or "").split("\0")[:-1]
        split = (row.split("\t", 1) for row in rows)
        return {self._top / name: about.split()[2] for about, name in split}


def _is_blob(state: FileState | None, id: str) -> bool:
    if state is None:
        return False
    algorithm = "sha1" if len(id) == 40 else "sha256"
    # Git may store a file with other line ends than it has on disk.
    return any(
        hashlib.new(algorithm, b"blob %d\0%b" % (len(data), data)).hexdigest() == id
        for data in {state.data, state.data.replace(b"\r\n", b"\n")}
    )
