"""A journal of 10,000 chats against one chat, and a chat of 5,000 versions against a new one."""

import asyncio
from functools import partial
from statistics import median

from kit.world import edit, numbered, read
from tandem.core.events import RunEnded
from tandem.core.messages import Assistant, System, User
from tandem.journal.journal import Journal
from tandem.journal.recorder import RunRecorder
from tandem.journal.search import catch_up
from tandem.workspace.disk.files import FileState
from tandem.workspace.stage import Change, Stage

from .rig.editor import Editor
from .rig.report import in_turn, timed, times
from .rig.worlds import world_of
from .start import warm_run

CHATS = 10_000
VERSIONS = 5_000
EDITS = 10
ROUNDS = 10


def measure(scratch):
    with world_of(scratch) as full, world_of(scratch) as empty:
        asyncio.run(fill(full, CHATS))
        asyncio.run(fill(empty, 1))
        both = in_turn(3, partial(listing, full), partial(listing, empty))
        yield times("`tandem chats`, 10,000 chats / one", *both)

        with Editor(full) as in_full, Editor(empty) as in_empty:
            both = in_turn(20, partial(warm_run, full, in_full), partial(warm_run, empty, in_empty))
        yield times("Start of a run, 10,000 chats / one", *both)
    yield versions(scratch)


def versions(scratch):
    with world_of(scratch) as old, world_of(scratch) as new:
        old_chat = asyncio.run(chat_with_versions(old, VERSIONS))
        new_chat = asyncio.run(chat_with_versions(new, 1))
        with Editor(old) as in_old, Editor(new) as in_new:
            both = in_turn(
                ROUNDS,
                partial(editing_step, old, in_old, old_chat),
                partial(editing_step, new, in_new, new_chat),
            )
        assert asyncio.run(version_count(old)) == VERSIONS + (ROUNDS + 1) * EDITS, "an edit failed"
    return times("A step that edits, 5,000 versions kept / a new chat", *both)


async def chat_with_versions(world, count):
    """Only the versions differ between two such chats, so their requests are the same size."""
    text = numbered(200)
    path, base = world.save("edited.py", text), FileState(text.encode())
    journal, stage = Journal(world.state), Stage()
    chat = journal.new(world.root)
    await chat.create("Edit.", "")
    for number in range(count):
        stage.put(Change(path, base, FileState(f"{text}# {number:04}\nturn = 0\n".encode())))
        await chat.save_stage(stage)
    await journal.close()
    return chat.id


async def version_count(world):
    journal = Journal(world.state)
    [[count]] = await journal.database.read("SELECT count(*) FROM stage_versions")
    await journal.close()
    return count


def editing_step(world, editor, chat):
    """The median step of a run that edits the file ten times."""
    edits = [edit("edited.py", f"turn = {n}", f"turn = {(n + 1) % EDITS}") for n in range(EDITS)]
    world.model.play(read("edited.py"), *edits)
    assert editor.run(chat=chat, new=False)["changed"] == ["edited.py"]
    return median(world.model.step_seconds[1:])


async def fill(world, chats):
    journal = Journal(world.state)
    for number in range(chats):
        prompt, answer = f"Explain module {number}.", f"Module {number} sets some values. " * 20
        chat = journal.new(world.root)
        await chat.create(prompt, "")
        run = await chat.begin_run(prompt)
        recorder = RunRecorder(chat, run, Stage())
        await recorder.restart([System("You are a coding agent."), User(prompt, said=(prompt,))])
        await recorder.append(Assistant(answer))
        await chat.end_run(run, RunEnded(chat.id, "done", answer))
    await catch_up(journal.database)
    await journal.close()


def listing(world):
    def chats():
        assert b"Explain module" in world.cli("chats").out

    return timed(chats)
