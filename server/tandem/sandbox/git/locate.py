"""Finding a repository's folders, and reading a little of its state without running git."""

import os
import re
from contextlib import suppress
from pathlib import Path

from tandem.workspace.disk.files import read_state

_STASH = re.compile(rb"(?m)^[0-9a-f]+ ([0-9a-f]+) .*\n")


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
