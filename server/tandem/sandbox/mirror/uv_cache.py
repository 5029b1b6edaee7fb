"""Chooses the unpacked wheels of the user's uv cache that a project may need.

uv cannot install from a folder that is a link, and linking every file of a large cache would take
minutes. For a wheel that is left out, uv asks for the network.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_LISTS = ("pyproject.toml", "uv.lock", "requirements*.txt")
# Build back ends ask for these only once they run.
_ALWAYS = {"editables", "setuptools", "wheel"}
_NAME = re.compile(r"[A-Za-z0-9][\w.-]*")
_REQUIRES = re.compile(rf"^Requires-Dist: ({_NAME.pattern})(?!.*extra ==)", re.MULTILINE)


def wanted_wheels(cache: Path, root: Path) -> Iterator[str]:
    """Names in `cache`: those of the packages that the project names, and of what they require."""
    unpacked: dict[str, list[Path]] = defaultdict(list)
    for about in cache.glob("archive-v*/*/*.dist-info"):
        unpacked[_normal(about.name.partition("-")[0])].append(about)
    files = (file for name in _LISTS for above in ("", "*/") for file in root.glob(above + name))
    wanted = list(_ALWAYS.union(*(_NAME.findall(_text(file)) for file in files)))
    while wanted:
        for about in unpacked.pop(_normal(wanted.pop()), ()):
            wanted += _REQUIRES.findall(_text(about / "METADATA"))
            yield about.parent.relative_to(cache).as_posix()


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def _text(file: Path) -> str:
    with suppress(OSError):
        if file.is_file():
            return file.read_text("utf-8", "replace")
    return ""
