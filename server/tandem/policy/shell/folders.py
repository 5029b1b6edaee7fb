"""Where a path in a command line leads, given the `cd`s before it."""

import os
from pathlib import Path

from .part_types import Command, Folders, Word

MOST_FOLDERS = 32


def either(one: Folders, other: Folders) -> Folders:
    if one is None or other is None or len(one | other) > MOST_FOLDERS:
        return None
    return one | other


def locate(word: Word, folders: Folders) -> frozenset[Path] | None:
    if not word.known:
        return None
    path = Path(word.text)
    if word.source == "~" or word.source.startswith("~/"):
        path = Path(os.path.expanduser(word.text))
    if path.is_absolute():
        return frozenset([path])
    return None if folders is None else frozenset(folder / path for folder in folders)


def entered_by(command: Command) -> Folders:
    """Where the shell is after this `cd`, `pushd` or `popd` has succeeded."""
    arguments = [word for word in command.words[1:] if word.text not in ("--", "-L", "-P")]
    if command.program == "popd" or len(arguments) != 1 or arguments[0].text[:1] in ("-", "+"):
        return None
    targets = locate(arguments[0], command.folders)
    # `cd link/..` goes back by name, or with -P through the link.
    return targets and either(targets, frozenset(Path(os.path.normpath(t)) for t in targets))
