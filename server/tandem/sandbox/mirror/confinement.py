"""What a command in the mirror may touch, how each system is told so, and a trial of that."""

import os
import socket
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import field
from pathlib import Path
from typing import Protocol

from tandem.frozen import Frozen
from tandem.uninterrupted import in_thread
from tandem.workspace.folders import Folders
from tandem_tools.contract import OUTPUT_BYTES, ToolError

from .. import fs
from ..environment import sandbox_environment
from ..machine import Mount, Mounts, surroundings
from ..processes import start_supervised
from .folder import users_folder

DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")


class Grants(Frozen):
    machine: Mounts
    readable: Sequence[Path]
    """Whether or not `machine` shows them."""
    writable: Sequence[Path]
    network: bool
    servers: Path
    """A folder that commands cannot write to, for keeping track of the chat's servers."""
    ports: Mapping[int, int] = field(default_factory=dict[int, int])
    """As in `Routes`."""
    is_job: bool = False


class Confinement(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def gaps(self) -> list[str]:
        """What it does not stop, beyond what no sandbox does."""
        ...

    @property
    def has_loopback(self) -> bool:
        """Whether it can let commands reach the chat's own servers, and not the host's."""
        ...

    def request(self, program: Sequence[str], grants: Grants) -> Mapping[str, object]:
        """What makes the supervisor run `program` confined."""
        ...


class Landlock(Frozen):
    """Implements `Confinement`."""

    version: int
    has_loopback: bool
    name = "Landlock"

    @property
    def gaps(self) -> list[str]:
        from .linux.landlock import STOPS_SIGNALS

        gaps = ["listing your processes", "using shared memory"]
        if self.version < STOPS_SIGNALS:
            gaps.append("signalling your processes by other calls than `kill`")
        return gaps

    def request(self, program: Sequence[str], grants: Grants) -> Mapping[str, object]:
        machine = grants.machine
        hidden = [path for path, mount in machine.places.items() if not mount.shows]
        above_hidden = {parent for path in hidden for parent in path.parents}
        tops = [Path("/"), *(path for path, mount in machine.places.items() if mount.shows)]
        shown = [path for top in tops for path in _wholly_shown(top, machine, above_hidden)]
        limits = {
            "version": self.version,
            "readable": [*shown, *map(str, grants.readable)],
            # Python's multiprocessing, among others, keeps its locks in /dev/shm.
            "writable": [*map(str, grants.writable), *DEVICES, "/dev/shm"],
            "network": grants.network,
            "servers": str(grants.servers) if self.has_loopback else None,
            "ports": list(grants.ports.items()),
        }
        return {"command": list(program), "landlock": limits}


def _wholly_shown(path: Path, machine: Mounts, above_hidden: set[Path]) -> Iterator[str]:
    """Landlock can only allow. So around a hidden folder, each of its neighbours is named."""
    if path not in above_hidden:
        yield str(path)
        return
    special = {other.name for other in (*machine.places, *above_hidden) if other.parent == path}
    for name in fs.names_in(path):
        if name not in special:
            yield f"{path}/{name}"
        elif path / name not in machine.places:
            yield from _wholly_shown(path / name, machine, above_hidden)


def without_project(machine: Mounts, view: Folders, copies: Path) -> Mounts:
    """Without namespaces, the real project and the host's devices have to be hidden too."""
    machine = machine.copy()
    for path in [path for path in machine.places if view.holds(path)]:
        del machine.places[path]
    for path in (*view, copies, Path("/dev")):
        machine.place(path, Mount(shows=False))
    return machine


_SANDBOX_EXEC = "/usr/bin/sandbox-exec"

# Later rules override earlier ones. `file-write*` includes modes, owners, times and attributes.
# `(deny default)` leaves `process-info*` allowed. Either `pidinfo` or `kern.procargs` is enough to
# read another process's environment, which may hold provider keys.
# uv panics if it cannot ask `configd` for the proxy settings. File watchers need `FSEvents`.
_SEATBELT_BASE = """\
(version 1)
(deny default)
(allow process-fork process-exec)
(deny process-info-pidinfo)
(allow process-info-pidinfo (target same-sandbox))
(allow signal process-info* (target same-sandbox))
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow ipc-posix-sem ipc-posix-shm)
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.FSEvents"))
(allow system-socket (socket-domain AF_UNIX))
(allow file-read*)"""
_SEATBELT_NETWORK = """\
(allow system-socket)
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.networkd")
  (global-name "com.apple.trustd.agent"))"""


class Seatbelt:
    """Implements `Confinement` for macOS.

    It has not been run there, so the probe checks it before each use.
    """

    name = "Seatbelt"
    has_loopback = False

    @property
    def gaps(self) -> list[str]:
        return [
            "listing your processes",
            "using shared memory",
            "learning the names of files that change",
            "leaving a detached process running, still confined",
        ]

    def request(self, program: Sequence[str], grants: Grants) -> Mapping[str, object]:
        rules, parameters = [_SEATBELT_BASE], list[str]()

        def add(rule: str, path: Path | str) -> None:
            """Paths are parameters, so that none can be read as a rule."""
            name = f"PATH{len(parameters)}"
            rules.append(f'({rule} (subpath (param "{name}")))')
            parameters.append(f"-D{name}={path}")

        for path, mount in sorted(grants.machine.places.items()):  # the deepest come last
            add(f"{'allow' if mount.shows else 'deny'} file-read*", path)
        for path in grants.readable:
            add("allow file-read*", path)
        for path in (*DEVICES, "/dev/fd"):
            add("allow file-read* file-write-data", path)
        for path in grants.writable:
            add("allow file-read* file-write* network-bind network-inbound network-outbound", path)
        # Resolving a path needs the status of each folder above it.
        rules.append("(allow file-read-metadata)")
        # Seatbelt cannot send a connection elsewhere, so a granted port is reached directly.
        rules += (f'(allow network-outbound (remote ip "localhost:{n:d}"))' for n in grants.ports)
        if grants.ports or grants.is_job:
            rules.append("(allow system-socket (socket-domain AF_INET) (socket-domain AF_INET6))")
        if grants.is_job:
            rules.append('(allow network-bind network-inbound (local ip "localhost:*"))')
        profile = "\n".join([*rules, _SEATBELT_NETWORK] if grants.network else rules)
        return {"command": [_SANDBOX_EXEC, "-p", profile, *parameters, "--", *program]}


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
    if sys.platform == "darwin" and os.path.exists(_SANDBOX_EXEC):
        return Seatbelt()
    if sys.platform != "linux":
        raise ToolError("It needs Linux or macOS")
    from .linux import confine, landlock, seccomp

    if (version := landlock.version()) < landlock.STOPS_TRUNCATE:
        raise ToolError("It needs Linux 6.2 or later, with Landlock turned on")
    if os.uname().machine not in seccomp.MACHINES or sys.maxsize < 2**32:
        raise ToolError(f"It needs a 64-bit Python on {' or '.join(seccomp.MACHINES)}")
    return Landlock(version, has_loopback=confine.can_duplicate())


def _prepare(folder: Path) -> tuple[Grants, Path, Path]:
    project, copy, shown = folder / "project", folder / "copy", folder / "shown"
    project.mkdir()
    copy.mkdir()
    for file in (shown, project / "file"):
        file.write_text("text")
    python = Path(sys.executable).resolve()
    machine = surroundings(Folders(project), os.environ, [Path(sys.base_prefix)], [folder])
    machine = without_project(machine, Folders(project), users_folder())
    grants = Grants(machine, [python, shown], [copy], network=False, servers=folder)
    return grants, project / "file", shown
