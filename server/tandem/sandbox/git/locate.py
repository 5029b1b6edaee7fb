"""Finding a repository's folders, and reading a little of its state without running git."""

import os
from contextlib import suppress
from pathlib import Path

from tandem.workspace.disk.files import read_state


def git_folders(top: Path) -> list[Path]:
    """A repository's own folder and then, for a worktree, the one that it shares."""
    folder = top / ".git"
    if folder.is_file():
        folder = top / os.fsdecode(folder.read_bytes()).removeprefix("gitdir:").strip()
    folders = [folder.resolve()]
    if (pointer := folder / "commondir").is_file():
        folders.append((folder / os.fsdecode(pointer.read_bytes()).strip()).resolve())
    # The project controls these pointers, so they may expose only real git folders.
    return folders if all((found / "HEAD").is_file() for found in folders) else []


def stashes(git_folder: Path) -> list[bytes]:
    """Their ids, the latest last."""
    rows = (row.split() for row in text_of(git_folder / "logs/refs/stash").splitlines())
    return [row[1] for row in rows if len(row) > 1]


def text_of(file: Path) -> bytes:
    """Empty unless it is a plain file."""
    with suppress(OSError):
        if (state := read_state(file)) and not state.link:
            return state.data
    return b""
