"""The system calls for replacing a file that another program may be saving, metadata included."""

import errno
import os
import signal
import sys
from collections.abc import Generator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from tandem.frozen import Frozen

_AT_FDCWD = -100
_RENAME_NOREPLACE = 1
_RENAME_EXCHANGE = 2
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP)

# These are signatures of the content, which the kernel maintains.
_NOT_COPIED = ("security.ima", "security.evm")


def exchange(one: Path, other: Path) -> bool:
    """Swap two files in one step. False if the system or the file system cannot."""
    return _rename(one, other, _RENAME_EXCHANGE)


def rename_if_absent(source: Path, destination: Path) -> None:
    """Raises `FileExistsError` rather than replace anything."""
    if not _rename(source, destination, _RENAME_NOREPLACE):
        if os.path.lexists(destination):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(destination))
        os.rename(source, destination)


def is_open_for_writing(path: Path) -> bool:
    """Whether a program holds this regular file open for writing. False if that is unknown."""
    if sys.platform != "linux":
        return False
    import fcntl

    handle = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    try:
        _lease(handle, fcntl.F_RDLCK)  # refused while there is a writer
        _lease(handle, fcntl.F_UNLCK)
    except OSError as error:
        return error.errno == errno.EAGAIN
    finally:
        os.close(handle)
    return False


@contextmanager
def exclusively(handle: int) -> Generator[None]:
    """Make programs that open this file wait. It has no effect if one has it open already."""
    if sys.platform != "linux":
        yield
        return
    import fcntl

    with suppress(OSError):
        _lease(handle, fcntl.F_WRLCK)
    try:
        yield
    finally:
        with suppress(OSError):
            _lease(handle, fcntl.F_UNLCK)


def _lease(handle: int, kind: int) -> None:
    if sys.platform == "linux":
        import fcntl

        # A lease's holder gets a signal when the file is opened. The default one would be fatal.
        fcntl.fcntl(handle, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(handle, fcntl.F_SETLEASE, kind)


def _rename(source: Path, destination: Path, flags: int) -> bool:
    import ctypes

    renameat2 = _renameat2()
    if renameat2 is None:
        return False
    if renameat2(_AT_FDCWD, os.fsencode(source), _AT_FDCWD, os.fsencode(destination), flags) == 0:
        return True
    code = ctypes.get_errno()
    if code in _UNSUPPORTED:
        return False
    raise OSError(code, os.strerror(code), str(destination))


@cache
def _renameat2() -> Any:
    import ctypes

    if sys.platform != "linux":
        return None
    return getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)


class Metadata(Frozen):
    """A file's owner, group, extended attributes and ACLs."""

    owner: int
    group: int
    attributes: dict[str, bytes]
    """Linux keeps ACLs among these. Python cannot read them on other systems."""


def read_metadata(path: Path) -> Metadata:
    status = os.lstat(path)
    return Metadata(status.st_uid, status.st_gid, _attributes(path))


def write_metadata(path: Path, wanted: Metadata) -> None:
    """Set the mode afterwards, since a new owner or ACL can change it."""
    found = read_metadata(path)
    if sys.platform != "win32" and (found.owner, found.group) != (wanted.owner, wanted.group):
        os.chown(path, wanted.owner, wanted.group, follow_symlinks=False)
    if sys.platform == "linux":
        for name in found.attributes.keys() - wanted.attributes.keys():
            os.removexattr(path, name, follow_symlinks=False)  # inherited from the folder
        # An ACL goes last, since it may take away the right to set the others.
        for name in sorted(wanted.attributes, key=lambda name: name.startswith("system.")):
            if found.attributes.get(name) != wanted.attributes[name]:
                os.setxattr(path, name, wanted.attributes[name], follow_symlinks=False)


def _attributes(path: Path) -> dict[str, bytes]:
    if sys.platform != "linux":
        return {}
    try:
        names = os.listxattr(path, follow_symlinks=False)
    except OSError as error:
        if error.errno == errno.ENOTSUP:
            return {}
        raise
    copied = (name for name in names if name not in _NOT_COPIED)
    return {name: os.getxattr(path, name, follow_symlinks=False) for name in copied}
