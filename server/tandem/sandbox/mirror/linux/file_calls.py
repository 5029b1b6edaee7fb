"""Changes a file's mode, owner or times for a command, if the file is one that it may write to.

Landlock does not stop these calls, and a seccomp filter cannot see their paths.
"""

import errno
from collections.abc import Sequence

from .caller import AT_FDCWD, Caller, as_int
from .kernel import call

# The arguments of each call: `d`escriptor, `p`ath, `f`lags, and `v`alues to pass on.
# Last comes the function that makes the same change to a path.
FILE_CALLS = {
    "chmod": ("pv", "chmod"),
    "fchmod": ("dv", "chmod"),
    "fchmodat": ("dpv", "chmod"),
    "fchmodat2": ("dpvf", "chmod"),
    "chown": ("pvv", "chown"),
    "lchown": ("pvv", "chown"),
    "fchown": ("dvv", "chown"),
    "fchownat": ("dpvvf", "chown"),
    "utime": ("pv", "utime"),
    "utimes": ("pv", "utimes"),
    "futimesat": ("dpv", "utimes"),
    "utimensat": ("dpvf", "utimensat"),
}
_BYTES_OF_TIMES = {"utime": 16, "utimes": 32, "utimensat": 32}
_AT_SYMLINK_NOFOLLOW, _AT_EMPTY_PATH = 0x100, 0x1000


def change_file(caller: Caller, name: str, arguments: Sequence[int]) -> None:
    layout, function = FILE_CALLS[name]
    given = dict(zip(layout, arguments, strict=False))
    values = [value for kind, value in zip(layout, arguments, strict=False) if kind == "v"]
    flags = given.get("f", _AT_SYMLINK_NOFOLLOW if name == "lchown" else 0)
    path = caller.read_path(given["p"]) if given.get("p") else None
    if path == b"" and not flags & _AT_EMPTY_PATH:
        raise OSError(errno.ENOENT, name)
    start, follow = as_int(given.get("d", AT_FDCWD)), not flags & _AT_SYMLINK_NOFOLLOW
    with caller.writable_file(path, start, follow=follow) as file:
        if function not in _BYTES_OF_TIMES:
            call(function, file, *values)
            return
        size = _BYTES_OF_TIMES[function]
        times = caller.read(values[0], size).ljust(size, b"\0") if values[0] else None
        if function == "utimensat":
            call(function, AT_FDCWD, file, times, 0)
        else:
            call(function, file, times)
