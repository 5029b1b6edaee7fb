"""Commands write to the disk that the journal is on, and must leave it room."""

import os
from pathlib import Path

_SPARE_BYTES = 32_000_000
_SPARE_FILES = 1_000


def has_room(folder: Path, size: int = 0) -> bool:
    """Whether the folder's disk can take `size` more bytes and still have some to spare."""
    disk = os.statvfs(folder)
    # A small disk spares a quarter. One that does not count its files reports a total of 0.
    spare_bytes = min(_SPARE_BYTES, disk.f_blocks * disk.f_frsize // 4)
    spare_files = min(_SPARE_FILES, disk.f_files // 4)
    return disk.f_bavail * disk.f_frsize - size >= spare_bytes and disk.f_favail >= spare_files
