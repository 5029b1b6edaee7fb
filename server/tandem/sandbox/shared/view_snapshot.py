"""The files in which the view differs from the disk. Only changed files are read again."""

import time
from collections.abc import Callable
from pathlib import Path

from tandem.workspace.file_layers import FileLayers
from tandem.workspace.view import ProjectView

from ..layers import overlayfs
from ..layers.staged_layer import Files

# File times are coarse, so a file this fresh can change again without its time showing it.
_SETTLED_NS = 20_000_000


class Snapshot:
    """`ProjectView.overlay` for files in the project, without reading them all for each command."""

    def __init__(self, view: ProjectView) -> None:
        self._view = view
        self._known: dict[Path, tuple[object, FileLayers | None]] = {}
        """What each file was worked out from, and the result if it differs from the disk."""

    def reader(self) -> Callable[[], Files]:
        """Capture the buffers and the stage now. The returned function reads the disk."""
        view = self._view
        paths = {each.path for each in (*view.stage, *view.buffers)}
        inputs = {p: (view.buffers.get(p), view.stage.get(p), view.layers_reader(p)) for p in paths}

        def read() -> Files:
            settled = time.time_ns() - _SETTLED_NS
            known: dict[Path, tuple[object, FileLayers | None]] = {}
            for path, (buffer, entry, read_layers) in inputs.items():
                found = overlayfs.status(path)
                source = (found and (found.st_ino, found.st_ctime_ns), buffer, entry)
                if (before := self._known.get(path)) and before[0] == source:
                    known[path] = before
                else:
                    is_fresh = found and found.st_ctime_ns >= settled
                    now = _difference(read_layers) if view.root in path.parents else None
                    known[path] = (None if is_fresh else source, now)
            self._known = known
            return {path: now.state for path, (_, now) in known.items() if now}

        return read


def _difference(read_layers: Callable[[], FileLayers]) -> FileLayers | None:
    try:
        now = read_layers()
    except OSError:
        return None
    return now if _differs(now) else None


def _differs(now: FileLayers) -> bool:
    if now.state == now.disk:
        # The disk may agree only while the stage is written out for another command.
        return bool(now.entry and now.state)
    return now.differs_from_disk()
