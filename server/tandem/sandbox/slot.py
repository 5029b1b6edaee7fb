"""The folders that one running command has to itself."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from . import layers
from .bubblewrap import overlay
from .staged import StagedLayer


class Slot:
    """Its staged layer is reused, so that a command pays only for what changed since the last."""

    def __init__(self, folder: Path, staged: StagedLayer) -> None:
        self.staged = staged
        self._folder = self._used = folder

    @property
    def upper(self) -> Path:
        return self._used / "upper"

    def stack(self, below: Sequence[Path]) -> list[str]:
        """An overlay with a new upper layer: the kernel may still be letting go of the last."""
        self._used = Path(tempfile.mkdtemp(dir=self._folder))
        self.upper.mkdir()
        (self._used / "work").mkdir()
        return overlay([*below, self.staged.folder], self.upper, self._used / "work")

    def clear(self) -> None:
        if self._used != self._folder:
            layers.remove(self._used)
            self._used = self._folder
