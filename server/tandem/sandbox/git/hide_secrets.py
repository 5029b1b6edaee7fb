"""Keeps git from printing its own copies of the files that commands may not read.

Text that is only in the index is taken out of the commands' copy of the index. Text that is in
HEAD as well cannot be, or the file would look changed, so a replace ref swaps in a placeholder.
"""

import hashlib
import zlib
from pathlib import Path
from typing import NamedTuple

from tandem.frozen import Frozen

from ..layers.secrets_layer import PLACEHOLDER

_FILE_MODE = b"100644"
_PLACEHOLDER_OBJECT = b"blob %d\0%b" % (len(PLACEHOLDER), PLACEHOLDER)


class Entry(NamedTuple):
    name: bytes
    mode: bytes
    blob: bytes
    stage: bytes = b"0"

    @property
    def row(self) -> bytes:
        """As `git update-index --index-info` reads it."""
        return b"%b %b %b\t%b" % (self.mode, self.blob, self.stage, self.name)


class HiddenBlobs(Frozen):
    entries: list[Entry]
    """What to put in the index, each in place of the entries of its name."""
    replaced: set[bytes]
    """The blobs that read as the placeholder."""
    placeholder: bytes


def index_entries(listing: bytes) -> list[Entry]:
    """From `git ls-files -z --stage`."""
    return [Entry(name, mode, blob, stage) for (mode, blob, stage), name in _rows(listing)]


def tree_entries(listing: bytes) -> list[Entry]:
    """From `git ls-tree -rz`."""
    return [Entry(name, mode, blob) for (mode, _, blob), name in _rows(listing)]


def hidden_blobs(
    index: list[Entry], head: list[Entry], unseen: set[bytes], secrets: set[bytes]
) -> HiddenBlobs:
    """`unseen` are the names that commands cannot read, and `secrets` those in the project."""
    algorithm = "sha256" if len((index or head)[0].blob) == 64 else "sha1"
    placeholder = (
        hashlib.new(algorithm, _PLACEHOLDER_OBJECT, usedforsecurity=False).hexdigest().encode()
    )
    committed = {entry.name: entry for entry in head if entry.name in unseen}
    changed = {e.name for e in index if e.name in unseen and e != committed.get(e.name)}
    entries = [
        committed.get(name, Entry(name, _FILE_MODE, placeholder)) for name in sorted(changed)
    ]
    # A blob that a readable file shares is no secret, and that file must stay as it is.
    readable = {entry.blob for entry in (*index, *head) if entry.name not in secrets}
    files = (e for e in committed.values() if e.name in secrets and e.mode.startswith(b"100"))
    return HiddenBlobs(
        entries, {entry.blob for entry in files} - readable - {placeholder}, placeholder
    )


def write_placeholder(objects: Path, blobs: HiddenBlobs) -> None:
    name = blobs.placeholder.decode()
    (objects / name[:2]).mkdir(exist_ok=True)
    (objects / name[:2] / name[2:]).write_bytes(zlib.compress(_PLACEHOLDER_OBJECT))


def _rows(listing: bytes) -> list[tuple[list[bytes], bytes]]:
    rows = (row.partition(b"\t") for row in listing.split(b"\0") if row)
    return [(facts.split(), name) for facts, _, name in rows]
