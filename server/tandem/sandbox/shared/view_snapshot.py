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
        layered = (*view.stage, *view.buffers, *view.reloads.on_disk.values())
        inputs = {
            path: (view.buffers.get(path), view.stage.get(path), view.reloads.of(path))
            for path in (each.path for each in layered)
        }

        def read() -> Files:
            began = time.time_ns()
            known: dict[Path, tuple[object, FileLayers | None]] = {}
            for path, layers in inputs.items():
                found = overlayfs.status(path)
                source = (found and (found.st_ino, found.st_ctime_ns), layers)
                if (before := self._known.get(path)) and before[0] == source:
                    known[path] = before
                else:
                    is_fresh = found and not is_settled(found, began)
                    read_file = partial(read_layers, path, *layers, view.root)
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
