"""Whether the overlay works for this project, found out by trying."""

import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

from tandem.uninterrupted import in_thread
from tandem_tools.contract import OUTPUT_BYTES, ToolError

from ..backend import Command
from ..environment import sandbox_environment
from ..layers import overlayfs
from ..shared.mounts import Mounts, mounted_below
from .bubblewrap import Bubblewrap
from .mechanism import Overlay
from .mount_arguments import around
from .namespaces import Namespaces

_SECONDS = 10
_INSTALLERS = {
    "apt-get": "sudo apt-get install bubblewrap",
    "dnf": "sudo dnf install bubblewrap",
    "pacman": "sudo pacman -S bubblewrap",
    "zypper": "sudo zypper install bubblewrap",
    "apk": "sudo apk add bubblewrap util-linux",
}
_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


async def probe_overlay(
    root: Path, folder: Path, waiting: Callable[[], None]
) -> Callable[[Path], Overlay]:
    """Returns what makes the mechanism for a chat's folder, or raises. `folder` is for trials."""
    if sys.platform != "linux":
        raise ToolError("It needs Linux")
    if not (found := shutil.which("bwrap")):
        raise ToolError("There is no bwrap on PATH")
    if mount := mounted_below([root]).get(root):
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

        await _try_overlay(make(folder), await in_thread(open_namespaces), root, folder)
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
    overlayfs.make_whiteout(staged / f"{name}-gone")
    command = Command(f"test ! -e {name}-gone && rmdir {name} && mkdir {name}", OUTPUT_BYTES)
    machine, _ = around(Mounts(), root)
    options = overlay.confine(namespaces, [root, staged], upper, machine, command)
    program = ["--chdir", str(root), "/bin/sh", "-c", command.line]
    launch = Bubblewrap(options, {}, program, sandbox_environment(), command, upper)
    try:
        done = await (await launch.start()).finish(_SECONDS)
        await launch.finish(done)
    finally:
        await launch.release()
    if done.code != 0 or not overlayfs.is_opaque(upper / name):
        raise ToolError(f"Writing to an overlay of the project does not work: {done.output}")
