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
    "connect": (42, 203),
    "listen": (50, 201),
    "sendto": (44, 206),
    "sendmsg": (46, 211),
    "sendmmsg": (307, 269),
}
# Later calls change attributes in new ways. Programs do without a call that is missing.
_LAST_KNOWN = 462
_MISSING = ("add_key", "request_key", "keyctl", "io_uring_setup")
_SET_FLAGS_IOCTLS = (0x40086602, 0x401C5820)

_LOAD, _AND, _IF_EQUAL, _IF_GREATER, _RETURN = 0x20, 0x54, 0x15, 0x25, 0x06
_NUMBER, _ARCH, _ARGUMENTS = 0, 4, 16
_NOTIFY, _FAIL = 0x7FC00000, 0x00050000
_SET_MODE_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 1 << 3, 1 << 5
_SOCKET_TYPE_BITS, _MSG_FASTOPEN = 0xF, 0x20000000


def _step(operation: int, value: int, *, yes: int = 0, no: int = 0) -> bytes:
    """`yes` and `no` are how many steps a test skips."""
    return struct.pack("HBBI", operation, yes, no, value)


def _return(action: int) -> bytes:
    return _step(_RETURN, action)


_ALLOW, _REFUSE = _return(0x7FFF0000), _return(_FAIL | errno.EACCES)


def numbers() -> dict[str, int]:
    column = MACHINES[os.uname().machine][1]
    return {name: n for name, row in _NUMBERS.items() if (n := row[column]) is not None}


def program(version: int, supervised: Iterable[str], *, network: bool, sockets: bool) -> bytes:
    """`version` is Landlock's. The `supervised` calls wait for an answer from the listener.

    `sockets` says whether the listener can listen and connect for the command.
    """
    rules = {name: _return(_FAIL | errno.EOPNOTSUPP) for name in _NUMBERS if "xattr" in name}
    rules |= dict.fromkeys(_MISSING, _return(_FAIL | errno.ENOSYS))
    rules |= dict.fromkeys(supervised, _return(_NOTIFY))
    rules["ioctl"] = _argument(1) + _choose(dict.fromkeys(_SET_FLAGS_IOCTLS, _REFUSE), _ALLOW)
    if version < landlock.STOPS_SIGNALS:
        rules["kill"] = _return(_NOTIFY)
        rules["pidfd_send_signal"] = _return(_FAIL | errno.ENOSYS)
    rules |= _socket_rules(version >= landlock.STOPS_UNIX_SOCKETS, network, sockets)

    unknown = _return(_FAIL | errno.ENOSYS)
    code = _load(_ARCH) + _step(_IF_EQUAL, MACHINES[os.uname().machine][0], yes=1) + unknown
    code += _load(_NUMBER) + _step(_IF_GREATER, _LAST_KNOWN, no=1) + unknown
    by_number = {number: rules[name] for name, number in numbers().items() if name in rules}
    return code + _choose(by_number, _ALLOW)


def install(code: bytes) -> int:
    """Returns the listener's descriptor."""
    steps = ctypes.create_string_buffer(code, len(code))
    header = struct.pack("HP", len(code) // 8, ctypes.addressof(steps))
    flags = _NEW_LISTENER | _WAIT_KILLABLE
    return call("syscall", numbers()["seccomp"], _SET_MODE_FILTER, flags, header)


def _socket_rules(guards_unix: bool, network: bool, supervised: bool) -> dict[str, bytes]:
    """A stream reaches nothing without `connect` or `listen`. Other sockets can."""
    kind = _argument(1) + _step(_AND, _SOCKET_TYPE_BITS)
    stream = kind + _choose({socket.SOCK_STREAM: _ALLOW, socket.SOCK_SEQPACKET: _ALLOW}, _REFUSE)
    protocol = _argument(2) + _choose({0: _ALLOW, socket.IPPROTO_TCP: _ALLOW}, _REFUSE)
    internet = _ALLOW if network else kind + _choose({socket.SOCK_STREAM: protocol}, _REFUSE)
    local = _ALLOW if guards_unix else stream
    families: dict[int, bytes] = {socket.AF_INET: internet, socket.AF_INET6: internet}
    families[socket.AF_NETLINK] = _ALLOW
    families[socket.AF_UNIX] = local if guards_unix or supervised else _REFUSE
    rules = {"socket": _argument(0) + _choose(families, _REFUSE), "socketpair": local}
    if supervised:
        rules["listen"] = _return(_NOTIFY)
    if supervised and not (network and guards_unix):
        rules["connect"] = _return(_NOTIFY)
    if not network:
        rules = dict.fromkeys(("listen", "connect"), _return(_FAIL | errno.ENETUNREACH)) | rules
        for name, flags in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3)):  # these can connect
            fast_open = _argument(flags) + _step(_AND, _MSG_FASTOPEN)
            rules[name] = fast_open + _choose({0: _ALLOW}, _REFUSE)
    return rules


def _argument(number: int) -> bytes:
    """Loads its lower half."""
    return _load(_ARGUMENTS + 8 * number)


def _load(offset: int) -> bytes:
    return _step(_LOAD, offset)


def _choose(branches: Mapping[int, bytes], otherwise: bytes) -> bytes:
    """By the value that is loaded. Each branch must end the program."""
    tests = (_step(_IF_EQUAL, value, no=len(code) // 8) + code for value, code in branches.items())
    return b"".join(tests) + otherwise
