"""Recognizing a folder after it has been renamed."""

import ctypes
import os
import struct
import sys
from pathlib import Path

_AT_FDCWD = -100
_STATX_BTIME = 0x800
_STATX_BYTES, _BTIME_OFFSET = 256, 80


def folder_identity(folder: Path) -> str | None:
    """Its inode and time of creation; None if it is gone, or its file system keeps no such time.

    The inode alone would not do, since a new folder often gets that of one just deleted.
    """
    try:
        status = os.stat(folder)
    except OSError:
        return None
    created = (
        _creation_time_on_linux(folder)
        if sys.platform == "linux"
        else getattr(status, "st_birthtime", 0)
    )
    return f"{status.st_ino} {created}" if created else None


def _creation_time_on_linux(folder: Path) -> int:
    """In nanoseconds; 0 if unknown. Python has no call for this on Linux."""
    statx = getattr(ctypes.CDLL(None), "statx", None)
    result = ctypes.create_string_buffer(_STATX_BYTES)
    if statx is None or statx(_AT_FDCWD, os.fsencode(folder), 0, _STATX_BTIME, result) != 0:
        return 0
    (known,) = struct.unpack_from("I", result)
    seconds, nanoseconds = struct.unpack_from("qI", result, _BTIME_OFFSET)
    return seconds * 10**9 + nanoseconds if known & _STATX_BTIME else 0
