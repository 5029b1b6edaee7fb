"""What starting a sandboxed command costs, against bare bubblewrap with the same namespaces.

The two take turns in one run, with an edit before each command, and the medians are compared.
The target is a ratio under 2.
"""

import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tandem.policy.policy import Policy
from tandem.policy.rules import Rules
from tandem.sandbox.bubblewrap import namespaces
from tandem.sandbox.probe import probe
from tandem.sandbox.shell import ProjectShell
from tandem.sandbox.writeout import WriteOut
from tandem.workspace.buffers import Buffers
from tandem.workspace.stage import Stage
from tandem.workspace.view import ProjectView

STAGED = 50
ROUNDS = 100
TARGET = 2


def make_project(root, size):
    paths = [root / f"package{n // 100}" / f"module{n % 100}.py" for n in range(size)]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("value = 1\n")
    (root / ".git").mkdir()
    (root / ".env").write_text("TOKEN=secret\n")
    return paths[:: size // STAGED]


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


async def never(paths):
    return False


async def measure(folder, size):
    root, scratch = folder / "project", folder / "scratch"
    to_stage = make_project(root, size)
    found = await probe(root, scratch)
    if not found.bwrap:
        sys.exit(found.problem)
    view = ProjectView(root, Buffers(), Stage())
    for path in to_stage:
        await view.write(path, "value = 2\n")
    policy = Policy(root, "auto", Rules((), (), ()), sandboxed=True)
    shell = ProjectShell(
        view,
        bwrap=found.bwrap,
        scratch=scratch,
        write_out=WriteOut(view, folder / "record", allowed=False, consent=never),
        readable=[],
        hidden=[],
        may_read=policy.may_read,
        may_write=policy.may_write,
    )
    first = await timed(sandboxed(shell))
    pairs = []
    for number in range(ROUNDS):
        await view.write(to_stage[0], f"value = {number + 3}\n")
        pairs.append((await timed(bare(found.bwrap)), await timed(sandboxed(shell))))
    shell.close()
    floor, ours = map(statistics.median, zip(*pairs, strict=True))
    best_floor, best = map(min, zip(*pairs, strict=True))
    print(
        f"{size:>7,} files, {len(to_stage)} staged: {ours / floor:.2f}x bare bwrap "
        f"({ours * 1000:.1f} ms against {floor * 1000:.1f}); "
        f"the fastest of each {best / best_floor:.2f}x; "
        f"a run's first command, which looks for secrets, {first / floor:.0f}x"
    )
    return ours / floor


def main():
    ratios = []
    for size in (100, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            ratios.append(asyncio.run(measure(Path(folder).resolve(), size)))
    sys.exit(0 if max(ratios) < TARGET else f"Over the target of {TARGET}x.")


if __name__ == "__main__":
    main()
