"""Resident memory, summed over a process and its children."""

import re
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from kit.world import bash, edit

from .rig.editor import Editor
from .rig.report import sizes
from .rig.worlds import after_one_call, baseline, line, module, reads, world_of

FIRST_LINES = {"ASCII": "# a\n", "CRLF": "# a\r\n", "UTF-8": "# →\n"}


def measure(scratch):
    with world_of(scratch) as world:
        with Editor(world, baseline("empty_server")) as editor:
            empty = resident(editor.server)
        with after_one_call(world) as process:
            litellm = resident(psutil.Process(process.pid))

        with Editor(world) as editor:
            yield sizes("Idle / an empty pygls server", resident(editor.server), empty)

            yield sizes("In a run / an empty pygls server", peak_of_run(world, editor), empty)
            yield sizes("Idle after a run / that", resident(editor.server), empty)

        world.configure(api="litellm")
        with Editor(world) as editor:
            most, both = peak_of_run(world, editor), empty + litellm
            yield sizes("In a run through litellm / that, plus one litellm call", most, both)

    if sys.platform == "linux":
        for kind, first_line in FIRST_LINES.items():
            yield sizes(
                f"Growth in a run that edits 30 MB of {kind} / that",
                *edit_peak(scratch, first_line),
            )


def edit_peak(scratch, first_line):
    """How far the server's peak rises over a whole run with one Edit, and the file's size."""
    rows = (line(number, 0) for number in range(1_000_000, 2_180_000))
    text = first_line + "".join(rows)
    if first_line.endswith("\r\n"):
        text = text.replace("7)\n", "7)\r\n")
    with world_of(scratch) as world:
        world.root = Path(tempfile.mkdtemp(dir=scratch))
        size = world.save("large.txt", text).stat().st_size
        with Editor(world) as editor:
            editor.run()
            before = peak(editor.server)
            world.model.play(edit("large.txt", "v_1500000_000", "changed"))
            assert editor.run()["changed"] == ["large.txt"]
            return peak(editor.server) - before, size


def peak(process):
    """The kernel's own record, which misses no short spike."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024


def resident(parent):
    total, own_command = parent.memory_info().rss, parent.cmdline()
    for child in parent.children(recursive=True):
        with suppress(psutil.Error):
            if child.cmdline() != own_command:  # or it has just forked, and would count twice
                total += child.memory_info().rss
    return total


def peak_of_run(world, editor):
    world.model.play(*reads(30), edit(module(0), line(0, 0), "changed\n"), bash("true"))
    run, samples = editor.start_run(), []
    while not editor.has_answer(run):
        editor.status()
        samples.append(resident(editor.server))
        time.sleep(0.01)
    editor.finish(run)
    return max(samples)
