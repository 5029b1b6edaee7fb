"""Which sandbox this machine can give a project."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from tandem.wording import single_spaced
from tandem_tools.contract import ToolError

from .layers import overlayfs
from .overlay.probe import probe_overlay, remedy
from .process.uninterrupted import in_thread
from .shared.mechanism import Mechanism

Choice = Literal["auto", "overlay", "mirror"]


@dataclass(frozen=True)
class Probe:
    backend: str | None = None
    make: Callable[[Path], Mechanism] | None = None
    """Makes the back end's mechanism for a chat's folder."""
    problem: str | None = None
    """Why there is no sandbox, and how to get one."""

    @property
    def keeps_chats_apart(self) -> bool:
        """Whether two chats' commands share no files, ports or temporary folder.

        A command that is given `network` or `unsandboxed` has the host's.
        """
        return self.backend is not None


async def probe(root: Path, scratch: Path, choice: Choice = "auto") -> Probe:
    if sys.platform == "win32":
        return Probe(problem="There is no sandbox for Windows. WSL 2 has one.")
    try:
        folder = await in_thread(partial(_trial_folder, root, scratch))
        try:
            return Probe("overlay", await probe_overlay(root, folder))
        finally:
            await in_thread(partial(overlayfs.remove, folder))
    except (OSError, ToolError, subprocess.SubprocessError) as error:
        why = single_spaced(str(error)).rstrip(".")
        return Probe(problem=f"{why}. {remedy(why)}".strip())


def _trial_folder(root: Path, scratch: Path) -> Path:
    if scratch.resolve().is_relative_to(root):
        raise ToolError(
            "Tandem's state folder lies inside the project. "
            "Open a smaller folder, or set XDG_STATE_HOME to one outside it."
        )
    scratch.mkdir(parents=True, exist_ok=True, mode=0o700)
    return Path(tempfile.mkdtemp(prefix="probe-", dir=scratch))
