"""Which sandbox this machine can give a project."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

from tandem.frozen import Frozen
from tandem.uninterrupted import in_thread
from tandem.wording import single_spaced
from tandem_tools.contract import ToolError

from .layers import overlayfs
from .overlay.probe import probe_overlay, remedy
from .shared.mechanism import Mechanism

Choice = Literal["auto", "overlay", "mirror"]

_GAPS = ("reading secrets that are in git's history", "using up CPU, memory or disk")


class Probe(Frozen):
    backend: str | None = None
    make: Callable[[Path], Mechanism] | None = None
    """Makes the back end's mechanism for a chat's folder."""
    problem: str | None = None
    """Why there is no sandbox, and how to get one."""
    confined_by: str = ""
    gaps: tuple[str, ...] = ()
    """What it does not stop."""
    has_loopback: bool = False
    """Whether commands can reach the chat's own servers without `network`."""
    passed_over: str = ""
    """Why a better back end does not work, and how to get it."""

    @property
    def keeps_chats_apart(self) -> bool:
        """Whether two chats' commands share no files, ports or temporary folder.

        A command that is given `network` or `unsandboxed` has the host's. In the mirror, servers
        listen on the host's ports, so two chats can collide there.
        """
        return self.backend == "overlay" or (self.backend == "mirror" and not self.has_loopback)


async def probe(
    root: Path, scratch: Path, choice: Choice = "auto", waiting: Callable[[], None] = lambda: None
) -> Probe:
    """The first back end that proves to work.

    `waiting` is called when a trial is about to wait for other processes, so the processor is free.
    """
    if sys.platform == "win32":
        return Probe(problem="On Windows, run Tandem in WSL 2 to get one.")
    if await in_thread(lambda: scratch.resolve().is_relative_to(root)):
        return Probe(
            problem="Tandem's state folder lies inside the project. "
            "Open a smaller folder, or set XDG_STATE_HOME to one outside it."
        )
    usual = ["overlay", "mirror"] if sys.platform == "linux" else ["mirror"]
    problems: list[str] = []
    for backend in usual if choice == "auto" else [choice]:
        try:
            return replace(
                await _try(backend, root, scratch, waiting), passed_over=" ".join(problems)
            )
        except (OSError, ToolError, subprocess.SubprocessError) as error:
            why = single_spaced(str(error)).rstrip(".")
            cure = remedy(why) if backend == "overlay" else ""
            problems.append(f"No {backend}: {why[:1].lower()}{why[1:]}. {cure}".strip())
    return Probe(problem=" ".join(problems))


async def _try(backend: str, root: Path, scratch: Path, waiting: Callable[[], None]) -> Probe:
    def make_folder() -> Path:
        scratch.mkdir(parents=True, exist_ok=True, mode=0o700)
        return Path(tempfile.mkdtemp(prefix="probe-", dir=scratch))

    folder = await in_thread(make_folder)
    try:
        if backend == "overlay":
            make = await probe_overlay(root, folder, waiting)
            return Probe(backend, make, confined_by="bubblewrap", gaps=_GAPS, has_loopback=True)
        from .mirror.mechanism import Mirror
        from .mirror.probe import probe_mirror

        confinement = await probe_mirror(folder, waiting)
        make = partial(Mirror, confinement=confinement)
        gaps = (*_GAPS, "learning whether a hidden file exists", *confinement.gaps)
        return Probe(backend, make, None, confinement.name, gaps, confinement.has_loopback)
    finally:
        await in_thread(partial(overlayfs.remove, folder))
