"""Starting a sandboxed command, with 50 files staged, against bare bubblewrap.

Both have the same namespaces. They take turns, with an edit before each command.
"""

import asyncio
import tempfile
import time
from pathlib import Path
from statistics import median

from tandem.policy.policy import Policy
from tandem.policy.rules.syntax import Rules
from tandem.sandbox.overlay.bubblewrap import namespaces
from tandem.sandbox.overlay.probe import probe
from tandem.sandbox.shell import ProjectShell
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
        found = asyncio.run(probe(root, folder / "scratch"))
        if not found.bwrap:
            print(f"  Not measured. {found.problem}")
            return
        first, ours, floor = asyncio.run(commands(root, files, found.bwrap, folder))
        yield times(f"A command, {files:,} files / bare bwrap", ours, floor, 2)
        yield duration(f"A run's first, which looks for secrets, {files:,} files", first)


async def commands(root, files, bwrap, folder):
    view = ProjectView(root, Buffers(), Stage())
    for number in range(0, files, files // STAGED):
        await view.write(root / module(number), "value = 0\n")
    shell = shell_on(view, bwrap, folder)
    first = await timed(sandboxed(shell))
    pairs = []
    for number in range(ROUNDS):
        await view.write(root / module(0), f"value = {number + 1}\n")
        pairs.append((await timed(sandboxed(shell)), await timed(bare(bwrap))))
    shell.close()
    return first, *map(median, zip(*pairs, strict=True))


def shell_on(view, bwrap, folder):
    async def never(paths):
        return False

    policy = Policy(view.root, "auto", Rules((), (), ()), sandboxed=True)
    return ProjectShell(
        view,
        bwrap=bwrap,
        scratch=folder / "scratch",
        write_out=WriteOut(view, folder / "record", allowed=False, consent=never),
        readable=[],
        hidden=[],
        may_read=policy.may_read,
        may_write=policy.may_write,
    )


async def timed(work):
    await asyncio.sleep(0.01)  # so that neither pays for the other's clearing up
    start = time.perf_counter()
    await work
    return time.perf_counter() - start


async def bare(bwrap):
    basics = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    process = await asyncio.create_subprocess_exec(bwrap, *namespaces(), *basics, "true")
    assert await process.wait() == 0


async def sandboxed(shell):
    assert (await shell.run("true", 60)).code == 0
