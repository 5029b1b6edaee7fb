"""A file of 100,000 lines against one of 10,000. Linear work gives a ratio of 10.

The model and the user each change one line in a hundred, so the changes grow with the file.
"""

import asyncio
import random
import time

from tandem.workspace.buffers import Buffers
from tandem.workspace.files import FileState
from tandem.workspace.merge import merge
from tandem.workspace.patch import patch
from tandem.workspace.stage import Change, Stage
from tandem.workspace.view import ProjectView
from tandem_tools.contract import Splice

from .rig.report import times

SMALL, LARGE = 10_000, 100_000
ROUNDS = 5
ABOUT_LINEAR = 15
KINDS = {
    "distinct": lambda number, chance: f"value_{number} = compute({number})\n",
    "mostly alike": lambda number, chance: (
        chance.choice(["}\n", "\n", "else {\n", "return;\n"]) if number % 500 else f"f{number} {{\n"
    ),
    "all alike": lambda number, chance: "0, 0, 0, 0,\n",
}


def measure(scratch):
    for kind, make_line in KINDS.items():
        large, small = (asyncio.run(costs(scratch, make_line, count)) for count in (LARGE, SMALL))
        for work in small:
            yield times(f"{work.title()}, lines {kind}", large[work], small[work], ABOUT_LINEAR)


def changed(lines, first):
    """One line in each hundred is replaced, and one in each thousand becomes two."""
    lines = list(lines)
    for number in range(first, len(lines), 100):
        lines[number] = f"changed {number}\n" * (2 if number % 1000 == first else 1)
    return FileState("".join(lines).encode())


async def best_seconds(work):
    """Processor time, which other programs disturb less than the clock."""
    samples = []
    for _ in range(ROUNDS):
        started = time.process_time()
        await work()
        samples.append(time.process_time() - started)
    return min(samples)


async def costs(root, make_line, count):
    chance = random.Random(0)
    lines = [make_line(number, chance) for number in range(count)]
    base, staged, user = FileState("".join(lines).encode()), changed(lines, 20), changed(lines, 70)
    path = root / "file"
    path.write_bytes(base.data)

    def view():
        return ProjectView(root, Buffers(), Stage())

    def in_the_middle(text):
        return [Splice(len(text) // 2, len(text) // 2, "new\n")]

    jobs = {
        "read": lambda: view().read(path),
        "edit": lambda: view().edit(path, in_the_middle),
        "diff": lambda: asyncio.to_thread(patch, [Change(path, base, staged)], root),
        "merge": lambda: asyncio.to_thread(merge, base, staged, user),
    }
    return {name: await best_seconds(job) for name, job in jobs.items()}
