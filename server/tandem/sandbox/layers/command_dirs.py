"""The folders that one running command has to itself."""

import tempfile
from pathlib import Path

from ..git.repositories import Repositories
from . import overlayfs
from .staged_layer import StagedLayer


class CommandDirs:
    """The staged layer is reused, so each command rewrites only the files that have changed."""

    def __init__(self, folder: Path, staged: StagedLayer, git: Repositories) -> None:
        self.staged, self.git = staged, git
        self._folder = folder
        self.upper = self._new_upper()
        """What the command wrote. Whatever is put beside it is removed with it."""
        self.blanked: list[Path] = []
        """For an isolated command, the files that it sees only a placeholder of."""

    def clear(self) -> None:
        overlayfs.remove(self.upper.parent)
        self.upper = self._new_upper()

    def _new_upper(self) -> Path:
        """Uses a new name each time, since the kernel may still be unmounting the previous one."""
        upper = Path(tempfile.mkdtemp(dir=self._folder), "upper")
        upper.mkdir()
        return upper
