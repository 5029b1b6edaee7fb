"""The folders that one running command has to itself."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from . import overlayfs
from .bubblewrap import overlay
from .staged_layer import StagedLayer


class CommandDirs:
    """The staged layer is reused, so each command rewrites only the files that have changed."""

    def __init__(self, folder: Path, staged: StagedLayer) -> None:
        self.staged = staged
        self._folder = folder
        self.upper = self._new_upper()

    def stack(self, below: Sequence[Path]) -> list[str]:
        return overlay([*below, self.staged.folder], self.upper, self.upper.with_name("work"))

    def clear(self) -> None:
        overlayfs.remove(self.upper.parent)
        self.upper = self._new_upper()

    def _new_upper(self) -> Path:
        """Uses a new name each time, since the kernel may still be unmounting the previous one."""
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        (folder / "upper").mkdir()
        (folder / "work").mkdir()
        return folder / "upper"
