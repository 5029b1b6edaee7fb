"""A sandboxed command, with 50 files staged: the overlay against bare bubblewrap, and the mirror.

Bare bubblewrap has the same namespaces. All take turns, with an edit before each command.
Then how long an edit takes to reach a job that is running.
"""

import asyncio
import shutil
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import median
from types import SimpleNamespace

from tandem.policy.policy import Policy
from tandem.policy.rules.syntax import Rules
from tandem.sandbox.command import Access
from tandem.sandbox.overlay.bubblewrap import ISOLATION
from tandem.sandbox.probe import probe
from tandem.sandbox.shell import ChatShell
from tandem.workspace.buffers import Buffers
from tandem.workspace.stage import Stage
from tandem.workspace.view import ProjectView

from .rig.report import duration, times
from .rig.worlds import LARGE, SMALL, module, project

STAGED = 50
MEDIUM = 2_000
ROUNDS = {SMALL: 100, MEDIUM: 50, LARGE: 10}
NO_GRANTS = SimpleNamespace(is_in_force=True, allowed=(), named=())
"""A `Reach` for commands that connect to nothing. They still get a proxy."""


def measure(scratch):
    for files in ROUNDS:
        root, folder = project(scratch, files), Path(tempfile.mkdtemp(dir=scratch))
        found = [asyncio.run(probe(root, folder / "scratch", b)) for b in ("overlay", "mirror")]
        if problems := [each.problem for each in found if each.problem]:
            print(f"  Not measured. {' '.join(problems)}")
            return
        firsts, medians, delays = asyncio.run(commands(root, files, found, folder))
        overlay, floor, mirror, plain = medians
        yield times(f"Overlay, {files:,} files / bare bwrap", overlay, floor)
        yield times(f"Overlay, {files:,} files / with no proxy", overlay, plain)
        yield times(f"Mirror, {files:,} files / overlay", mirror, overlay)
        for sandbox, first in zip(found, firsts, strict=True):
            yield duration(f"A chat's first in the {sandbox.backend}, {files:,} files", first)
        for sandbox, delay in zip(found, delays, strict=True):
            yield duration(
                f"An edit reaches a job in the {sandbox.backend}, {files:,} files", delay
            )


async def commands(root, files, sandboxes, folder):
    view = ProjectView(root, Buffers(), Stage())
    for number in range(0, files, files // STAGED):
        await view.write(root / module(number), "value = 0\n")
    async with AsyncExitStack() as stack:
        overlay, mirror = [await shell_on(view, each, folder, stack) for each in sandboxes]
        plain = await shell_on(view, sandboxes[0], folder / "plain", stack, reach=None)
        firsts = [await timed(sandboxed(shell)) for shell in (overlay, mirror)]
        rounds = []
        for number in range(ROUNDS[files]):
            await view.write(root / module(0), f"value = {number + 1}\n")
            turns = sandboxed(overlay), bare(), sandboxed(mirror), sandboxed(plain)
            rounds.append([await timed(each) for each in turns])
        delays = [await edit_to_job(view, shell) for shell in (overlay, mirror)]
    return firsts, [median(each) for each in zip(*rounds, strict=True)], delays


async def edit_to_job(view, shell):
    """Until the job has printed the new text. The slowest of ten, after one to warm up."""
    name, delays = module(0), []
    job = await shell.start(f"while sleep 0.005; do echo $(<{name}); done")
    for number in range(11):
        await asyncio.sleep(0.1 + number / 250)  # so that edits fall between Tandem's checks
        start = time.perf_counter()
        await view.write(view.root / name, text := f"edit = {number}\n")
        while text not in await job.new_output(1):
            assert time.perf_counter() - start < 60, "the edit did not arrive"
        delays.append(time.perf_counter() - start)
    await job.abandon()
    return max(delays[1:])


async def shell_on(view, sandbox, folder, stack, reach=NO_GRANTS):
    policy = Policy(view.root, "auto", Rules((), (), ()), sandboxed=True)
    access = Access([], [], policy.may_read, policy.may_write, folder, reach=reach)
    chat = ChatShell(folder / sandbox.backend, None)
    stack.push_async_callback(chat.close)
    return await stack.enter_async_context(chat.lend(view, sandbox, access, None))


async def timed(work):
    await asyncio.sleep(0.1)  # so that none pays for what another does between commands
    start = time.perf_counter()
    await work
    return time.perf_counter() - start


async def bare():
    basics = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-net"]
    process = await asyncio.create_subprocess_exec(
        shutil.which("bwrap"), *ISOLATION, *basics, "true"
    )
    assert await process.wait() == 0


async def sandboxed(shell):
    assert (await shell.run("true", 60)).code == 0
