"""Calls into the C library that Python has no function for."""

import ctypes
import os
import struct
from functools import cache

_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION_3 = 0x20080522


def call(name: str, *arguments: int | bytes | None) -> int:
    """Raises `OSError` if it fails."""
    wide = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    result: int = getattr(_library(), name)(*wide)
    if result == -1:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
    return result


def drop_privileges() -> None:
    """For good, and for root too. Landlock and seccomp require it."""
    call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    call("capset", struct.pack("Ii", _CAPABILITY_VERSION_3, 0), bytes(24))


@cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)
