"""Where the view differs from the disk, at a cost that follows what changed since last time."""

import time
from pathlib import Path

from tandem.workspace.files import FileState
from tandem.workspace.layers import Look
from tandem.workspace.synced import is_saved
from tandem.workspace.view import ProjectView

from . import layers
from .staged import Files

# File times are coarse, so a file this fresh can change again without its time showing it.
_SETTLED_NS = 20_000_000


class Snapshot:
    """`ProjectView.overlay` for files in the project, without reading them all for each command."""

    def __init__(self, view: ProjectView) -> None:
        self._view = view
        self._sources: dict[Path, object] = {}
        self._files: dict[Path, FileState | None] = {}

    async def take(self) -> Files:
        view, settled = self._view, time.time_ns() - _SETTLED_NS
        sources: dict[Path, object] = {}
        for path in {each.path for each in (*view.stage, *view.buffers)}:
            found = layers.status(path)
            disk = found and (found.st_ino, found.st_ctime_ns)
            known = found is None or found.st_ctime_ns < settled
            sources[path] = (disk, view.buffers.get(path), view.stage.get(path), known or object())
        stale = {path for path, source in sources.items() if self._sources.get(path) != source}
        inside = [path for path in stale if view.root in path.parents]
        looks = await view.look_at(inside) if inside else {}
        files = {p: state for p, state in self._files.items() if p in sources and p not in stale}
        files |= {path: now.state for path, now in looks.items() if _differs(now)}
        self._sources, self._files = sources, files
        return files


def _differs(now: Look) -> bool:
    if now.state == now.disk:
        # The disk may agree only while the stage is written out for another command.
        return bool(now.entry and now.state)
    return now.state != now.user or not (now.buffer and is_saved(now.buffer.text, now.disk))
