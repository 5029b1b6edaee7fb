"""A seccomp filter for what Landlock does not stop. The numbers are from Linux's headers."""

import ctypes
import errno
import os
import socket
import struct
from collections.abc import Iterable, Mapping

from . import landlock
from .kernel import call

# For each machine: its AUDIT_ARCH, and its column in `_NUMBERS`.
MACHINES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}
_NUMBERS: Mapping[str, tuple[int, int | None]] = {
    "chmod": (90, None),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
    "chown": (92, None),
    "fchown": (93, 55),
    "lchown": (94, None),
    "fchownat": (260, 54),
    "utime": (132, None),
    "utimes": (235, None),
    "futimesat": (261, None),
    "utimensat": (280, 88),
    "setxattr": (188, 5),
    "lsetxattr": (189, 6),
    "fsetxattr": (190, 7),
    "removexattr": (197, 14),
    "lremovexattr": (198, 15),
    "fremovexattr": (199, 16),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "io_uring_setup": (425, 425),
    "ioctl": (16, 29),
    "kill": (62, 129),
    "pidfd_send_signal": (424, 424),
    "seccomp": (317, 277),
    "socket": (41, 198),
    "socketpair": (53, 199),
}
# Later calls change attributes in new ways. Programs do without a call that is missing.
_LAST_KNOWN = 462
_MISSING = ("add_key", "request_key", "keyctl", "io_uring_setup")
_SET_FLAGS_IOCTLS = (0x40086602, 0x401C5820)

_LOAD, _AND, _IF_EQUAL, _IF_GREATER, _RETURN = 0x20, 0x54, 0x15, 0x25, 0x06
_NUMBER, _ARCH, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24
_ALLOW, _NOTIFY, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
_SET_MODE_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 1 << 3, 1 << 5
_SOCKET_TYPE_BITS = 0xF


def numbers() -> dict[str, int]:
    column = MACHINES[os.uname().machine][1]
    return {name: n for name, row in _NUMBERS.items() if (n := row[column]) is not None}


def program(version: int, supervised: Iterable[str], *, network: bool) -> bytes:
    """`version` is Landlock's. The `supervised` calls wait for an answer from the listener."""
    refuse = _FAIL | errno.EACCES
    families = [socket.AF_NETLINK, *([socket.AF_INET, socket.AF_INET6] if network else [])]
    rules = {name: _return(_FAIL | errno.EOPNOTSUPP) for name in _NUMBERS if "xattr" in name}
    rules |= dict.fromkeys(_MISSING, _return(_FAIL | errno.ENOSYS))
    rules |= dict.fromkeys(supervised, _return(_NOTIFY))
    rules["ioctl"] = _load(_SECOND_ARGUMENT) + _choose(_SET_FLAGS_IOCTLS, refuse, _ALLOW)
    if version < landlock.STOPS_SIGNALS:
        rules["kill"] = _return(_NOTIFY)
        rules["pidfd_send_signal"] = _return(_FAIL | errno.ENOSYS)
    if version >= landlock.STOPS_UNIX_SOCKETS:
        families.append(socket.AF_UNIX)
    else:  # a pair of datagram sockets can still send to any other
        kind = _load(_SECOND_ARGUMENT) + _step(_AND, _SOCKET_TYPE_BITS)
        connected = (socket.SOCK_STREAM, socket.SOCK_SEQPACKET)
        rules["socketpair"] = kind + _choose(connected, _ALLOW, refuse)
    rules["socket"] = _load(_FIRST_ARGUMENT) + _choose(families, _ALLOW, refuse)

    unknown = _return(_FAIL | errno.ENOSYS)
    code = _load(_ARCH) + _step(_IF_EQUAL, MACHINES[os.uname().machine][0], yes=1) + unknown
    code += _load(_NUMBER) + _step(_IF_GREATER, _LAST_KNOWN, no=1) + unknown
    for name, number in numbers().items():
        if rule := rules.get(name):
            code += _step(_IF_EQUAL, number, no=len(rule) // 8) + rule
    return code + _return(_ALLOW)


def install(code: bytes) -> int:
    """Returns the listener's descriptor."""
    steps = ctypes.create_string_buffer(code, len(code))
    header = struct.pack("HP", len(code) // 8, ctypes.addressof(steps))
    flags = _NEW_LISTENER | _WAIT_KILLABLE
    return call("syscall", numbers()["seccomp"], _SET_MODE_FILTER, flags, header)


def _step(operation: int, value: int, *, yes: int = 0, no: int = 0) -> bytes:
    """`yes` and `no` are how many steps a test skips."""
    return struct.pack("HBBI", operation, yes, no, value)


def _load(offset: int) -> bytes:
    return _step(_LOAD, offset)


def _return(action: int) -> bytes:
    return _step(_RETURN, action)


def _choose(values: Iterable[int], if_among: int, otherwise: int) -> bytes:
    tests = (_step(_IF_EQUAL, value, no=1) + _return(if_among) for value in values)
    return b"".join(tests) + _return(otherwise)
