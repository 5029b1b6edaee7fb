"""The files in which the view differs from the disk. Only changed files are read again."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from tandem.workspace.file_layers import FileLayers, read_layers
from tandem.workspace.view import ProjectView

from ..layers import overlayfs
from ..layers.staged_layer import Files
from .mtimes import is_settled


class Snapshot:
    """`ProjectView.overlay` for files in the project, without reading them all for each command."""

    def __init__(self, view: ProjectView) -> None:
        self._view = view
        self._known: dict[Path, tuple[object, FileLayers | None]] = {}
        """What each file was worked out from, and the result if it differs from the disk."""

    def reader(self) -> Callable[[], Files]:
        """Capture the buffers and the stage now. The returned function reads the disk."""
        view = self._view
        opened = {each.path: each for each in view.buffers}
        inputs = [(each.path, view.buffers.get(each.path), each) for each in view.stage]
        unstaged = [(path, each, None) for path, each in opened.items() if not view.stage.get(path)]

        def read() -> Files:
            began = time.time_ns()
            known: dict[Path, tuple[object, FileLayers | None]] = {}
            for path, buffer, entry in (*inputs, *unstaged):
                found = overlayfs.status(path)
                source = (found and (found.st_ino, found.st_ctime_ns), buffer, entry)
                if (before := self._known.get(path)) and before[0] == source:
                    known[path] = before
                else:
                    is_fresh = found and not is_settled(found, began)
                    read_file = partial(
                        read_layers, path, buffer, entry, view.reloads.of(path), view.root
                    )
                    now = _difference(read_file) if view.root in path.parents else None
                    known[path] = (None if is_fresh else source, now)
            self._known = known
            return {path: now.state for path, (_, now) in known.items() if now}

        return read


def _difference(read_file: Callable[[], FileLayers]) -> FileLayers | None:
    try:
        now = read_file()
    except OSError:
        return None
    return now if _differs(now) else None


def _differs(now: FileLayers) -> bool:
    if now.state == now.disk:
        # The disk may agree only while the stage is written out for another command.
        return bool(now.entry and now.state)
    return now.differs_from_disk()
