"""What a file has besides its bytes and its mode: owner, group, extended attributes and ACLs."""

import errno
import os
import sys
from pathlib import Path

from tandem.frozen import Frozen

# These are signatures of the content, which the kernel maintains.
_NOT_COPIED = ("security.ima", "security.evm")


class Metadata(Frozen):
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
