"""Running a program under bubblewrap, in the namespaces that a chat's commands share."""

import asyncio
import os
import re
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from tandem.uninterrupted import in_thread
from tandem_tools.contract import Completed, ToolError

from .. import fs
from ..command import Command
from ..environment import sandbox_environment
from ..layers.secrets import PLACEHOLDER, OpenWatch, clear_access_time
from ..network.sockets import HostLoopback, Loopback
from ..processes import Child, start_users_command
from .loopback import PrivateLoopback

if TYPE_CHECKING:
    from ..network.gateway import Routes

if TYPE_CHECKING:
    from ..layers.stack import LayerStack

# No --new-session: `Child` has made one, and one signal to its group must reach both of
# bubblewrap's processes, even while they are still setting up.
ISOLATION = ("--unshare-pid", "--unshare-ipc", "--die-with-parent", "--cap-drop", "ALL")

_GRACE_SECONDS = 60
_POLL_SECONDS = 0.001

_SECONDS = 30
_CAP_SYS_ADMIN = 1 << 21
_MOUNT = 'cd "$1" && "$0" -n -t overlay -o "$(cat options)" overlay merged'


class WatchedMasks:
    """Copies of masks in the upper layers, since an overlay notes reads only there."""

    def __init__(self, stacks: Sequence["LayerStack"], *, exact: bool) -> None:
        self._written: dict[tuple[Path, Path], int] = {}
        files: dict[Path, Path] = {}
        for stack in stacks:
            for path in stack.blanked:
                name = path.relative_to(stack.root)
                fs.make_folder(stack.upper, name.parent, stack.root)
                (file := stack.upper / name).write_bytes(PLACEHOLDER)
                clear_access_time(file)
                self._written[stack.upper, name], files[file] = file.stat().st_ctime_ns, path
        self.watch = OpenWatch(files, through_overlay=True, exact=exact)

    def remove(self) -> None:
        """Those that the command left alone, so that they do not count as its writes."""
        for (upper, name), written in self._written.items():
            if (found := fs.find(upper, name)) and found.st_ctime_ns == written:
                with suppress(OSError):  # at the first folder that holds more
                    (upper / name).unlink()
                    for parent in name.parents[:-1]:
                        (upper / parent).rmdir()


@dataclass
class Bubblewrap:
    """Implements `Launch`. Its processes share a PID namespace, so all end with the first."""

    options: Sequence[str]
    """The command line up to the program that is confined."""
    files: Mapping[Path, Path]
    """Files to copy into the sandbox, by their place there."""
    program: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    command: Command
    uppers: Mapping[Path, Path]
    """By folder."""
    masks: WatchedMasks | None = None
    loopback: Loopback = field(default_factory=HostLoopback)
    _opened_masks: list[Path] | None = field(default=None, init=False)
    _report: bytes = field(default=b"", init=False)
    _status: int | None = field(default=None, init=False)

    async def start(self, routes: "Routes | None" = None) -> Child:
        child, feed = Child(self.command.limit, stop=Child.kill_group), self.command.feed
        with ExitStack() as opened:
            self._status, writing = os.pipe()
            opened.callback(os.close, writing)
            arguments, passed = ["--json-status-fd", str(writing)], [writing]
            for place, source in self.files.items():
                passed.append(os.open(source, os.O_RDONLY))
                opened.callback(os.close, passed[-1])
                arguments += ["--file", str(passed[-1]), str(place)]
            if self.command.by_user:
                return await start_users_command(
                    self.program,
                    self.cwd,
                    self.env,
                    attached=self.command.attached,
                    inside=[*self.options, *arguments],
                    pass_fds=passed,
                )
            await child.start(
                [*self.options, *arguments, "--chdir", str(self.cwd), *self.program],
                cwd=Path("/"),
                env={**self.env, **(routes.variables if routes else {})},
                send=None if feed is None else feed.encode(errors="replace"),
                split=feed is not None,
                pass_fds=[*passed, *self.command.pipes],
            )
        return child

    async def finish(self, done: Completed) -> None:
        first = self._first_pid()
        if done.code and done.code > 0 and b'"exit-code"' not in self._report:
            raise ToolError(f"The sandbox could not start: {(done.errors or done.output).strip()}")
        if first and (done.code is None or any(map(fs.names_in, self.uppers.values()))):
            await _wait_until_empty(first)
        if self.masks:
            self._opened_masks = await in_thread(self.masks.watch.opened)
            await in_thread(self.masks.remove)

    def opened_masks(self) -> list[Path]:
        if self.masks and self._opened_masks is None:
            return self.masks.watch.opened()
        return self._opened_masks or []

    def open_folder(self, top: Path) -> int | None:
        with suppress(OSError):
            handle = os.open(f"/proc/{self._first_pid()}/root{top}", os.O_RDONLY | os.O_DIRECTORY)
            # Until bubblewrap has set up its mounts, this is the real folder.
            if os.fstat(handle).st_dev != top.stat().st_dev:
                return handle
            os.close(handle)
        return None

    def has_written(self, top: Path, name: Path) -> bool:
        return fs.find(self.uppers[top], name) is not None

    def _first_pid(self) -> int | None:
        assert self._status is not None
        os.set_blocking(self._status, False)
        with suppress(BlockingIOError):
            self._report += os.read(self._status, 4096)
        found = re.search(rb'"child-pid": (\d+)', self._report)
        return int(found[1]) if found else None

    def text_to_own(self, text: str) -> str:
        return text

    def shows(self, path: Path) -> bool:
        """The project itself is the lowest layer, and a mount cannot take on new masks."""
        return True

    async def release(self) -> None:
        if self.command.isolated and isinstance(self.loopback, PrivateLoopback):
            await in_thread(self.loopback.close)
        if self.masks:
            self.masks.watch.close()
        if self._status is not None:
            os.close(self._status)


async def _wait_until_empty(first_pid: int) -> None:
    """Wait until no process is left in the sandbox. Until then its files can still change."""
    # Polled, since not every build of Python has `os.pidfd_open`. The first process
    # becomes a zombie only once the kernel has ended the others.
    deadline = time.monotonic() + _GRACE_SECONDS
    while _is_alive(first_pid):
        if time.monotonic() > deadline:
            raise ToolError("The command's processes did not end; its writes are lost.")
        await asyncio.sleep(_POLL_SECONDS)


def _is_alive(pid: int) -> bool:
    """Without psutil, which would otherwise have to load before a run's first request."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return b"\nState:\tZ" not in Path(f"/proc/{pid}/status").read_bytes()
    return False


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
    """The namespaces that a chat's commands start from: a loopback network, and lasting mounts."""

    def __init__(self, bwrap: Path) -> None:
        self._programs = {name: _program(name) for name in ("nsenter", "unshare", "mount")}
        self._as_user = not _is_privileged()
        user = ["--unshare-user", "--uid", "0", "--gid", "0"] if self._as_user else []
        self._bwrap, self.loopback = bwrap, PrivateLoopback([bwrap, *user])
        self._mounted: dict[Path, bool] = {}

    @property
    def is_alive(self) -> bool:
        return self.loopback.is_alive

    @property
    def user(self) -> list[str]:
        """Bubblewrap's arguments that give a command the user's own ids again."""
        ids = ["--uid", str(os.getuid()), "--gid", str(os.getgid())]
        return ["--unshare-user", *ids] if self._as_user else []

    def loopback_for(self, command: Command) -> Loopback:
        if command.isolated:
            return PrivateLoopback([*self.enter(), self._bwrap])
        return HostLoopback() if command.network else self.loopback

    def enter(self, loopback: Loopback | None = None) -> list[str]:
        """What to put before a command line. Without a private `loopback` it has the host's."""
        user = ["--user", "--preserve-credentials"] if self._as_user else []
        net = (
            [f"--net=/proc/{loopback.pid}/ns/net"] if isinstance(loopback, PrivateLoopback) else []
        )
        return [
            self._programs["nsenter"],
            "--target",
            self.loopback.pid,
            *user,
            "--mount",
            *net,
            "--",
        ]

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
                    *self.enter(),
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
        self.loopback.close()


def _program(name: str) -> str:
    if found := shutil.which(name) or shutil.which(name, path="/usr/bin:/bin:/usr/sbin:/sbin"):
        return found
    raise ToolError(f"There is no {name} on PATH")


def _is_privileged() -> bool:
    """Root needs no user namespace, and in one it could not change other users' files."""
    held = re.search(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text("latin-1"))
    return os.getuid() == 0 and bool(held and int(held[1], 16) & _CAP_SYS_ADMIN)
