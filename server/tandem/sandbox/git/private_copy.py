"""A copy of one repository's index and refs, which commands may change. Objects are borrowed."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from tandem.workspace.disk.files import FileState, write_state
from tandem.workspace.search.globs import escape
from tandem_tools.contract import ToolError

from ..layers import overlayfs
from ..shared.redacted_configs import without_credentials
from .hide_secrets import hidden_blobs, index_entries, tree_entries, write_placeholder
from .locate import stashes, text_of

REFUSAL = "Commits, branches and tags cannot change in the sandbox"

_SECONDS = 60
_SHARED = ("shallow", "info")
_REFS = ("packed-refs", "refs", "logs/refs")
_OWN = ("HEAD", "*_HEAD", "MERGE_M*", "index", "sharedindex.*", "logs/HEAD", "rebase-*")
_BORROWED = ("objects", "lfs/objects")
_FORMAT = re.compile(rb"(?im)^\s*objectformat\s*=\s*\w+\s*$")
_UNTRUE_OF_COPY = re.compile(rb"(?im)^\s*(worktree|refstorage)\s*=.*$")
_SETTINGS = """
[core]
    bare = false
    fsmonitor = false
    hooksPath = "{hooks}"
[gc]
    auto = 0
[maintenance]
    auto = false
"""
# Git runs this hook before any ref changes, even with --no-verify. By then a checkout or reset has
# changed the files, so the hook changes them back. A new commit, which no ref reaches, has not.
_HOOK = f"""#!/bin/sh
[ "$1" = prepared ] || exit 0
while read -r old new ref; do
    case $ref in
    refs/stash) ;;
    HEAD | refs/*)
        [ "$new" = "$(git rev-parse -q --verify "$ref")" ] && continue
        [ "$new" = "ref:$(git symbolic-ref -q "$ref")" ] && continue
        case $ref in HEAD | refs/heads/*)
            new=${{new#ref:}}
            [ "$(git rev-list -1 "$new" --not --all)" ] || git read-tree -mu "$new" HEAD
        esac 2>/dev/null
        echo "{REFUSAL}." >&2
        exit 1 ;;
    esac
done
"""


class PrivateCopy:
    """To git, a masked or hidden file looks changed, and `git diff` would print its real text.

    So in the copy's index those files are assumed to be unchanged. Their blobs are hidden too,
    since `git grep` and `git show :path` read those and not the files.

    A config can make git run programs. So git runs on the copy only while it is being made, before
    it has the repository's config and before any command has had it.
    """

    def __init__(self, top: Path, real: list[Path], folder: Path) -> None:
        self.top = top
        self.real = real
        self.git_dir = folder / "git"
        self.hooks = folder / "hooks"
        self.borrowed = {
            folder / "real" / name: real[-1] / name
            for name in _BORROWED
            if overlayfs.is_folder(overlayfs.find(real[-1], Path(name)))
        }
        """Links by which git finds the real objects, and where they lead."""
        self._first_index = folder / "first-index"
        self._copy_state(folder / "real" / "objects")
        self._index = index_entries(self._git("ls-files", "-z", "--stage") or b"")
        self._head = tree_entries(self._git("ls-tree", "-rz", "HEAD") or b"")
        self._users_stashes = set(stashes(self.git_dir))
        self._first_head = text_of(self.git_dir / "HEAD")

    def hide(self, masked: Collection[Path], root: Path, may_read: Callable[[Path], bool]) -> None:
        """Masks cover the files on disk, but git also holds files that have been deleted."""
        start = os.fsencode(self.top) + b"/"
        names = {entry.name for entry in (*self._index, *self._head)}
        gone = (self.top / os.fsdecode(n) for n in names if not os.path.lexists(start + n))
        denied = [path for path in gone if root in path.parents and not may_read(path)]
        secrets = {os.fsencode(path.relative_to(self.top)) for path in (*masked, *denied)}
        # Otherwise `git add -A` and `git stash -u` would take the placeholders.
        untracked = (f"\n/{escape(os.fsdecode(n))}\n" for n in secrets - names if b"\n" not in n)
        with (self.git_dir / "info/exclude").open("ab") as exclude:
            exclude.writelines(map(os.fsencode, untracked))
        inside = os.fsencode(root.relative_to(self.top)) + b"/" if self.top in root.parents else b""
        if unseen := (secrets & names) | {name for name in names if not name.startswith(inside)}:
            self._hide_in_index(unseen, secrets & names)

    def finish(self) -> None:
        """After this, commands may have it."""
        config = _UNTRUE_OF_COPY.sub(b"", without_credentials(text_of(self.real[-1] / "config")))
        hooks = re.sub(r'["\\]', r"\\\g<0>", str(self.hooks))
        (self.git_dir / "config").write_bytes(config + os.fsencode(_SETTINGS.format(hooks=hooks)))
        self.hooks.mkdir()
        (self.hooks / "reference-transaction").write_text(_HOOK)
        (self.hooks / "reference-transaction").chmod(0o755)
        with suppress(FileNotFoundError):
            shutil.copy2(self.git_dir / "index", self._first_index)

    def has_same_entries(self, other: "PrivateCopy") -> bool:
        return self._index == other._index

    @cached_property
    def tracked(self) -> set[str]:
        """The files in the index and their folders, relative to `top`."""
        names: set[str] = set()
        for entry in self._index:
            name = os.fsdecode(entry.name)
            while name and name not in names:
                names.add(name)
                name = name.rpartition("/")[0]
        return names

    @property
    def own_stashes(self) -> int:
        """How many stashes commands have made and not popped."""
        return len(set(stashes(self.git_dir)) - self._users_stashes)

    def undo_switch(self) -> bool:
        """Whether a command had moved HEAD in a way that the hook does not prevent."""
        if text_of(self.git_dir / "HEAD") == self._first_head:
            return False
        write_state(self.git_dir / "HEAD", FileState(self._first_head))
        with suppress(FileNotFoundError):
            write_state(self.git_dir / "index", FileState(self._first_index.read_bytes()))
        return True

    def _copy_state(self, objects: Path) -> None:
        for name in ("objects/info", "refs", "info", "logs"):
            (self.git_dir / name).mkdir(parents=True)
        has_tables = (self.real[-1] / "reftable").is_dir()
        shared = _SHARED if has_tables else (*_SHARED, *_REFS)
        for source, patterns in ((self.real[-1], shared), (self.real[0], _OWN)):
            for path in (path for pattern in patterns for path in source.glob(pattern)):
                _copy_plain_files(path, self.git_dir / path.relative_to(source))
        if has_tables:
            from .reftable import write_as_files

            write_as_files(partial(self._git, git_dir=self.real[0]), self.git_dir)
        for link, target in self.borrowed.items():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(target)
        (self.git_dir / "objects/info/alternates").write_bytes(os.fsencode(objects) + b"\n")
        formats = _FORMAT.findall(text_of(self.real[-1] / "config"))
        start = b"[core]\nrepositoryformatversion = 1\n[extensions]"
        (self.git_dir / "config").write_bytes(b"\n".join([start, *formats, b""]))

    def _hide_in_index(self, unseen: set[bytes], secrets: set[bytes]) -> None:
        blobs = hidden_blobs(self._index, self._head, unseen, secrets)
        write_placeholder(self.git_dir / "objects", blobs)
        update = ("update-index", "--no-split-index", "-z")
        indexed = sorted({entry.name for entry in self._index} & unseen)
        replace = b"update refs/replace/%b\0%b\0"
        for arguments, rows in (
            ((*update, "--index-info"), [entry.row for entry in blobs.entries]),
            ((*update, "--assume-unchanged", "--stdin"), indexed),
            ((*update, "--skip-worktree", "--stdin"), indexed),
            (
                ("update-ref", "-z", "--stdin"),
                [replace % (blob, blobs.placeholder) for blob in blobs.replaced],
            ),
        ):
            if rows and self._git(*arguments, stdin=b"\0".join(rows) + b"\0") is None:
                raise ToolError(
                    f"Git could not be made to overlook the hidden files in {self.top}."
                )

    def _git(
        self, *arguments: str, stdin: bytes = b"", git_dir: Path | None = None
    ) -> bytes | None:
        variables = {
            "PATH": os.environ.get("PATH", os.defpath),
            "GIT_DIR": str(git_dir or self.git_dir),
            "GIT_WORK_TREE": str(self.top),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_NO_LAZY_FETCH": "1",
        }
        done = subprocess.run(
            ["git", "-C", self.top, *arguments],
            input=stdin,
            capture_output=True,
            env=variables,
            timeout=_SECONDS,
        )
        return None if done.returncode else done.stdout


def _copy_plain_files(source: Path, target: Path) -> None:
    if source.is_symlink() or source.suffix == ".lock":
        return
    if source.is_dir():
        target.mkdir(exist_ok=True)
        for name in overlayfs.names_in(source):
            _copy_plain_files(source / name, target / name)
    elif source.is_file():
        with suppress(FileNotFoundError):  # the user's git may be at work
            shutil.copy2(source, target)
