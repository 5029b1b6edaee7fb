"""A project of 100,000 files against one of 200."""

import shutil
import subprocess
from functools import partial
from statistics import median

from kit.model import Call
from kit.world import edit

from .rig.editor import Editor
from .rig.report import in_turn, timed, times
from .rig.worlds import LARGE, line, module, reads, world_of
from .start import warm_run

PATTERNS = {"a word": "v_99999_009", "a regular expression": r"v_9999\d_009 = .*"}


def measure(scratch):
    with (
        world_of(scratch, LARGE) as large,
        world_of(scratch) as small,
        Editor(large) as in_large,
        Editor(small) as in_small,
    ):
        for name, work in {"Start of a run": warm_run, "Read": reading, "Edit": editing}.items():
            both = in_turn(12, partial(work, large, in_large), partial(work, small, in_small))
            yield times(f"{name}, 100,000 files / 200", *both)

        if shutil.which("rg"):
            for name, pattern in PATTERNS.items():
                ours = partial(grepping, large, in_large, pattern)
                both = in_turn(3, ours, partial(bare_rg, large, pattern))
                yield times(f"A step that Greps for {name} / bare rg", *both)


def step_seconds(world, editor, script):
    world.model.play(*script)
    editor.run()
    return median(world.model.step_seconds)


def reading(world, editor):
    return step_seconds(world, editor, reads(5))


def editing(world, editor):
    edits = [edit(module(number), line(number, 0), "changed\n") for number in range(5)]
    return step_seconds(world, editor, edits)


def grepping(world, editor, pattern):
    seconds = step_seconds(world, editor, [Call("Grep", pattern=pattern)])
    assert module(LARGE - 1).encode() in world.model.last_request
    return seconds


def bare_rg(world, pattern):
    command = ["rg", "--line-number", pattern, "."]
    return timed(lambda: subprocess.run(command, cwd=world.root, capture_output=True, check=True))
