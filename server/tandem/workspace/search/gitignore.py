"""What `.gitignore` files leave out, with or without a repository."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ..disk.files import read_state
from ..stage import Stage
from .globs import IgnoreRule, ignore_rule

IGNORE_FILE = ".gitignore"


class Ignores:
    """Reads each ignore file once, so make a new one for each search.

    A `name` is relative to `top`, with `/` between its parts.
    """

    def __init__(self, top: Path, stage: Stage) -> None:
        self.top = top
        self._stage = stage
        self._rules: dict[str, list[tuple[int, IgnoreRule]]] = {}
        self._folders: dict[str, bool] = {"": False}

    def ignores(self, name: str, *, folder: bool = False) -> bool:
        parent = name.rpartition("/")[0]
        if parent not in self._folders:
            self._folders[parent] = self.ignores(parent, folder=True)
        if self._folders[parent]:
            return True
        for start, rule in self._rules_in(parent):
            if rule.matches(name, start, folder=folder):
                return not rule.negated
        return False

    def hides(self, name: str, *, folder: bool = False) -> bool:
        """Whether searches leave it out: it is ignored, or is git's own."""
        return "/.git/" in f"/{name.lower()}/" or self.ignores(name, folder=folder)

    def children(self, folder: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
        """What a folder on the disk holds that is not hidden."""
        prefix = folder and f"{folder}/"
        with suppress(OSError), os.scandir(self.top / folder) as entries:
            for entry in entries:
                name = prefix + entry.name
                if not self.hides(name, folder=entry.is_dir(follow_symlinks=False)):
                    yield name, entry

    def _rules_in(self, folder: str) -> list[tuple[int, IgnoreRule]]:
        """Strongest first, each with the place in a name from which it matches."""
        if folder not in self._rules:
            start = len(folder) + 1 if folder else 0
            own = [(start, rule) for rule in _parse(self._read(self.top / folder / IGNORE_FILE))]
            if folder:
                inherited = self._rules_in(folder.rpartition("/")[0])
            else:
                inherited = [(0, r) for r in _parse(self._read(self.top / ".git/info/exclude"))]
            self._rules[folder] = own + inherited
        return self._rules[folder]

    def _read(self, path: Path) -> bytes:
        try:
            state = entry.new if (entry := self._stage.get(path)) else read_state(path)
        except OSError:
            return b""
        return state.data if state and not state.link else b""


@lru_cache(maxsize=256)
def _parse(data: bytes) -> tuple[IgnoreRule, ...]:
    rules: list[IgnoreRule] = []
    for line in data.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n").split("\n"):
        with suppress(ValueError):  # git skips a bad glob too
            if rule := ignore_rule(line):
                rules.append(rule)
    return tuple(reversed(rules))
