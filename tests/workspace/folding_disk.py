"""Mounts a folder so that it ignores case and accents' forms, but keeps them, as on a Mac.

Usage: folding_disk.py FOLDER MOUNT_POINT
"""

import os
import sys
import unicodedata
from contextlib import suppress
from pathlib import Path

import fusepy

_STATUS = ("mode", "ino", "nlink", "uid", "gid", "size", "rdev", "blocks")
_SPACE = ("bsize", "frsize", "blocks", "bfree", "bavail", "files", "ffree", "favail", "namemax")
_ON_A_PATH = ("mknod", "mkdir", "rmdir", "unlink", "readlink", "chmod", "open")


def _key(name):
    return unicodedata.normalize("NFC", name).casefold()


class FoldingDisk(fusepy.Operations):
    use_ns = True

    def __init__(self, folder):
        self._folder = Path(folder)

    def __call__(self, operation, path, *arguments):
        """Each operation gets the stored path. An open file that was deleted has none."""
        stored = path and self._stored(path)
        if operation in _ON_A_PATH:
            return getattr(os, operation)(stored, *arguments)
        return super().__call__(operation, stored, *arguments)

    def _stored(self, path):
        stored = self._folder
        for name in Path(path).parts[1:]:
            with suppress(OSError):
                name = {_key(each): each for each in os.listdir(stored)}.get(_key(name), name)
            stored /= name
        return stored

    def getattr(self, path, handle=None):
        status = os.lstat(path) if path else os.fstat(handle)
        times = {f"st_{kind}time": getattr(status, f"st_{kind}time_ns") for kind in "acm"}
        return times | {f"st_{name}": getattr(status, f"st_{name}") for name in _STATUS}

    def statfs(self, path):
        return {f"f_{name}": getattr(os.statvfs(self._folder), f"f_{name}") for name in _SPACE}

    def readdir(self, path, handle):
        return [(name, self.getattr(path / name), 0) for name in (".", "..", *os.listdir(path))]

    def rename(self, source, name):
        target = self._stored(name)
        source.rename(target.with_name(Path(name).name) if target == source else target)

    def symlink(self, path, target):
        path.symlink_to(target)

    def link(self, path, existing):
        path.hardlink_to(self._stored(existing))

    def chown(self, path, user, group):
        os.lchown(path, user, group)

    def utimens(self, path, times):
        os.utime(path, ns=times, follow_symlinks=False)

    def create(self, path, mode):
        return os.open(path, os.O_CREAT | os.O_RDWR, mode)

    def truncate(self, path, size, handle=None):
        os.truncate(path or handle, size)

    def read(self, path, size, offset, handle):
        return os.pread(handle, size, offset)

    def write(self, path, data, offset, handle):
        return os.pwrite(handle, data, offset)

    def release(self, path, handle):
        os.close(handle)


if __name__ == "__main__":
    os.umask(0)
    uncached = {"attr_timeout": 0, "entry_timeout": 0}
    options = {"foreground": True, "nothreads": True, "use_ino": True, "hard_remove": True}
    fusepy.FUSE(FoldingDisk(sys.argv[1]), sys.argv[2], **options, **uncached)
