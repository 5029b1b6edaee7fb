"""The ignored files that a chat's commands changed. An Apply takes only those that it names."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tandem.errors import Refused
from tandem.sandbox.layers.ignored import IgnoredFiles, IgnoredLayer, ignored_layers
from tandem.workspace.disk.files import write_state
from tandem.workspace.disk.names import diverted
from tandem.workspace.stage import Change
from tandem.workspace.view import ProjectView

from .packages import holds_packages, is_only_synced

MOST_FILES = 10_000
MOST_BYTES = 200 * 10**6


@dataclass
class Taken:
    changes: list[Change] = field(default_factory=list[Change])
    empty_folders: list[Path] = field(default_factory=list[Path])
    to_copy: list[Path] = field(default_factory=list[Path])
    """New files past the limits. They replace nothing, so they need not be on record."""

    def leave_out(self, may_write: Callable[[Path], bool]) -> list[Path]:
        """Drop what may not be written, and return its paths."""
        paths = (*(change.path for change in self.changes), *self.empty_folders, *self.to_copy)
        closed = {path for path in paths if not may_write(path)}
        self.changes = [change for change in self.changes if change.path not in closed]
        self.empty_folders = [path for path in self.empty_folders if path not in closed]
        self.to_copy = [path for path in self.to_copy if path not in closed]
        return sorted(closed)


class IgnoredChanges:
    """`scratch` is the chat's sandbox folder. Its methods block."""

    def __init__(self, scratch: Path, view: ProjectView) -> None:
        self._view = view
        self._layers = ignored_layers(scratch, view.folders)
        self._files = {top: IgnoredFiles(layer, view) for top, layer in self._layers.items()}

    def names(self) -> list[str]:
        """Those that the user would miss after an Apply."""
        return sorted(self._view.name_of(path) for path, _ in self._missed())

    def has_packages(self) -> bool:
        """Whether `packages` may name any, whatever is staged."""
        files = self._files.items()
        return any(
            holds_packages(p, self._layers[top]) for top, each in files for p in each.topmost()
        )

    def packages(self) -> list[str]:
        """Those of `names` that hold installed packages."""
        found = (path for path, layer in self._missed() if holds_packages(path, layer))
        return sorted(map(self._view.name_of, found))

    def among(self, paths: Collection[Path]) -> list[Path]:
        """Those that commands changed, and those inside such a folder."""
        unstaged = [path for path in paths if not self._view.stage.get(path)]
        tops = self._topmost() if unstaged else []
        return [path for path in unstaged if any(map(path.is_relative_to, tops))]

    def take(self, paths: Collection[Path], *, copies_the_rest: bool = False) -> Taken:
        taken, size = Taken(), 0
        for path in paths:
            name, files = self._view.name_of(path), self._files_with(path)
            try:
                for change in files.changes(path):
                    # Half of the room is left for the files that are replaced.
                    is_full = len(taken.changes) >= MOST_FILES // 2 or size >= MOST_BYTES // 2
                    is_large = change.new and len(change.new.data) > MOST_BYTES // 10
                    if copies_the_rest and change.base is None and (is_full or is_large):
                        taken.to_copy.append(change.path)
                        continue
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
        return taken

    def copy(self, paths: Collection[Path]) -> None:
        """Those of `Taken.to_copy` that the disk still lacks. Raises `OSError`."""
        for path in paths:
            for change in self._files_with(path).changes(path):
                if change.base is None and not diverted(change.path):
                    write_state(change.path, change.new)

    def _files_with(self, path: Path) -> IgnoredFiles:
        return next(each for top, each in self._files.items() if top in path.parents)

    def _missed(self) -> Iterator[tuple[Path, IgnoredLayer]]:
        for top, files in self._files.items():
            for path in files.topmost():
                layer, changed = self._layers[top], files.changed_paths(path)
                if not is_only_synced(path, layer, self._view.stage, changed):
                    yield path, layer

    def _topmost(self) -> list[Path]:
        return [path for files in self._files.values() for path in files.topmost()]
