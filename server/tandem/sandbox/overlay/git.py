"""Git in the sandbox: read-only, and silent about the files that commands cannot see."""

import os
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from pathlib import Path

from tandem_tools.contract import ToolError

from ..environment import sandbox_environment
from ..shared.redacted_configs import without_credentials
from .hide_git_secrets import Entry, hidden_blobs, index_entries, tree_entries, write_layer
from .mounts import Mounts

_SECONDS = 60


class Git:
    """To git, a masked or hidden file looks changed, and `git diff` would print its real text.

    So commands get a copy of the index in which those files are assumed to be unchanged. Their
    blobs are hidden too, since `git grep` and `git show :path` read those and not the files.
    """

    def __init__(
        self,
        root: Path,
        bwrap: Path,
        scratch: Path,
        homes: Sequence[Path],
        may_read: Callable[[Path], bool],
    ) -> None:
        self._may_read = may_read
        self._root = root
        self._bwrap = bwrap
        self._scratch = scratch
        self._top = _top_of(root)
        if self._top and self._top != root and any(h.is_relative_to(self._top) for h in homes):
            self._top = None  # a repository of dotfiles is part of the home folder
        self._masked: Collection[Path] = ()
        self._masked_by_top: dict[Path, set[Path]] = {}
        self._copies = 0

    def watched(self, masked: Collection[Path]) -> list[Path]:
        """The files on which `mount` depends."""
        tops = self._tops(masked)
        folders = [folder for top in tops for folder in _git_folders(top)]
        files = [folder / name for folder in folders for name in ("index", "config")]
        return [self._root / ".git", *files]

    def mount(self, mounts: Mounts, masked: Collection[Path]) -> None:
        for top, secrets in self._tops(masked).items():
            folders = _git_folders(top)
            for path in (top / ".git", *folders):
                if path.is_relative_to(self._root) and not path.is_symlink():
                    mounts.place(path, "--ro-bind", path, shows=True)
                else:
                    mounts.show(path)
            if not folders:
                continue
            outside_is_hidden = top in self._root.parents and not mounts.shows(top)
            if outside_is_hidden:
                for parent in self._root.relative_to(top).parents:
                    _show_rules(mounts, top / parent)
            self._mount_config(mounts, folders[-1] / "config")
            if (folders[0] / "index").is_file() and shutil.which("git"):
                self._mount_index(mounts, top, folders, secrets, outside_is_hidden)

    @cached_property
    def tracked_though_ignored(self) -> set[Path]:
        """Committed files that an ignore rule also matches, and their folders."""
        folders = _git_folders(self._top) if self._top and shutil.which("git") else []
        if not self._top or not folders or not (folders[0] / "index").is_file():
            return set()
        copy = self._new_file()
        shutil.copy2(folders[0] / "index", copy)
        listing = self._git(self._top, copy, "ls-files", "-z", "-ci", "--exclude-standard") or b""
        files = [self._top / os.fsdecode(name) for name in listing.split(b"\0") if name]
        return {path for file in files for path in (file, *file.parents)}

    def _tops(self, masked: Collection[Path]) -> dict[Path, set[Path]]:
        """Each repository that matters, nested ones too, with its masked files."""
        if self._top is None and (self._root / ".git").exists():
            self._top, self._masked = self._root, ()
        if masked is not self._masked:
            tops: dict[Path, set[Path]] = defaultdict(set)
            for path in masked:
                if (top := _top_of(path.parent)) and top.is_relative_to(self._top or self._root):
                    tops[top].add(path)
            own = {self._top: set[Path]()} if self._top else {}
            self._masked, self._masked_by_top = masked, own | tops
        return self._masked_by_top

    def _mount_config(self, mounts: Mounts, config: Path) -> None:
        text = config.read_bytes() if config.is_file() else b""
        if (clean := without_credentials(text)) != text:
            copy = self._new_file()
            copy.write_bytes(clean)
            mounts.place(config, "--ro-bind", copy, shows=False)

    def _mount_index(
        self, mounts: Mounts, top: Path, folders: list[Path], masked: set[Path], outside: bool
    ) -> None:
        copy = self._new_file()
        shutil.copy2(folders[0] / "index", copy)
        index = index_entries(self._git(top, copy, "ls-files", "-z", "--stage") or b"")
        head = tree_entries(self._git(top, copy, "ls-tree", "-rz", "HEAD") or b"")
        names = {entry.name for entry in (*index, *head)}
        secrets = self._secrets_among(names, top, masked)
        inside = os.fsencode(self._root.relative_to(top)) + b"/" if outside else b""
        unseen = secrets | {name for name in names if not name.startswith(inside)}
        if not unseen:
            copy.unlink()
            return
        blobs = hidden_blobs(index, head, unseen, secrets)
        self._rewrite(top, copy, blobs.entries, {entry.name for entry in index} & unseen)
        mounts.place(folders[0] / "index", "--ro-bind", copy, shows=False)
        if blobs.entries or blobs.replaced:
            layer = self._new_file()
            write_layer(layer, blobs)
            for name in ("objects", "refs"):
                real = folders[-1] / name
                if real.is_dir() and not real.is_symlink():
                    sources = ("--overlay-src", real, "--overlay-src", layer / name)
                    mounts.place(real, *sources, "--ro-overlay", shows=True)

    def _secrets_among(self, names: set[bytes], top: Path, masked: set[Path]) -> set[bytes]:
        """Masks cover the files on disk, but git also holds files that have been deleted."""
        start = os.fsencode(top) + b"/"
        gone = (top / os.fsdecode(name) for name in names if not os.path.lexists(start + name))
        denied = (path for path in gone if self._root in path.parents and not self._may_read(path))
        return names & {os.fsencode(path.relative_to(top)) for path in (*masked, *denied)}

    def _rewrite(self, top: Path, index: Path, entries: list[Entry], unseen: set[bytes]) -> None:
        """Put `entries` in the index, and have git assume that `unseen` are unchanged."""
        steps = (
            (["--index-info"], [entry.row for entry in entries]),
            (["--assume-unchanged", "--stdin"], sorted(unseen)),
        )
        for options, rows in steps:
            update = ("update-index", "--no-split-index", "-z", *options)
            if rows and self._git(top, index, *update, stdin=b"\0".join(rows) + b"\0") is None:
                raise ToolError(f"Git could not be made to overlook the hidden files in {top}.")

    def _git(self, top: Path, index: Path, *arguments: str, stdin: bytes = b"") -> bytes | None:
        # A repository's config can make git run programs, so this too stays in a sandbox.
        jail = [self._bwrap, "--ro-bind", "/", "/", "--dev", "/dev", "--unshare-all"]
        jail += ["--cap-drop", "ALL", "--die-with-parent", "--bind", index.parent, index.parent]
        options = ["-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}"]
        done = subprocess.run(
            [*jail, "git", "-C", top, *options, *arguments],
            input=stdin,
            capture_output=True,
            env=sandbox_environment() | {"GIT_INDEX_FILE": str(index)},
            timeout=_SECONDS,
        )
        return None if done.returncode else done.stdout

    def _new_file(self) -> Path:
        self._copies += 1
        self._scratch.mkdir(exist_ok=True)
        return self._scratch / str(self._copies)


def _top_of(folder: Path) -> Path | None:
    return next((top for top in (folder, *folder.parents) if os.path.exists(top / ".git")), None)


def _git_folders(top: Path) -> list[Path]:
    """A repository's own folder and then, for a worktree, the one that it shares."""
    folder = top / ".git"
    if folder.is_file():
        folder = top / os.fsdecode(folder.read_bytes()).removeprefix("gitdir:").strip()
    folders = [folder.resolve()]
    if (pointer := folder / "commondir").is_file():
        folders.append((folder / os.fsdecode(pointer.read_bytes()).strip()).resolve())
    # The project controls these pointers, so they may expose only real git folders.
    return folders if all((found / "HEAD").is_file() for found in folders) else []


def _show_rules(mounts: Mounts, folder: Path) -> None:
    for name in (".gitignore", ".gitattributes"):
        if not (folder / name).is_symlink():
            mounts.show(folder / name)
