"""Git's index as plain data, so that changes to one index can be made to another. It blocks."""

import hashlib
import os
import tempfile
from collections.abc import Mapping
from dataclasses import field, replace
from pathlib import Path

from tandem.frozen import Frozen
from tandem.workspace.search.safe_git import git_bytes, safe_options
from tandem_tools.contract import ToolError

Rows = list[str]
"""A name's entries, each as `MODE BLOB STAGE`. A conflict has several, and a missing name none."""
Entries = dict[str, Rows]
IndexChanges = dict[str, tuple[Rows, Rows]]
"""Each name's entries before and after."""

INTENDED = "100644 intent-to-add 0"
"""The row of a file after `git add -N`. Git lists that as if an empty file had been added."""


class Git(Frozen):
    """Runs git in `top`, without any program that the repository names."""

    top: Path
    environment: Mapping[str, str] = field(default_factory=dict[str, str])
    """Empty for the user's own repository."""

    def __call__(self, *arguments: str, stdin: bytes = b"") -> bytes | None:
        return git_bytes(self.top, *arguments, stdin=stdin, environment=self.environment)

    def must(self, *arguments: str, stdin: bytes = b"") -> bytes:
        if (printed := self(*arguments, stdin=stdin)) is None:
            command = next(word for word in arguments if word[0] != "-" and "=" not in word)
            advice = "If no other git is at work there, remove its index.lock."
            raise ToolError(f"`git {command}` failed in {self.top}. {advice}")
        return printed

    def using(self, **variables: Path) -> "Git":
        paths = {name: str(path) for name, path in variables.items()}
        return replace(self, environment={**self.environment, **paths})

    def names(self, *arguments: str) -> list[str]:
        """What a command prints with `-z`."""
        return os.fsdecode(self(*arguments) or b"").split("\0")[:-1]

    def entries(self) -> Entries:
        found: Entries = {}
        for row in self.names("ls-files", "-z", "--stage"):
            facts, _, name = row.partition("\t")
            found.setdefault(name, []).append(facts)
        return found

    def with_intents(self, entries: Entries) -> Entries:
        """`entries`, with the files of `git add -N` told apart from empty ones."""
        if not entries:
            return entries
        like = blob_of(next(iter(entries.values()))[0])
        empty = object_id(b"", like)
        if not (unsure := [name for name, rows in entries.items() if blob_of(rows[0]) == empty]):
            return entries
        options = ("-z", "--cached", "--name-only", "--ita-invisible-in-index")
        added = set(self.names("diff-index", *options, object_id(b"", like, b"tree")))
        return entries | {name: [INTENDED] for name in unsure if name not in added}

    def tree(self, commit: str) -> Entries:
        rows = (row.partition("\t") for row in self.names("ls-tree", "-rz", commit))
        return {name: ["{0} {2} 0".format(*facts.split())] for facts, _, name in rows}

    def set_entries(self, entries: Entries) -> None:
        # Writing an index can run filters. Only the user's repository has any.
        options = [] if self.environment else safe_options(self.top) or []
        no_object = "0" * len(self.must("hash-object", "--stdin").strip())
        rows = [
            f"{row}\t{name}\0"
            for name, new in entries.items()
            for row in (f"0 {no_object} 0", *new)
            if row != INTENDED
        ]
        self.must(*options, "update-index", "-z", "--index-info", stdin=os.fsencode("".join(rows)))
        if intended := [name for name, new in entries.items() if new == [INTENDED]]:
            self._intend(intended, options)

    def state(self) -> str:
        """A digest of the `HEAD` commit, the stashes and the index's entries."""
        parts = (
            self("rev-parse", "--verify", "-q", "HEAD"),
            self("rev-list", "-g", "refs/stash", "--"),
            self("ls-files", "-z", "--stage"),
        )
        return hashlib.sha256(b"\n\n".join(part or b"" for part in parts)).hexdigest()

    def _intend(self, names: list[str], options: list[str]) -> None:
        """Only `git add` can do this, and it wants to see files of those names."""
        with tempfile.TemporaryDirectory() as folder:
            for name in names:
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).touch()
            self.must(*options, f"--work-tree={folder}", "add", "-Nf", "--ignore-removal", ":/")


def changes_between(before: Entries, after: Entries) -> IndexChanges:
    names = (name for name in before.keys() | after if before.get(name) != after.get(name))
    return {name: (before.get(name, []), after.get(name, [])) for name in names}


def still_fitting(changes: IndexChanges, git: Git) -> IndexChanges:
    """Those whose entries in that index are as the change found them."""
    now = git.with_intents(git.entries()) if changes else {}
    return {name: (old, new) for name, (old, new) in changes.items() if now.get(name, []) == old}


def make_changes(changes: IndexChanges, git: Git) -> None:
    if fitting := still_fitting(changes, git):
        git.set_entries({name: new for name, (_, new) in fitting.items()})


def reverse(changes: IndexChanges) -> IndexChanges:
    return {name: (new, old) for name, (old, new) in changes.items()}


def blob_of(row: str) -> str:
    return row.split()[1]


def object_id(data: bytes, like: str, kind: bytes = b"blob") -> str:
    """`like` is any id from the same repository, whose length tells the hash function."""
    algorithm = "sha256" if len(like) == 64 else "sha1"
    stored = b"%b %d\0%b" % (kind, len(data), data)
    return hashlib.new(algorithm, stored, usedforsecurity=False).hexdigest()
