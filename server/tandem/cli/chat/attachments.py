"""Finds the images that a prompt names: as `@shot.png`, or as the path of a dropped file."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

_IMAGE = r"\.(?:png|jpe?g|gif|webp)"
_NAMED = re.compile(
    rf"""(?<!\S) (?P<at>@)?
         (?: (?P<quote>["']) (?P<quoted>[^"'\n]+{_IMAGE}) (?P=quote)
           | (?P<bare>(?:\\[ ]|\S)+{_IMAGE})\b )""",
    re.IGNORECASE | re.VERBOSE,
)


def named_images(prompt: str, folders: Sequence[Path]) -> list[Path]:
    """A relative name is looked for in each of `folders`. One that is no file stays plain text."""
    images: list[Path] = []
    for found in _NAMED.finditer(prompt):
        name = os.path.expanduser(found["quoted"] or found["bare"].replace("\\ ", " "))
        if found["at"] or os.path.isabs(name):
            places = (folder / name for folder in folders)
            images += [path for path in places if os.path.isfile(path)][:1]
    return list(dict.fromkeys(images))
