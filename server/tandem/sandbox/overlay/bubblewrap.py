"""Running one program under bubblewrap."""

import asyncio
import os
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from tandem.uninterrupted import in_thread
from tandem_tools.contract import Completed, ToolError

from ..backend import Command
from ..layers import overlayfs
from ..process.child import Child

# No --new-session: `Child` has made one, and one signal to its group must reach both of
# bubblewrap's processes, even while they are still setting up.
ISOLATION = ("--unshare-pid", "--unshare-ipc", "--die-with-parent", "--cap-drop", "ALL")

_GRACE_SECONDS = 60
_POLL_SECONDS = 0.001


class WatchedMasks:
    """Copies of masks in the upper layer, since an overlay notes reads only there."""

    def __init__(self, upper: Path, root: Path, paths: Sequence[Path]) -> None:
        from ..layers.secrets_layer import PLACEHOLDER
        from ..shared.open_watch import OpenWatch, clear_access_time

        self._upper = upper
        self._written: dict[Path, int] = {}
        files = {upper / path.relative_to(root): path for path in paths}
        for file in files:
            overlayfs.make_folder(upper, file.parent.relative_to(upper), root)
            file.write_bytes(PLACEHOLDER)
            clear_access_time(file)
            self._written[file.relative_to(upper)] = file.stat().st_ctime_ns
        self.watch = OpenWatch(files, through_overlay=True)

    def remove(self) -> None:
        """Those that the command left alone, so that they do not count as its writes."""
        for name, written in self._written.items():
            if (found := overlayfs.find(self._upper, name)) and found.st_ctime_ns == written:
                with suppress(OSError):  # at the first folder that holds more
                    (self._upper / name).unlink()
                    for parent in name.parents[:-1]:
                        (self._upper / parent).rmdir()


@dataclass
class Bubblewrap:
    """Implements `Launch`. Its processes share a PID namespace, so all end with the first."""

    options: Sequence[str]
    """The command line up to the program that is confined."""
    files: Mapping[Path, Path]
    """Files to copy into the sandbox, by their place there."""
    program: Sequence[str]
    env: Mapping[str, str]
    command: Command
    upper: Path
    masks: WatchedMasks | None = None
    opened_masks: list[Path] = field(default_factory=list[Path], init=False)
    _status: int | None = field(default=None, init=False)

    async def start(self) -> Child:
        child, feed = Child(self.command.limit, stop=Child.kill_group), self.command.feed
        with ExitStack() as opened:
            self._status, writing = os.pipe()
            opened.callback(os.close, writing)
            arguments, passed = ["--json-status-fd", str(writing)], [writing]
            for place, source in self.files.items():
                passed.append(os.open(source, os.O_RDONLY))
                opened.callback(os.close, passed[-1])
                arguments += ["--file", str(passed[-1]), str(place)]
            await child.start(
                [*self.options, *arguments, *self.program],
                cwd=Path("/"),
                env=self.env,
                send=None if feed is None else feed.encode(errors="replace"),
                split=feed is not None,
                pass_fds=passed,
            )
        return child

    async def finish(self, done: Completed) -> None:
        assert self._status is not None
        report = b""
        os.set_blocking(self._status, False)
        with suppress(BlockingIOError):
            report = os.read(self._status, 4096)
        if done.code and done.code > 0 and b'"exit-code"' not in report:
            raise ToolError(f"The sandbox could not start: {(done.errors or done.output).strip()}")
        first = re.search(rb'"child-pid": (\d+)', report)
        if first and (done.code is None or overlayfs.names_in(self.upper)):
            await _wait_until_empty(int(first[1]))
        if self.masks:
            self.opened_masks = await in_thread(self.masks.watch.opened)
            await in_thread(self.masks.remove)

    def shows(self, path: Path) -> bool:
        """The project itself is the lowest layer, and a mount cannot take on new masks."""
        return True

    async def release(self) -> None:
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
