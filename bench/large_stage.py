"""A chat with 2,000 files staged against one with 20, in a project of 3,000."""

import asyncio
from functools import partial
from itertools import count
from statistics import median

from kit.model import Call
from kit.world import bash, edit, read, write
from tandem.journal.journal import Journal
from tandem.workspace.buffers import Buffers
from tandem.workspace.disk.files import read_state
from tandem.workspace.stage import Stage
from tandem.workspace.view import ProjectView

from .rig.editor import Editor
from .rig.report import in_turn, timed, times
from .rig.worlds import line, module, world_of

FILES, MANY, FEW = 3000, 2000, 20
STEPS = 5
STEPS_THAT = {
    "Reads": lambda n: read(module(FILES - 1 - n)),
    "Edits": lambda n: edit(module(FILES - 1 - n), line(FILES - 1 - n, 0), "changed\n"),
    "Writes a new file": lambda n: write(f"new/{n}.py", "new\n"),
    "Greps one folder": lambda n: Call("Grep", pattern=f"v_{2900 + n}_003", path="package29"),
    "Greps the project": lambda n: Call("Grep", pattern=f"v_{2900 + n}_003"),
    "Globs": lambda n: Call("Glob", pattern=f"**/module{n}.py"),
    "runs a command": lambda n: bash(f"echo {n}"),
}


def measure(scratch):
    with world_of(scratch, FILES) as many, world_of(scratch, FILES) as few:
        chats = asyncio.run(staged_chat(many, MANY)), asyncio.run(staged_chat(few, FEW))
        with Editor(many) as in_many, Editor(few) as in_few:
            sides = list(zip((many, few), (in_many, in_few), chats, strict=True))
            for name, make in STEPS_THAT.items():
                both = in_turn(3, *(partial(step, *side, make, count()) for side in sides))
                yield times(f"A step that {name}, 2,000 staged / 20", *both)
            both = in_turn(3, *(partial(whole_run, *side) for side in sides))
            yield times("A run of one reply, 2,000 staged / 20", *both)
            both = in_turn(20, partial(status, in_many, MANY), partial(status, in_few, FEW))
            yield times("`tandem.status`, 2,000 staged / 20", *both)


async def staged_chat(world, files):
    view, journal = ProjectView(world.root, Buffers(), Stage()), Journal(world.state)
    for number in range(FILES - 1000 - files, FILES - 1000):
        path = world.root / module(number)
        await view.write(path, read_state(path).data.decode() + "staged = True\n")
    chat = journal.new(world.root)
    await chat.create("Edit.", "")
    await chat.save_stage(view.stage)
    await journal.close()
    return chat.id


def step(world, editor, chat, make, numbers):
    world.model.play(*(make(next(numbers)) for _ in range(STEPS)))
    editor.run(chat=chat, new=False)
    return median(world.model.step_seconds)


def whole_run(world, editor, chat):
    world.model.play()
    return timed(partial(editor.run, chat=chat, new=False))


def status(editor, least):
    def ask():
        assert len(editor.status()["staged"]) >= least

    return timed(ask)
