"""Starting a sandboxed command, with 50 files staged, against bare bubblewrap.

Both have the same namespaces. They take turns, with an edit before each command.
"""

import asyncio
import shutil
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import median

from tandem.policy.policy import Policy
from tandem.policy.rules.syntax import Rules
from tandem.sandbox.backend import Access
from tandem.sandbox.chat_shell import ChatShell
from tandem.sandbox.overlay.bubblewrap import ISOLATION
from tandem.sandbox.probe import probe
from tandem.sandbox.unsandboxed.write_out import WriteOut
from tandem.workspace.editor.buffers import Buffers
from tandem.workspace.stage import Stage
from tandem.workspace.view import ProjectView

from .rig.report import duration, times
from .rig.worlds import LARGE, SMALL, module, project

STAGED = 50
ROUNDS = 100


def measure(scratch):
    for files in (SMALL, LARGE):
        root, folder = project(scratch, files), Path(tempfile.mkdtemp(dir=scratch))
        found = asyncio.run(probe(root, folder / "scratch", "overlay"))
        if found.problem:
            print(f"  Not measured. {found.problem}")
            return
        first, ours, floor = asyncio.run(commands(root, files, found, folder))
        yield times(f"A command, {files:,} files / bare bwrap", ours, floor, 2)
        yield duration(f"A run's first, which looks for secrets, {files:,} files", first)


async def commands(root, files, sandbox, folder):
    view = ProjectView(root, Buffers(), Stage())
    for number in range(0, files, files // STAGED):
        await view.write(root / module(number), "value = 0\n")
    async with AsyncExitStack() as stack:
        shell = await shell_on(view, sandbox, folder, stack)
        first = await timed(sandboxed(shell))
        pairs = []
        for number in range(ROUNDS):
            await view.write(root / module(0), f"value = {number + 1}\n")
            pairs.append((await timed(sandboxed(shell)), await timed(bare())))
    return first, *map(median, zip(*pairs, strict=True))


async def shell_on(view, sandbox, folder, stack):
    async def never(paths):
        return False

    policy = Policy(view.root, "auto", Rules((), (), ()), sandboxed=True)
    access = Access([], [], policy.may_read, policy.may_write)
    write_out = WriteOut(view, folder / "record", allowed=False, consent=never)
    chat = ChatShell(folder / sandbox.backend, None)
    stack.push_async_callback(chat.close)
    return await stack.enter_async_context(chat.lend(view, sandbox, access, write_out, print))


async def timed(work):
    await asyncio.sleep(0.01)  # so that neither pays for the other's clearing up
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
