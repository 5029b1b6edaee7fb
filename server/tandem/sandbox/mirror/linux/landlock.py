"""Landlock limits which files a process can open. The numbers are from `linux/landlock.h`."""

import os
import stat
import struct
from collections.abc import Iterable

from .kernel import call

# Landlock's versions, by what each added.
STOPS_TRUNCATE = 3  # Linux 6.2
STOPS_SIGNALS = 6  # Linux 6.12
STOPS_UNIX_SOCKETS = 9  # Linux 7.1

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_MAKE_DEVICE = 1 << 6 | 1 << 11
_TRUNCATE = 1 << 14
_UP_TO_TRUNCATE = (1 << 15) - 1
_RESOLVE_UNIX = 1 << 16
_FOR_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS = 3


def version() -> int:
    """0 if there is no Landlock."""
    try:
        return call("syscall", _CREATE_RULESET, None, 0, _ASK_VERSION)
    except OSError:
        return 0


def ruleset(version: int, readable: Iterable[str], writable: Iterable[str]) -> int:
    """A descriptor for `restrict_self`. A right to a folder covers all that is under it."""
    handled = _UP_TO_TRUNCATE | (_RESOLVE_UNIX if version >= STOPS_UNIX_SOCKETS else 0)
    scoped = _SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS if version >= STOPS_SIGNALS else 0
    attributes = struct.pack("QQQ", handled, 0, scoped)
    rules = call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
    for path in readable:
        _allow(rules, path, _EXECUTE | _READ_FILE | _READ_DIR)
    for path in writable:
        _allow(rules, path, handled & ~_MAKE_DEVICE)
    return rules


def restrict_self(rules: int) -> None:
    call("syscall", _RESTRICT_SELF, rules, 0)


def _allow(rules: int, path: str, rights: int) -> None:
    try:
        handle = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except OSError:
        return  # it has gone, or is out of this user's reach anyway
    try:
        if not stat.S_ISDIR(os.fstat(handle).st_mode):
            rights &= _FOR_FILES
        call("syscall", _ADD_RULE, rules, _PATH_BENEATH, struct.pack("=Qi", rights, handle), 0)
    finally:
        os.close(handle)
