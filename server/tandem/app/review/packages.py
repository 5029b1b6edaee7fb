"""Folders of installed packages, and whether a change needs what commands did in one."""

import csv
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from tandem.sandbox import fs
from tandem.sandbox.layers.ignored import IgnoredLayer
from tandem.workspace.stage import Stage

_FOLDERS = ("node_modules", "vendor")
_LISTS = re.compile(r"pyproject\.toml|setup\.(py|cfg)|Pipfile|requirements[\w.-]*\.txt|\w+\.lock")


def holds_packages(path: Path, layer: IgnoredLayer) -> bool:
    return path.name in _FOLDERS or _is_venv(path, layer)


def is_only_synced(path: Path, layer: IgnoredLayer, stage: Stage, changed: Iterable[Path]) -> bool:
    """Whether this is a virtual environment that has only gained what the project asked for anyway.

    `uv run` does that unasked, and will do the same for the user. `changed` are the files in it
    that differ from the disk's.
    """
    lock = path.with_name("uv.lock")
    uses_uv = lock.exists() or stage.get(lock) or layer.has(lock.relative_to(layer.root))
    if not (uses_uv and _is_venv(path, layer)):
        return False
    staged = [each for each in stage.inside(path.parent) if _LISTS.fullmatch(each.path.name)]
    if any(
        each.base or each.path.suffix != ".lock" for each in staged
    ):  # a first lock adds nothing
        return False
    texts = [each.new.data.decode(errors="replace") for each in staged if each.new]
    texts += (_text(path.parent / n) for n in fs.names_in(path.parent) if _LISTS.fullmatch(n))
    listed = {_normal(name) for text in texts for name in re.findall(r"\w[\w.-]*", text)}
    own, installed = layer.folder / path.relative_to(layer.root), set[str]()
    for about in own.glob("lib/*/site-packages/*.dist-info"):
        if about.is_dir() and _normal(about.name.partition("-")[0]) not in listed:
            return False
        installed.update(_files_of(about, path / about.parent.relative_to(own)))
    patched = (file for file in changed if "site-packages" in file.parts and file.exists())
    kept = (file for file in patched if os.path.isfile(own / file.relative_to(path)))
    return all(str(file) in installed for file in kept)


def _is_venv(path: Path, layer: IgnoredLayer) -> bool:
    marker = path / "pyvenv.cfg"
    return os.path.exists(marker) or layer.has(marker.relative_to(layer.root))


def _files_of(about: Path, site_packages: Path) -> Iterator[str]:
    for row in filter(None, csv.reader(_text(about / "RECORD").splitlines())):
        yield os.path.normpath(site_packages / row[0])


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def _text(file: Path) -> str:
    with suppress(OSError):
        if file.is_file():
            return file.read_text("utf-8", "replace")
    return ""
