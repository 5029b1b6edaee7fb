"""Files in a folder that a running command can change too.

No link is followed, since the command could aim one at any folder, even between two system calls.
"""

import os
import stat
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from tandem.workspace.disk.files import MAX_FILE_BYTES, FileState, check_size

from . import fs
from .layers.staged import later_than


class TemporaryFolder:
    """Implements `TemporaryFiles`: the chat's `$TMPDIR`."""

    def __init__(self, scratch: Path, *, covers_tmp: bool) -> None:
        """`covers_tmp`: commands have it in the place of /tmp."""
        self.path = Path(os.path.realpath(scratch), "tmp")
        self._covers_tmp = covers_tmp

    def meant_by(self, name: str) -> Path | None:
        first, _, rest = name.partition("/")
        if first in ("$TMPDIR", "${TMPDIR}"):
            return self.path / rest.lstrip("/")
        if self._covers_tmp and name.startswith("/tmp/"):
            path = self.path / name.removeprefix("/tmp/").lstrip("/")
            # Any other is the machine's. An empty file may be only a mount point.
            found = fs.status(path)
            return path if found and found.st_size and not fs.is_folder(found) else None
        return None

    def read(self, path: Path) -> FileState | None:
        with ExitStack() as opened, suppress(FileNotFoundError, NotADirectoryError):
            folder = self._folder_of(path, opened, create=False)
            check_size(os.lstat(path.name, dir_fd=folder).st_size, path)
            return read(folder, path.name)
        return None

    def made(self) -> Path:
        self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.path.mkdir(exist_ok=True)
        return self.path

    def write(self, path: Path, state: FileState | None) -> None:
        self.made()
        with ExitStack() as opened:
            write(self._folder_of(path, opened, create=True), path.name, state)

    def _folder_of(self, path: Path, opened: ExitStack, *, create: bool) -> int:
        top = _open_folder(self.path, None, opened)
        return open_folders(top, path.relative_to(self.path), opened, create=create)[-1]


def open_folders(top: int, name: Path, opened: ExitStack, *, create: bool = True) -> list[int]:
    """Those above a file."""
    folders = [top]
    for part in name.parent.parts:
        if create:
            with suppress(FileExistsError):
                os.mkdir(part, dir_fd=folders[-1])
        folders.append(_open_folder(part, folders[-1], opened))
    return folders


def _open_folder(name: Path | str, parent: int | None, opened: ExitStack) -> int:
    handle = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    opened.callback(os.close, handle)
    return handle


def remove_empty(folders: list[int], name: Path) -> None:
    with suppress(OSError):  # at the first folder that holds more
        for folder, part in reversed(list(zip(folders, name.parent.parts, strict=False))):
            os.rmdir(part, dir_fd=folder)


def _status(folder: int, name: str) -> os.stat_result | None:
    with suppress(FileNotFoundError):
        return os.lstat(name, dir_fd=folder)
    return None


def _opener(folder: int) -> Callable[[str, int], int]:
    careful = os.O_NOFOLLOW | os.O_NONBLOCK
    return lambda name, flags: os.open(name, flags | careful, 0o600, dir_fd=folder)


def read(folder: int, name: str) -> FileState | None:
    """None unless it is a plain file, of a size that can be staged."""
    found = _status(folder, name)
    if not (found and stat.S_ISREG(found.st_mode) and found.st_size <= MAX_FILE_BYTES):
        return None
    with open(name, "rb", opener=_opener(folder)) as file:
        return FileState(file.read(MAX_FILE_BYTES), stat.S_IMODE(found.st_mode))


def holds(folder: int, name: str, state: FileState | None) -> bool:
    if not ((found := _status(folder, name)) and state):
        return not (found or state)
    if stat.S_ISLNK(found.st_mode):
        return state.link and os.fsencode(os.readlink(name, dir_fd=folder)) == state.data
    return (now := read(folder, name)) is not None and now.data == state.data


def write(folder: int, name: str, state: FileState | None) -> None:
    """In place where it can be, since some watchers lose a file that is replaced."""
    old = _status(folder, name)
    is_plain = (
        old
        and stat.S_ISREG(old.st_mode)
        and old.st_mode & stat.S_IWUSR
        and old.st_nlink == 1  # or the write would reach another file too
    )
    if old and not (is_plain and state and not state.link):
        os.unlink(name, dir_fd=folder)
    if state and state.link:
        os.symlink(os.fsdecode(state.data), name, dir_fd=folder)
    elif state:
        with open(name, "r+b" if is_plain else "xb", opener=_opener(folder)) as file:
            file.write(state.data)
            file.truncate()
            os.chmod(file.fileno(), state.mode)
            # Python trusts a `.pyc` whose source has the same size and second.
            is_alike = old and old.st_size == len(state.data)
            last = old.st_mtime_ns if old else 0
            modified = later_than(last) if is_alike else max(time.time_ns(), last + 1_000_000)
            os.utime(file.fileno(), ns=(modified, modified))
