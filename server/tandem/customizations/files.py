"""Finding and reading Markdown files, without following a link or an import to a secret."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from tandem.frozen import Frozen
from tandem.workspace.text.file_text import FileText

MOST_BYTES = 1_000_000
MOST_FOLDERS = 500


class Unusable(Exception):
    """A file cannot be used. The message says why, to follow the file's name."""


class Reader(Frozen):
    """Reads for the project or for the user, whose files may lead to different places."""

    may_read: Callable[[Path], bool]
    """Given a path with its links resolved."""
    refusal: str

    def text(self, path: Path) -> str:
        target = Path(os.path.realpath(path))
        if not self.may_read(target):
            raise Unusable(self.refusal)
        try:
            size = target.stat().st_size
            if not target.is_file() or size > MOST_BYTES:
                raise Unusable(f"it is not a file of at most {MOST_BYTES:,} bytes")
            text = FileText.decode(target.read_bytes(), target)
        except OSError as error:
            raise Unusable(f"it cannot be read: {error.strerror}") from error
        if text.binary:
            raise Unusable("it is not text")
        return text.plain

    def markdown_files(self, folder: Path) -> Iterator[Path]:
        """At any depth, in order of name. Raises `Unusable` for a folder that it must leave out."""
        seen: set[str] = set()
        for parent, folders, names in os.walk(folder, onerror=_unlisted, followlinks=True):
            target = os.path.realpath(parent)
            if target in seen:
                folders.clear()
                continue
            seen.add(target)
            if len(seen) > MOST_FOLDERS:
                raise Unusable(f"it has more than {MOST_FOLDERS} folders")
            if os.path.islink(parent) and not self.may_read(Path(target)):
                folders.clear()
                yield Path(parent)  # reading it fails, and so reports the link
                continue
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            visible = (name for name in sorted(names) if not name.startswith("."))
            yield from (Path(parent, name) for name in visible if name.endswith(".md"))


def names_in(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError as error:
        _unlisted(error)
        return []


def _unlisted(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise Unusable(f"{error.filename} cannot be listed: {error.strerror}")
