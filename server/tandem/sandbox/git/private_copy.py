"""A copy of one repository's state, which commands may change. Objects are borrowed."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Collection
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import islice
from pathlib import Path

from tandem.workspace.disk.files import FileState, read_state, write_state
from tandem.workspace.folders import Folders
from tandem.workspace.search.gitignore import Repository
from tandem.workspace.search.globs import escape

from .. import fs
from ..environment import without_credentials
from .hide_secrets import blobs_in_history, hide, write_placeholder
from .index import Entries, Git, IndexChanges, changes_between, make_changes

REFUSAL = "Commits, branches and tags cannot change in the sandbox"

_STASH = re.compile(rb"(?m)^[0-9a-f]+ ([0-9a-f]+) .*\n")
_SHARED = ("shallow", "info")
_REFS = ("packed-refs", "refs", "logs/refs")
_OWN = ("HEAD", "*_HEAD", "MERGE_M*", "index", "sharedindex.*", "logs/HEAD", "rebase-*")
_BORROWED = ("objects", "lfs/objects")
LASTING = ("objects", "lfs")
"""What commands add to these stays when the copy is renewed."""
# Whatever else a repository's folder holds belongs to a tool, as the key of git-crypt does.
_GITS = (
    *(*_SHARED, *_REFS, *_OWN, *LASTING, "[A-Z]*", "config*", "*.lock", "gc.*", "*credential*"),
    *("logs", "hooks", "modules", "worktrees", "reftable", "remotes", "branches", "rr-cache"),
    *("commondir", "gitdir", "lost-found"),
)
_MOST_TOOL_FILES, _MOST_TOOL_BYTES = 200, 10**7

_FORMAT = re.compile(rb"(?im)^\s*objectformat\s*=\s*\w+\s*$")
_UNTRUE_OF_COPY = re.compile(rb"(?im)^\s*(worktree|refstorage)\s*=.*$")
_SETTINGS = """
[core]
    bare = false
    fsmonitor = false
    splitIndex = false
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


class CopyFolder:
    """The copy as it is stored. Its methods block.

    Commands have `git_dir`, and a config there could make git run programs. So Tandem runs git on
    `first`, which is the copy as it was last made, and only lends it their index and objects.
    """

    def __init__(self, top: Path, folder: Path) -> None:
        self.top, self.folder = top, folder
        self.git_dir, self.first = folder / "git", folder / "first"
        self.git = self._git_on(self.first).using(GIT_OBJECT_DIRECTORY=self.git_dir / "objects")

    def index_changes(self) -> IndexChanges:
        """What commands have done to the index."""
        now = text_of(self.git_dir / "index")
        if not (now and self.first.exists()) or now == text_of(self.first / "index"):
            return {}
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            (index := Path(folder, "index")).write_bytes(now)
            theirs = self.git.using(GIT_INDEX_FILE=index)
            if theirs("ls-files", "--unmerged") is None:
                return {}  # it is damaged, which must not pass for empty
            changes = changes_between(*(g.with_intents(g.entries()) for g in (self.git, theirs)))
        # What the user had added must not leave their index for a stash that they cannot see.
        for stash in self.own_stashes:
            stashed = changes_between(self.git.tree(f"{stash}^1"), self.git.tree(f"{stash}^2"))
            for name in stashed.keys() & changes:
                if changes[name][1] == stashed[name][0]:
                    del changes[name]
        hidden = set(text_of(self.first / "hidden").decode().split())
        return {
            name: (old, new)
            for name, (old, new) in changes.items()
            if hidden.isdisjoint(" ".join(new).split())
        }

    def forget_index_changes(self, paths: Collection[Path] | None = None) -> None:
        """Put the entries of those files and folders, or all, back as they were."""
        changes, gone = self.index_changes(), {self.top} if paths is None else {*paths}
        kept = {
            name: rows
            for name, rows in changes.items()
            if gone.isdisjoint([self.top / name, *(self.top / name).parents])
        }
        if kept == changes:
            return
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            index = Path(folder, "index")
            with suppress(FileNotFoundError):
                shutil.copy2(self.first / "index", index)
            make_changes(kept, self.git.using(GIT_INDEX_FILE=index))
            _move(index, self.git_dir / "index", Path(folder, "old"))

    @property
    def own_stashes(self) -> list[str]:
        """Those that commands have made and not popped, the latest last."""
        users = stashes(self.first)
        return [stash for stash in stashes(self.git_dir) if stash not in users]

    def _git_on(self, git_dir: Path) -> Git:
        variables = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"}
        return Git(self.top, variables).using(GIT_DIR=git_dir, GIT_WORK_TREE=self.top)


class PrivateCopy(CopyFolder):
    """To git, a masked or hidden file looks changed, and `git diff` would print its real text.

    So in the copy's index those files are assumed to be unchanged. Their blobs are hidden too,
    since `git grep`, `git log -p` and `git show :path` read those and not the files.
    """

    def __init__(self, top: Path, real: list[Path], folder: Path) -> None:
        super().__init__(top, folder)
        self.real = real
        self.hooks = folder / "hooks"
        self.borrowed = {
            folder / "real" / name: real[-1] / name
            for name in _BORROWED
            if fs.is_folder(fs.find(real[-1], Path(name)))
        }
        """Links by which git finds the objects that it may only read, and where they lead."""
        self.borrowed[folder / "real/masks"] = folder / "masks"
        self.entries: Entries = {}
        """Those of the real index."""

    def renew(
        self, masked: Collection[Path], view: Folders, may_read: Callable[[Path], bool], cache: Path
    ) -> None:
        """Copy the real state, keeping the objects, stashes and index entries of commands.

        It is put together elsewhere and then moved in, since a job may be using `git_dir`.
        """
        self._set_up_folder()
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            new, first, old = (Path(folder, name) for name in ("new", "first", "old"))
            git = self._git_on(new)
            self._copy_state(new)
            self.entries = git.entries()
            hidden = self._hide(git, new, masked, view, may_read, cache)
            for name in ("refs", "logs/refs"):
                (first / name).mkdir(parents=True)
            for name in ("HEAD", "config", "index", "logs/refs/stash"):
                _copy_plain_files(new / name, first / name)
            (first / "hidden").write_text("\n".join(hidden))
            make_changes(self.index_changes(), git)
            self._add_own_stashes(new)
            self._copy_tools_state(new, view.root, may_read)
            self._write_config(new)
            old.mkdir()
            self._move_in(new, old)
            _move(first, self.first, old / "first")

    @cached_property
    def tracked(self) -> set[str]:
        """The files in the index and their folders, relative to `top`."""
        names: set[str] = set()
        for name in self.entries:
            while name and name not in names:
                names.add(name)
                name = name.rpartition("/")[0]
        return names

    def undo_switch(self) -> bool:
        """Whether a command had moved HEAD in a way that the hook does not prevent."""
        if text_of(self.git_dir / "HEAD") == (head := text_of(self.first / "HEAD")):
            return False
        write_state(self.git_dir / "HEAD", FileState(head))
        self.forget_index_changes()
        return True

    def _set_up_folder(self) -> None:
        for folder in (self.git_dir, self.hooks):
            folder.mkdir(parents=True, exist_ok=True)
        write_placeholder(self.folder / "masks")
        (self.hooks / "reference-transaction").write_text(_HOOK)
        (self.hooks / "reference-transaction").chmod(0o755)
        for link, target in self.borrowed.items():
            if link.resolve() != target.resolve():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.unlink(missing_ok=True)
                link.symlink_to(target)

    def _copy_state(self, new: Path) -> None:
        for name in ("objects/info", "refs", "info", "logs"):
            (new / name).mkdir(parents=True)
        has_tables = (self.real[-1] / "reftable").is_dir()
        shared = _SHARED if has_tables else (*_SHARED, *_REFS)
        for source, patterns in ((self.real[-1], shared), (self.real[0], _OWN)):
            for path in (path for pattern in patterns for path in source.glob(pattern)):
                _copy_plain_files(path, new / path.relative_to(source))
        with suppress(OSError):  # the user's own ignore file is hidden with their home folder
            users = Repository(self.top).settings.files[-1].read_bytes()
            (new / "info/exclude").write_bytes(users + b"\n" + text_of(new / "info/exclude"))
        if has_tables:
            _write_refs_as_files(self._git_on(self.real[0]), new)
        stores = (os.fsencode(self.folder / "real" / name) for name in ("objects", "masks"))
        (new / "objects/info/alternates").write_bytes(b"\n".join([*stores, b""]))
        formats = _FORMAT.findall(text_of(self.real[-1] / "config"))
        start = b"[core]\nrepositoryformatversion = 1\n[extensions]"
        (new / "config").write_bytes(b"\n".join([start, *formats, b""]))
        if any(new.glob("sharedindex.*")):
            self._git_on(new).must("update-index", "--no-split-index")

    def _hide(
        self,
        git: Git,
        new: Path,
        masked: Collection[Path],
        view: Folders,
        may_read: Callable[[Path], bool],
        cache: Path,
    ) -> set[str]:
        """Masks cover the files on disk, but git also holds files that have been deleted."""
        parts = [each.relative_to(self.top) for each in view if self.top in each.parents]
        inside = ("",) if view.top_of(self.top) else tuple(f"{p.as_posix()}/" for p in parts)
        secrets = {path.relative_to(self.top).as_posix() for path in masked}

        def is_secret(name: str) -> bool:
            """Outside the view, only the last part of a name tells."""
            is_inside = name.startswith(inside)
            return not may_read(
                self.top / name if is_inside else view.root / os.path.basename(name)
            )

        head = git.tree("HEAD")
        names = self.entries.keys() | head
        gone = (name for name in names if not os.path.lexists(f"{self.top}/{name}"))
        secrets.update(name for name in gone if name.startswith(inside) and is_secret(name))
        # Otherwise `git add -A` and `git stash -u` would take the placeholders.
        untracked = (f"\n/{escape(name)}\n" for name in secrets - names if "\n" not in name)
        with (new / "info/exclude").open("ab") as exclude:
            exclude.writelines(map(os.fsencode, untracked))
        unseen = secrets | {name for name in names if not name.startswith(inside)}
        return hide(
            git, self.entries, head, unseen, secrets, blobs_in_history(git, is_secret, cache)
        )

    def _add_own_stashes(self, new: Path) -> None:
        if own := self.own_stashes:
            rows = stashes(new) | {stash: stashes(self.git_dir)[stash] for stash in own}
            write_state(new / "logs/refs/stash", FileState(b"".join(rows.values())))
            write_state(new / "refs/stash", FileState(f"{own[-1]}\n".encode()))

    def _copy_tools_state(self, new: Path, root: Path, may_read: Callable[[Path], bool]) -> None:
        for real in reversed(self.real):
            for name in fs.names_in(real):
                is_gits = any(fnmatchcase(name, pattern) for pattern in _GITS)
                if not is_gits and may_read(root / name) and _is_small(real / name):
                    _copy_plain_files(real / name, new / name)

    def _write_config(self, new: Path) -> None:
        config = (
            text_of(self.real[-1] / "config") + b"\n" + text_of(self.real[0] / "config.worktree")
        )
        config = _UNTRUE_OF_COPY.sub(b"", without_credentials(config))
        hooks = re.sub(r'["\\]', r"\\\g<0>", str(self.hooks))
        (new / "config").write_bytes(config + os.fsencode(_SETTINGS.format(hooks=hooks)))

    def _move_in(self, new: Path, old: Path) -> None:
        """Commands may have left links in `git_dir`, so none is followed."""
        names = {*os.listdir(new), *os.listdir(self.git_dir)}.difference(LASTING)
        if not fs.is_folder(fs.status(self.git_dir / "objects")):
            names.add("objects")
        for name in names:
            _move(new / name, self.git_dir / name, old / name)
        if "objects" not in names:
            objects = os.open(self.git_dir / "objects", os.O_RDONLY | os.O_NOFOLLOW)
            try:
                with suppress(FileNotFoundError):
                    os.rename("info", old / "objects", src_dir_fd=objects)
                os.rename(new / "objects/info", "info", dst_dir_fd=objects)
            finally:
                os.close(objects)


def _move(source: Path, target: Path, trash: Path) -> None:
    """Either may be missing."""
    for old, new in ((target, trash), (source, target)):
        with suppress(FileNotFoundError):
            old.rename(new)


def _is_small(path: Path) -> bool:
    files = [path, *islice(path.rglob("*"), _MOST_TOOL_FILES)]
    size = sum(found.st_size for found in map(fs.status, files) if found)
    return len(files) <= _MOST_TOOL_FILES and size <= _MOST_TOOL_BYTES


def _copy_plain_files(source: Path, target: Path) -> None:
    if source.is_symlink() or source.suffix == ".lock":
        return
    if source.is_dir():
        target.mkdir(exist_ok=True)
        for name in fs.names_in(source):
            _copy_plain_files(source / name, target / name)
    elif source.is_file():
        with suppress(FileNotFoundError):  # the user's git may be at work
            shutil.copy2(source, target)


def _write_refs_as_files(git: Callable[..., bytes | None], git_dir: Path) -> None:
    """Git can keep refs in tables, but Tandem reads only plain files.

    `git` runs on the real repository. Of the reflogs, only that of the stash is kept.
    """
    refs = git("for-each-ref", "--format=%(objectname) %(refname)")
    (git_dir / "packed-refs").write_bytes(refs or b"")
    branch = git("symbolic-ref", "-q", "HEAD")
    head = b"ref: " + branch if branch else git("rev-parse", "HEAD")
    (git_dir / "HEAD").write_bytes(head or b"")

    entry = "--format=%H %gn <%ge> %ct +0000%x09%gs"
    stashes = git("log", "-g", "--no-show-signature", entry, "refs/stash", "--") or b""
    log, previous = b"", b""
    for row in reversed(stashes.splitlines()):
        stash = row.partition(b" ")[0]
        log += b"%b %b\n" % (previous or b"0" * len(stash), row)
        previous = stash
    (git_dir / "logs/refs").mkdir()
    (git_dir / "logs/refs/stash").write_bytes(log)


def stashes(git_folder: Path) -> dict[str, bytes]:
    """Each one's row in the log, by its id. The latest is last."""
    rows = _STASH.finditer(text_of(git_folder / "logs/refs/stash"))
    return {row[1].decode(): row[0] for row in rows}


def text_of(file: Path) -> bytes:
    """Empty unless it is a plain file."""
    with suppress(OSError):
        if (state := read_state(file)) and not state.link:
            return state.data
    return b""
