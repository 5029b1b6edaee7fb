"""The ignored files that a chat's commands changed. An Apply takes only those that it names."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

from tandem.errors import Refused
from tandem.sandbox.layers.ignored import IgnoredFiles, ignored_layers
from tandem.workspace.stage import Change
from tandem.workspace.view import ProjectView

MOST_FILES = 10_000
MOST_BYTES = 200 * 10**6


@dataclass
class Taken:
    changes: list[Change] = field(default_factory=list[Change])
    empty_folders: list[Path] = field(default_factory=list[Path])


class IgnoredChanges:
    """`scratch` is the chat's sandbox folder. Its methods block."""

    def __init__(self, scratch: Path, view: ProjectView) -> None:
        self._view = view
        self._files = {
            top: IgnoredFiles(layer, view)
            for top, layer in ignored_layers(scratch, view.folders).items()
        }

    def names(self) -> list[str]:
        return sorted(map(self._view.name_of, self._topmost()))

    def among(self, paths: Collection[Path]) -> list[Path]:
        """Those that `names` has, and those inside one."""
        unstaged = [path for path in paths if not self._view.stage.get(path)]
        tops = self._topmost() if unstaged else []
        return [path for path in unstaged if any(map(path.is_relative_to, tops))]

    def take(self, paths: Collection[Path], may_write: Callable[[Path], bool]) -> Taken:
        taken, size = Taken(), 0
        for path in paths:
            name = self._view.name_of(path)
            files = next(each for top, each in self._files.items() if top in path.parents)
            try:
                for change in files.changes(path):
                    taken.changes.append(change)
                    size += sum(len(state.data) for state in (change.base, change.new) if state)
                    if len(taken.changes) > MOST_FILES or size > MOST_BYTES:
                        raise Refused(
                            f"{name} is too large to take: the limit is {MOST_FILES:,} files and "
                            f"{MOST_BYTES // 10**6} MB. Install or build it yourself after Apply."
                        )
            except OSError as error:
                raise Refused(f"{name} cannot be taken: {error}") from error
            taken.empty_folders += files.new_folders(path)
        for path in (*(change.path for change in taken.changes), *taken.empty_folders):
            if not may_write(path):
                raise Refused(f"The rules do not let Tandem write {self._view.name_of(path)}.")
        return taken

    def _topmost(self) -> list[Path]:
        return [path for files in self._files.values() for path in files.topmost()]
