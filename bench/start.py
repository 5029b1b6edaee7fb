"""How soon Tandem answers an editor, and how soon it asks the model."""

import subprocess
import time
from functools import partial

from .rig.editor import Editor
from .rig.report import duration, in_turn, times
from .rig.worlds import after_one_call, baseline, world_of


def measure(scratch):
    with world_of(scratch) as world:
        empty = partial(initialize, world, baseline("empty_server"))
        ours, theirs = in_turn(5, partial(initialize, world), empty)
        yield times("`initialize` answered / an empty pygls server", ours, theirs)

        both = in_turn(7, partial(cold_run, world), partial(one_post, world))
        yield times("`tandem run` to first request / a script that posts one", *both)

        with Editor(world) as editor:
            [warm] = in_turn(30, partial(warm_run, world, editor))
        yield duration("Editor command to first request, warm", warm)

        world.configure(api="litellm")
        both = in_turn(2, partial(cold_run, world), partial(one_call, world))
        yield times("`tandem run` through litellm / one litellm call", *both)


def initialize(world, *command):
    with Editor(world, *command) as editor:
        return editor.start_seconds


def cold_run(world):
    def run():
        finished = world.cli("run", "Do it.")
        assert finished.code == 0, finished.err

    return until_first_request(world, run)


def one_post(world):
    command = baseline("one_post", world.settings["api_base"])
    return until_first_request(world, partial(subprocess.run, command, env=world.env, check=True))


def one_call(world):
    def call():
        with after_one_call(world):
            pass

    return until_first_request(world, call)


def warm_run(world, editor):
    return until_first_request(world, editor.run)


def until_first_request(world, action):
    world.model.play()
    started = time.perf_counter()
    action()
    return world.model.first_arrival - started
