"""Whether this machine can sandbox commands in this project, found out by trying."""

import asyncio
import re
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tandem.wording import single_spaced
from tandem_tools.contract import OUTPUT_BYTES, ToolError

from ..environment import sandbox_environment
from . import overlayfs
from .bubblewrap import Bubblewrap, namespaces, overlay
from .mounts import Mounts, mounted_below

_SECONDS = 10
_INSTALL = (
    "Install bubblewrap 0.11 or later, from your distribution or with "
    "`conda install -c conda-forge bubblewrap`."
)
_REMEDIES = {
    "Unknown option|setuid": _INSTALL,
    "namespace|uid map|RTM_NEWADDR|slave|mount proc": (
        "The system does not allow user namespaces. On Ubuntu give bwrap an AppArmor profile; "
        "in a container, allow them in its security options."
    ),
    "overlay": (
        "It needs Linux 5.11 or later, and Tandem's state folder (XDG_STATE_HOME) on a local "
        "file system that is not itself an overlay."
    ),
}


@dataclass(frozen=True)
class Probe:
    """Exactly one of the two is set."""

    bwrap: Path | None
    problem: str | None
    """Why there is no sandbox, and how to get one."""


async def probe(root: Path, scratch: Path) -> Probe:
    if sys.platform != "linux":
        return Probe(None, "The sandbox needs Linux. On Windows, WSL 2 will do.")
    if not (found := shutil.which("bwrap")):
        return Probe(None, f"There is no bwrap on PATH. {_INSTALL}")
    try:
        folder = await asyncio.to_thread(_prepare, root, scratch)
        try:
            await _try_overlay(Path(found), root, folder)
        finally:
            await asyncio.to_thread(overlayfs.remove, folder)
    except (OSError, ToolError) as error:
        why = single_spaced(str(error)).rstrip(".")
        remedy = next((r for sign, r in _REMEDIES.items() if re.search(sign, why)), "")
        return Probe(None, f"{why}. {remedy}".strip())
    return Probe(Path(found), None)


def _prepare(root: Path, scratch: Path) -> Path:
    if scratch.resolve().is_relative_to(root):
        raise ToolError(
            "Tandem's state folder lies inside the project. "
            "Open a smaller folder, or set XDG_STATE_HOME to one outside it"
        )
    if mount := mounted_below([root]).get(root):
        raise ToolError(f"The sandbox cannot show {mount}, a mount in the project. Unmount it")
    scratch.mkdir(parents=True, exist_ok=True, mode=0o700)
    folder = Path(tempfile.mkdtemp(prefix="probe-", dir=scratch))
    for name in ("staged", "upper", "work"):
        (folder / name).mkdir()
    return folder


async def _try_overlay(bwrap: Path, root: Path, folder: Path) -> None:
    # Replacing a folder takes whiteouts and extended attributes, which not every disk has.
    name = folder.name
    (folder / "staged" / name).mkdir()
    overlayfs.make_whiteout(folder / "staged" / f"{name}-gone")
    machine, _ = Mounts().around(root)
    stack = overlay([root, folder / "staged"], folder / "upper", folder / "work")
    trial = ["--chdir", str(root), "/bin/sh", "-c", f"rmdir {name} && mkdir {name}"]
    sandbox = Bubblewrap(bwrap)
    done = await sandbox.run(
        [*namespaces(), *machine, *stack, str(root), *trial],
        _SECONDS,
        env=sandbox_environment(),
        limit=OUTPUT_BYTES,
    )
    await sandbox.wait_until_empty()
    if done.code != 0 or not overlayfs.is_opaque(folder / "upper" / name):
        raise ToolError(f"Writing to an overlay of the project does not work: {done.output}")
