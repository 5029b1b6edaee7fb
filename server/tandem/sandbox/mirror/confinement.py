"""What a command in the mirror may touch, and how each system is told so."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from tandem.frozen import Frozen

from ..layers import overlayfs
from ..shared.mounts import Mounts

DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")


class Grants(Frozen):
    machine: Mounts
    readable: Sequence[Path]
    """Whether or not `machine` shows them."""
    writable: Sequence[Path]
    network: bool
    servers: Path
    """A folder that commands cannot write to, for keeping track of the chat's servers."""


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

        signals = ["signalling your processes by other calls than `kill`"]
        gaps = ["listing your processes", "using shared memory"]
        return gaps + signals * (self.version < STOPS_SIGNALS)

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
        }
        return {"command": list(program), "landlock": limits}


def _wholly_shown(path: Path, machine: Mounts, above_hidden: set[Path]) -> Iterator[str]:
    """Landlock can only allow. So around a hidden folder, each of its neighbours is named."""
    if path not in above_hidden:
        yield str(path)
        return
    special = {other.name for other in (*machine.places, *above_hidden) if other.parent == path}
    for name in overlayfs.names_in(path):
        if name not in special:
            yield f"{path}/{name}"
        elif path / name not in machine.places:
            yield from _wholly_shown(path / name, machine, above_hidden)
