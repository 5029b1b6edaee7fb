"""Which sandbox this machine can give a project, found out by trying."""

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

from tandem.frozen import Frozen
from tandem.uninterrupted import in_thread
from tandem.wording import single_spaced
from tandem.workspace.folders import Folders
from tandem_tools.contract import OUTPUT_BYTES, ToolError

from . import fs
from .command import Command, Mechanism
from .environment import sandbox_environment
from .machine import Mounts, mounted_below
from .overlay.bubblewrap import Bubblewrap, Namespaces
from .overlay.mechanism import Overlay, around

Choice = Literal["auto", "overlay", "mirror"]

_GAPS = ("reading secrets that are in git's history", "using up CPU, memory or disk")

_SECONDS = 10
_INSTALLERS = {
    "apt-get": "sudo apt-get install bubblewrap",
    "dnf": "sudo dnf install bubblewrap",
    "pacman": "sudo pacman -S bubblewrap",
    "zypper": "sudo zypper install bubblewrap",
    "apk": "sudo apk add bubblewrap util-linux",
}
_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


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
    root: Path,
    scratch: Path,
    choice: Choice = "auto",
    waiting: Callable[[], None] = lambda: None,
    added: Sequence[Path] = (),
) -> Probe:
    """The first back end that proves to work.

    `waiting` is called when a trial is about to wait for other processes, so the processor is free.
    `added` are more folders that it must show.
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
    view = Folders(root, added)
    for backend in usual if choice == "auto" else [choice]:
        try:
            return replace(
                await _try(backend, view, scratch, waiting), passed_over=" ".join(problems)
            )
        except (OSError, ToolError, subprocess.SubprocessError) as error:
            why = single_spaced(str(error)).rstrip(".")
            cure = remedy(why) if backend == "overlay" else ""
            problems.append(f"No {backend}: {why[:1].lower()}{why[1:]}. {cure}".strip())
    return Probe(problem=" ".join(problems))


async def _try(backend: str, view: Folders, scratch: Path, waiting: Callable[[], None]) -> Probe:
    def make_folder() -> Path:
        scratch.mkdir(parents=True, exist_ok=True, mode=0o700)
        return Path(tempfile.mkdtemp(prefix="probe-", dir=scratch))

    folder = await in_thread(make_folder)
    try:
        if backend == "overlay":
            make = await probe_overlay(view, folder, waiting)
            return Probe(backend, make, confined_by="bubblewrap", gaps=_GAPS, has_loopback=True)
        from .mirror.confinement import probe_mirror
        from .mirror.mechanism import Mirror

        confinement = await probe_mirror(folder, waiting)
        make = partial(Mirror, confinement=confinement)
        gaps = (*_GAPS, "learning whether a hidden file exists", *confinement.gaps)
        return Probe(backend, make, None, confinement.name, gaps, confinement.has_loopback)
    finally:
        await in_thread(partial(fs.remove, folder))


async def probe_overlay(
    view: Folders, folder: Path, waiting: Callable[[], None]
) -> Callable[[Path], Overlay]:
    """Returns what makes the mechanism for a chat's folder, or raises. `folder` is for trials."""
    if sys.platform != "linux":
        raise ToolError("It needs Linux")
    if not (found := shutil.which("bwrap")):
        raise ToolError("There is no bwrap on PATH")
    for mount in mounted_below(view).values():
        raise ToolError(f"It cannot show {mount}, which is mounted in the project")
    waiting()
    make = partial(
        Overlay, bwrap=Path(found), mounts_overlays=await in_thread(partial(_is_recent, found))
    )
    async with AsyncExitStack() as cleanup:

        def open_namespaces() -> Namespaces:
            namespaces = Namespaces(Path(found))
            cleanup.push_async_callback(in_thread, namespaces.close)
            return namespaces

        await _try_overlay(make(folder), await in_thread(open_namespaces), view.root, folder)
    return make


def remedy(problem: str) -> str:
    """What would make the overlay work."""
    if re.search("no bwrap|Unknown option|setuid", problem):
        lines = (line for program, line in _INSTALLERS.items() if shutil.which(program))
        return f"Run `{next(lines, 'conda install -c conda-forge bubblewrap')}`."
    if re.search("no (nsenter|unshare|mount) on PATH", problem):
        return "Install util-linux."
    if re.search("namespace|uid map|RTM_NEWADDR|slave|mount proc", problem):
        if _APPARMOR.exists():
            return f"Allow user namespaces: `sudo sysctl -w kernel.{_APPARMOR.name}=0`."
        return (
            "Allow user namespaces: `sudo sysctl -w user.max_user_namespaces=15000`, or in a "
            "container, in its security options."
        )
    if "overlay" in problem:
        return (
            "It needs Linux 5.11 or later, and Tandem's state folder (XDG_STATE_HOME) on a local "
            "file system that is not itself an overlay."
        )
    return ""


def _is_recent(bwrap: str) -> bool:
    usage = subprocess.run(
        [bwrap, "--help"], stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS
    )
    return b"--overlay-src" in usage.stdout


async def _try_overlay(overlay: Overlay, namespaces: Namespaces, root: Path, folder: Path) -> None:
    # Replacing a folder takes whiteouts and extended attributes, which not every disk has.
    name, staged, upper = folder.name, folder / "staged", folder / "upper"
    (staged / name).mkdir(parents=True)
    upper.mkdir()
    fs.make_whiteout(staged / f"{name}-gone")
    command = Command(f"test ! -e {name}-gone && rmdir {name} && mkdir {name}", OUTPUT_BYTES)
    machine, _ = around(Mounts(), Folders(root))
    options = overlay.confine(namespaces, {upper: [root, staged]}, machine, namespaces.loopback)
    program = ["/bin/sh", "-c", command.line]
    launch = Bubblewrap(options, {}, program, root, sandbox_environment(), command, {root: upper})
    try:
        done = await (await launch.start()).finish(_SECONDS)
        await launch.finish(done)
    finally:
        await launch.release()
    if done.code != 0 or not fs.is_opaque(upper / name):
        raise ToolError(f"Writing to an overlay of the project does not work: {done.output}")
