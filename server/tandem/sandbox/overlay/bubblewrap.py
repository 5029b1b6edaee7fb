"""Running one program under bubblewrap."""

import asyncio
import os
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from tandem_tools.contract import Completed, ToolError

from ..process.child import Child

_GRACE_SECONDS = 60
_POLL_SECONDS = 0.001


def namespaces(*, network: bool = False) -> list[str]:
    # No --new-session: `Child` has made one, and one signal to its group must reach both of
    # bubblewrap's processes, even while they are still setting up.
    shared = ["--unshare-pid", "--unshare-ipc", "--die-with-parent", "--cap-drop", "ALL"]
    return shared if network else [*shared, "--unshare-net"]


def overlay(lower: Sequence[Path], upper: Path, work: Path) -> list[str]:
    """An overlay's arguments, without the destination. Later layers cover earlier ones."""
    sources = [argument for layer in lower for argument in ("--overlay-src", str(layer))]
    return [*sources, "--overlay", str(upper), str(work)]


class Bubblewrap:
    """One sandbox. Its processes share a PID namespace, so all of them end with the first."""

    def __init__(self, program: Path) -> None:
        self._program = program
        self._first: int | None = None

    async def run(
        self,
        arguments: Sequence[str],
        seconds: float,
        *,
        env: Mapping[str, str],
        limit: int,
        feed: str | None = None,
    ) -> Completed:
        reading, writing = os.pipe()
        report = b""
        try:
            done = await Child(limit, stop=Child.kill_group).run(
                [str(self._program), "--json-status-fd", str(writing), *arguments],
                seconds,
                cwd=Path("/"),
                env=env,
                send=None if feed is None else feed.encode(errors="replace"),
                split=feed is not None,
                pass_fds=[writing],
            )
        finally:
            os.set_blocking(reading, False)
            with suppress(BlockingIOError):
                report = os.read(reading, 4096)
            os.close(reading)
            os.close(writing)
            if first := re.search(rb'"child-pid": (\d+)', report):
                self._first = int(first[1])
        if done.code == 1 and b'"exit-code"' not in report:
            raise ToolError(f"The sandbox could not start: {(done.errors or done.output).strip()}")
        return done

    async def wait_until_empty(self) -> None:
        """Wait until no process is left in it. Until then its files can still change."""
        if self._first is None:
            return
        # Polled, since not every build of Python has `os.pidfd_open`. The first process
        # becomes a zombie only once the kernel has ended the others.
        deadline = time.monotonic() + _GRACE_SECONDS
        with suppress(psutil.NoSuchProcess):
            first = psutil.Process(self._first)
            while first.is_running() and first.status() != psutil.STATUS_ZOMBIE:
                if time.monotonic() > deadline:
                    raise ToolError("The command's processes did not end; its writes are lost.")
                await asyncio.sleep(_POLL_SECONDS)
