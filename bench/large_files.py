"""A file of 100,000 lines against one of 10,000. Linear work gives a ratio of 10.

The model and the user each change one line in a hundred, so the changes grow with the file.
"""

import asyncio
import random
import time
from functools import partial

from tandem.workspace.buffers import Buffers
from tandem.workspace.disk.files import FileState
from tandem.workspace.merge.git_patch import patch
from tandem.workspace.merge.three_way import merge
from tandem.workspace.stage import Change, Stage
from tandem.workspace.view import ProjectView
from tandem_tools.contract import Splice

from .rig.report import in_turn, times

SMALL, LARGE = 10_000, 100_000
KINDS = {
    "distinct": lambda number, chance: f"value_{number} = compute({number})\n",
    "mostly alike": lambda number, chance: (
        chance.choice(["}\n", "\n", "else {\n", "return;\n"]) if number % 500 else f"f{number} {{\n"
    ),
    "all alike": lambda number, chance: "0, 0, 0, 0,\n",
}


def measure(scratch):
    with asyncio.Runner() as runner:
        for kind, make_line in KINDS.items():
            large, small = (jobs(scratch, make_line, count) for count in (LARGE, SMALL))
            for name in large:
                both = in_turn(3, *(partial(cost, runner, each[name]) for each in (large, small)))
                yield times(f"{name}, lines {kind}", *both)


def changed(lines, first):
    """One line in each hundred is replaced, and one in each thousand becomes two."""
    lines = list(lines)
    for number in range(first, len(lines), 100):
        lines[number] = f"changed {number}\n" * (2 if number % 1000 == first else 1)
    return FileState("".join(lines).encode())


def cost(runner, job):
    """Processor time, which other programs disturb less than the clock."""

    async def measured():
        started = time.process_time()
        await job()
        return time.process_time() - started

    return runner.run(measured())


def jobs(root, make_line, count):
    chance = random.Random(0)
    lines = [make_line(number, chance) for number in range(count)]
    base, staged, user = FileState("".join(lines).encode()), changed(lines, 20), changed(lines, 70)
    path = root / f"lines-{count}"
    path.write_bytes(base.data)

    def view():
        return ProjectView(root, Buffers(), Stage())

    def in_the_middle(text):
        return [Splice(len(text) // 2, len(text) // 2, "new\n")]

    return {
        "Read": lambda: view().read(path),
        "Edit": lambda: view().edit(path, in_the_middle),
        "Diff": lambda: asyncio.to_thread(patch, [Change(path, base, staged)], root),
        "Merge": lambda: asyncio.to_thread(merge, base, staged, user),
    }
