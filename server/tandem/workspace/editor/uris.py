"""The one place where URIs become paths, and back."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

# Not urlsplit: editors leave `#` and `?` unescaped in file names, and mean no fragment by them.
_FILE_URI = re.compile(r"file:(?://(?P<host>[^/]*))?(?P<path>/.*)", re.IGNORECASE | re.DOTALL)
_DRIVE = re.compile(r"/([A-Za-z])[:|](/.*)?", re.DOTALL)


def path_of(uri: str) -> Path | None:
    """The file that `uri` names, with links resolved; None if it names no file here."""
    name = name_in(uri, windows=os.name == "nt")
    return None if name is None else Path(os.path.realpath(name))


def uri_of(path: Path) -> str:
    return path.as_uri()


def uri_like(known: str, path: Path) -> str:
    """The URI of `path` through the same links as `known`, so that it stays in its workspace."""
    for folder in Path(name_in(known, windows=os.name == "nt") or path).parents:
        if path.is_relative_to(real := os.path.realpath(folder)):
            return uri_of(folder / path.relative_to(real))
    return uri_of(path)


def name_in(uri: str, *, windows: bool) -> str | None:
    """The path in `uri` as Windows, or any other system, spells it."""
    parts = _FILE_URI.fullmatch(uri)
    if parts is None:
        return None
    name = unquote(parts["path"], errors="surrogateescape")
    if "\0" in name:
        return None
    if (host := parts["host"]) and host.lower() != "localhost":
        return f"//{host}{name}" if windows else None
    if windows and (drive := _DRIVE.fullmatch(name)):
        return f"{drive[1].upper()}:{drive[2] or '/'}"
    return name
