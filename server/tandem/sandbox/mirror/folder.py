"""Where a chat's copies are.

They are not in Tandem's state folder, since that lies under the home folder. Tools look for their
config files in every folder above a project, and give up on one that they may not read.
"""

import hashlib
import os
import stat
import sys
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path

from filelock import FileLock

from tandem_tools.contract import ToolError

from .. import fs

_ON_DISK = "/var/tmp"


class MirrorFolder:
    """It is locked while it is in use, so that one which a crash left can be removed."""

    def __init__(self, scratch: Path) -> None:
        base = users_folder()
        with FileLock(base / "lock", thread_local=False):
            _remove_unlocked(base)
            # Build output records its path, so a chat gets the same one each time if it can.
            chat = hashlib.sha256(os.fsencode(scratch)).hexdigest()[:10]
            self.path = next(p for n in count() if not (p := base / f"{chat}{n}").exists())
            self.servers = self.path / "servers"
            self.servers.mkdir(parents=True)
            self._lock = FileLock(self.path / "lock", thread_local=False)
            self._lock.acquire()

    def link(self, target: Path) -> Path:
        """A short path for a folder, and one without spaces."""
        target.mkdir(exist_ok=True)
        if not (link := self.path / target.name).is_symlink():
            link.symlink_to(target)
        return link

    def emptied(self, number: int) -> list[Path]:
        """A home, a temporary folder and a list of servers, for the copy with that number alone."""
        fs.remove(parent := self.path / f"{number}-isolated")
        folders = [parent / name for name in ("home", "tmp", "servers")]
        for folder in folders:
            folder.mkdir(parents=True)
        return folders

    def remove(self) -> None:
        for name in set(fs.names_in(self.path)) - {"lock"}:
            fs.remove(self.path / name)
        # Or another process, looking for abandoned copies, could find the folder half gone.
        with FileLock(self.path.with_name("lock"), thread_local=False):
            fs.remove(self.path)
            self._lock.release()


def remove_abandoned_copies() -> None:
    """Those that a crash left, of any chat."""
    with suppress(OSError, ToolError):
        if sys.platform != "win32" and _users_place().exists():
            base = users_folder()
            with FileLock(base / "lock", thread_local=False):
                _remove_unlocked(base)


def _remove_unlocked(base: Path) -> None:
    for other in filter(Path.is_dir, base.iterdir()):
        with suppress(TimeoutError), FileLock(other / "lock", blocking=False):
            fs.remove(other)


def _users_place() -> Path:
    parent = _ON_DISK if os.access(_ON_DISK, os.W_OK) else tempfile.gettempdir()
    return Path(os.path.realpath(parent), f"tandem-{os.getuid()}")


def users_folder() -> Path:
    base = _users_place()
    base.mkdir(mode=0o700, exist_ok=True)
    status = base.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise ToolError(f"{base} is not yours alone, so no project can be copied there. Remove it")
    return base
