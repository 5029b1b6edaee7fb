"""Resident memory, summed over a process and its children."""

import time
from contextlib import suppress

import psutil

from kit.world import bash, edit

from .rig.editor import Editor
from .rig.report import sizes
from .rig.worlds import after_one_call, baseline, line, module, reads, world_of


def measure(scratch):
    with world_of(scratch) as world:
        with Editor(world, baseline("empty_server")) as editor:
            empty = resident(editor.server)
        with after_one_call(world) as process:
            litellm = resident(psutil.Process(process.pid))

        with Editor(world) as editor:
            yield sizes("Idle / an empty pygls server", resident(editor.server), empty, 1.5)

            peak = peak_of_run(world, editor)
            yield sizes("In a run / an empty pygls server", peak, empty)
            yield sizes("Idle after a run / that", resident(editor.server), empty, 1.5)

        world.configure(api="litellm")
        with Editor(world) as editor:
            peak, both = peak_of_run(world, editor), empty + litellm
            yield sizes("In a run through litellm / that, plus one litellm call", peak, both, 1.15)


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
        editor.request("workspace/executeCommand", command="tandem.status")
        samples.append(resident(editor.server))
        time.sleep(0.01)
    editor.finish(run)
    return max(samples)
