"""What became of each file that was found, for `doctor` and for a run's warnings."""

from pathlib import Path
from typing import Literal

from tandem.frozen import Frozen


class Finding(Frozen):
    status: Literal["used", "unused", "problem"]
    """`unused` is for `doctor` alone. A `problem` is also a warning in each run."""
    path: Path
    text: str

    def described(self, root: Path) -> str:
        return f"{short_name(self.path, root)}: {self.text}"


def short_name(path: Path, root: Path) -> str:
    """Relative to the project, or else to the home folder."""
    for folder, prefix in ((root, ""), (Path.home(), "~/")):
        if path.is_relative_to(folder):
            return prefix + path.relative_to(folder).as_posix()
    return str(path)
