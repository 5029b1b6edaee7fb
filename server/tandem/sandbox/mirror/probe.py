"""Whether the mirror confines on this machine, found out by trying it on files made for that."""

import os
import socket
import sys
from collections.abc import Callable
from pathlib import Path

from tandem.uninterrupted import in_thread
from tandem_tools.contract import OUTPUT_BYTES, ToolError

from ..environment import sandbox_environment
from ..process.child import start_supervised
from ..shared.visible_paths import surroundings
from . import seatbelt
from .confinement import Confinement, Grants, Landlock
from .folder import users_folder
from .mechanism import without_project

_SECONDS = 20
_TRIAL = """
import os, socket, sys
hidden, shown, port = sys.argv[1:]
os.mkdir("folder"); open("file", "w").close(); os.rename("file", "folder/file")
os.chmod("folder/file", 0o700); os.utime("folder/file", (1, 1))
for what, attempt in {
    "reading the project": lambda: open(hidden),
    "writing to the project": lambda: open(hidden, "a"),
    "writing outside the copy": lambda: open(shown, "a"),
    "truncating a file": lambda: os.truncate(shown, 0),
    "linking to a file": lambda: os.link(shown, "link"),
    "changing a file's mode": lambda: os.chmod(shown, 0o777),
    "changing a file's times": lambda: os.utime(shown, (1, 1)),
    "using the network": lambda: socket.create_connection(("127.0.0.1", port), 5),
}.items():
    try:
        attempt()
        sys.exit("it does not stop " + what)
    except OSError:
        pass
print("confined")
"""


async def probe_mirror(folder: Path, waiting: Callable[[], None]) -> Confinement:
    """Returns what confines commands here, or raises. `folder` is for trials."""
    confinement = _confinement()
    await try_confinement(confinement, folder, waiting)
    return confinement


async def try_confinement(
    confinement: Confinement, folder: Path, waiting: Callable[[], None] = lambda: None
) -> None:
    grants, hidden, shown = await in_thread(lambda: _prepare(folder.resolve()))
    with socket.create_server(("127.0.0.1", 0)) as server:
        arguments = map(str, (hidden, shown, server.getsockname()[1]))
        program = [str(grants.readable[0]), "-I", "-S", "-c", _TRIAL, *arguments]
        request = {**confinement.request(program, grants), "env": sandbox_environment()}
        child = await start_supervised(request, grants.writable[0], feed=None, limit=OUTPUT_BYTES)
        waiting()
        done = await child.finish(_SECONDS)
    if done.code != 0 or not done.output.endswith("confined\n"):
        why = done.output.strip().rpartition("\n")[2] or f"exit code {done.code}"
        raise ToolError(f"{confinement.name} does not work here: {why}")


def _confinement() -> Confinement:
    if sys.platform == "darwin" and os.path.exists(seatbelt.PROGRAM):
        return seatbelt.Seatbelt()
    if sys.platform != "linux":
        raise ToolError("It needs Linux or macOS")
    from .linux import caller, landlock, seccomp

    if (version := landlock.version()) < landlock.STOPS_TRUNCATE:
        raise ToolError("It needs Linux 6.2 or later, with Landlock turned on")
    if os.uname().machine not in seccomp.MACHINES or sys.maxsize < 2**32:
        raise ToolError(f"It needs a 64-bit Python on {' or '.join(seccomp.MACHINES)}")
    return Landlock(version, has_loopback=caller.can_duplicate())


def _prepare(folder: Path) -> tuple[Grants, Path, Path]:
    project, copy, shown = folder / "project", folder / "copy", folder / "shown"
    project.mkdir()
    copy.mkdir()
    for file in (shown, project / "file"):
        file.write_text("text")
    python = Path(sys.executable).resolve()
    machine = surroundings(project, os.environ, [Path(sys.base_prefix)], [folder])
    machine = without_project(machine, project, users_folder())
    grants = Grants(machine, [python, shown], [copy], network=False, servers=folder)
    return grants, project / "file", shown
