"""The change that a review reads: a chat's stage, the uncommitted changes, or a branch."""

import asyncio
import os
from collections.abc import Collection
from pathlib import Path

from tandem.errors import ConfigError, Refused
from tandem.wording import one_line
from tandem.workspace.disk.files import FileState
from tandem.workspace.search.safe_git import git, git_bytes, repository_of, safe_options
from tandem.workspace.stage import Change
from tandem.workspace.text.file_text import FileText
from tandem.workspace.view import ProjectView

from ..frontend import UnderReview

MOST_FILES = 2_000
_LINK = b"120000"


async def change_to_review(view: ProjectView, base: str | None) -> UnderReview:
    if base is None and (staged := (await view.pending()).changes):
        return UnderReview("the staged edits", await asyncio.to_thread(_as_text, staged))
    if repository_of(view.root) is None:
        raise Refused("There is nothing to review: nothing is staged, and this is no git project.")
    commit = await asyncio.to_thread(_start_of, view.root, base)
    paths = await asyncio.to_thread(_changed_on_disk, view.root, commit)
    unsaved = [path for path in await view.overlay() if path.is_relative_to(view.root)]
    paths.update(path for path in unsaved if not view.is_ignored(path))
    if len(paths) > MOST_FILES:
        raise Refused(f"{len(paths):,} files have changed, and a review takes {MOST_FILES:,}.")
    old = await asyncio.to_thread(_committed, view.root, commit, paths)
    now = await view.read_layers_of(paths)
    changes = [Change(path, old.get(path), now[path].state) for path in sorted(now)]
    what = f"the changes since {one_line(base)}" if base else "the uncommitted changes"
    if not (changes := await asyncio.to_thread(_as_text, changes)):
        advice = "" if base else " `--base REF` reviews a branch."
        raise Refused(f"There is nothing to review in {what}.{advice}")
    unread = [view.name_of(path) for path in sorted(paths - now.keys())]
    return UnderReview(what, changes, base, commit, unread)


def _start_of(root: Path, base: str | None) -> str:
    """The commit to compare with. Empty if the repository has none yet."""

    def commit_named(name: str) -> str:
        options = "--verify", "--quiet", "--end-of-options"
        return (git(root, "rev-parse", *options, f"{name}^{{commit}}") or "").strip()

    if base is None:
        return commit_named("HEAD")
    if "\0" in base or not (commit := commit_named(base)):
        raise ConfigError(f"base: git knows no branch or commit `{one_line(base)}`.")
    if not (fork := git(root, "merge-base", commit, "HEAD")):
        raise ConfigError(f"base: `{one_line(base)}` shares no history with this branch.")
    return fork.strip()


def _changed_on_disk(root: Path, commit: str) -> set[Path]:
    names = "--name-only", "--no-renames", "--relative", "--ignore-submodules=all", "-z"
    tracked = ("diff", *names, commit, "--") if commit else ("ls-files", "-z")
    untracked = "ls-files", "--others", "--exclude-standard", "-z"
    options, listing = safe_options(root), ""
    for command in (tracked, untracked):
        if options is None or (printed := git(root, *options, *command, seconds=60)) is None:
            raise Refused("git could not list the changes. See what `git status` says.")
        listing += printed
    return {root / name for name in listing.split("\0") if name and not name.endswith("/")}


def _committed(root: Path, commit: str, paths: Collection[Path]) -> dict[Path, FileState]:
    if not commit:
        return {}
    tree = git_bytes(root, "ls-tree", "-r", "-z", commit)
    entries = (each.split(b"\t", 1) for each in (tree or b"").split(b"\0") if each)
    found = {root / os.fsdecode(name): about.split() for about, name in entries}
    wanted = {path: found[path] for path in paths if path in found and found[path][1] == b"blob"}
    objects = b"".join(name + b"\n" for _, _, name in wanted.values())
    printed = git_bytes(root, "cat-file", "--batch=%(objectsize)", stdin=objects)
    states, at = dict[Path, FileState](), 0
    for path, (mode, _, _) in wanted.items():
        start = (printed or b"").find(b"\n", at) + 1
        if printed is None or not (size := printed[at : start - 1]).isdigit():
            tree = None  # as in a partial clone
            break
        at = start + int(size) + 1
        states[path] = FileState(printed[start : at - 1], int(mode, 8) & 0o777, mode == _LINK)
    if tree is None:
        raise Refused(f"git could not read the files of commit {commit[:12]}.")
    return states


def _as_text(changes: Collection[Change]) -> list[Change]:
    """As Read shows files, so that neither git's line ends nor an encoding hides the change."""

    def shown(state: FileState | None, path: Path) -> FileState | None:
        if state is None or state.link:
            return state and FileState(state.data, 0o777, link=True)
        text = FileText.decode(state.data, path)
        plain = f"(binary, {len(state.data):,} bytes)\n" if text.binary else text.plain
        is_program = state.mode & 0o100 and os.name != "nt"
        return FileState(plain.encode(errors="replace"), 0o755 if is_program else 0o644)

    texts = (Change(c.path, shown(c.base, c.path), shown(c.new, c.path)) for c in changes)
    return [each for each in texts if each.base != each.new]
