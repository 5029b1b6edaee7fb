"""The namespaces that a chat's commands start from: one loopback network, and lasting mounts."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from tandem_tools.contract import ToolError

from ..environment import sandbox_environment

_SECONDS = 30
_CAP_SYS_ADMIN = 1 << 21
_MOUNT = 'cd "$1" && "$0" -n -t overlay -o "$(cat options)" overlay merged'


def overlay_folder(folder: Path, lower: Sequence[Path]) -> Path:
    """Make `folder` ready for `mount`, and return where the overlay will appear.

    Later layers cover earlier ones. Links stand for them, since a path may hold a comma or a colon.
    """
    for name in ("upper", "work", "merged"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for number, layer in enumerate(lower):
        (folder / str(number)).unlink(missing_ok=True)
        (folder / str(number)).symlink_to(layer)
    layers = ":".join(map(str, reversed(range(len(lower)))))
    options = f"lowerdir={layers},upperdir=upper,workdir=work,userxattr,index=off"
    (folder / "options").write_text(options)
    return folder / "merged"


class Namespaces:
    """An idle process holds them. It ends when its input closes, so it never outlives Tandem."""

    def __init__(self, bwrap: Path) -> None:
        self._programs = {name: _program(name) for name in ("nsenter", "unshare", "mount")}
        self._as_user = not _is_privileged()
        user = ["--unshare-user", "--uid", "0", "--gid", "0"] if self._as_user else []
        self._holder = subprocess.Popen(
            [
                bwrap,
                *user,
                "--unshare-net",
                "--dev-bind",
                "/",
                "/",
                "/bin/sh",
                "-c",
                "echo $$; read _",
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd="/",
            env={},
            text=True,
            start_new_session=True,
        )
        assert self._holder.stdout
        self._pid = self._holder.stdout.readline().strip()
        if not self._pid.isdigit():
            self.close()
            raise ToolError(f"The sandbox could not start: {self._pid}")
        self._mounted: dict[Path, bool] = {}

    @property
    def is_alive(self) -> bool:
        return self._holder.poll() is None

    @property
    def user(self) -> list[str]:
        """Bubblewrap's arguments that give a command the user's own ids again."""
        ids = ["--uid", str(os.getuid()), "--gid", str(os.getgid())]
        return ["--unshare-user", *ids] if self._as_user else []

    def enter(self, *, network: bool) -> list[str]:
        """What to put before a command line. With `network` it stays on the host's."""
        user = ["--user", "--preserve-credentials"] if self._as_user else []
        net = [] if network else ["--net"]
        return [self._programs["nsenter"], "--target", self._pid, *user, "--mount", *net, "--"]

    def with_overlay(self, folder: Path) -> list[str]:
        """What to put after `enter`, to mount an `overlay_folder` for one command."""
        script = f'{_MOUNT} && shift && exec "$@"'
        unshare = [self._programs["unshare"], "--mount"]
        return [*unshare, "/bin/sh", "-c", script, self._programs["mount"], str(folder)]

    def mount(self, overlays: Mapping[Path, Path]) -> set[Path]:
        """Mount each folder as an overlay of its value, to last. Returns those that are mounted."""
        if new := [folder for folder in overlays if folder not in self._mounted]:
            for folder in new:
                overlay_folder(folder, [overlays[folder]])
            script = f'while [ $# != 0 ]; do {_MOUNT}; echo "$?"; shift; done'
            done = subprocess.run(
                [
                    *self.enter(network=False),
                    "/bin/sh",
                    "-c",
                    script,
                    self._programs["mount"],
                    *new,
                ],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env=sandbox_environment(),
                timeout=_SECONDS,
            )
            codes = dict(zip(new, done.stdout.split(), strict=False))
            self._mounted |= {folder: codes.get(folder) == b"0" for folder in new}
        return {folder for folder in overlays if self._mounted[folder]}

    def close(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._holder.communicate(timeout=_SECONDS)


def _program(name: str) -> str:
    if found := shutil.which(name) or shutil.which(name, path="/usr/bin:/bin:/usr/sbin:/sbin"):
        return found
    raise ToolError(f"There is no {name} on PATH")


def _is_privileged() -> bool:
    """Root needs no user namespace, and in one it could not change other users' files."""
    held = re.search(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text("latin-1"))
    return os.getuid() == 0 and bool(held and int(held[1], 16) & _CAP_SYS_ADMIN)
