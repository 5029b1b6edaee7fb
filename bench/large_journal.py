"""A journal of 10,000 chats in one project against a nearly empty one."""

import asyncio
from functools import partial

from tandem.core.events import RunEnded
from tandem.core.messages import Assistant, System, User
from tandem.journal.journal import Journal
from tandem.journal.recorder import RunRecorder
from tandem.journal.search import catch_up
from tandem.workspace.stage import Stage

from .rig.editor import Editor
from .rig.report import in_turn, timed, times
from .rig.worlds import world_of
from .start import warm_run

CHATS = 10_000


def measure(scratch):
    with world_of(scratch) as full, world_of(scratch) as empty:
        asyncio.run(fill(full, CHATS))
        asyncio.run(fill(empty, 1))
        both = in_turn(3, partial(listing, full), partial(listing, empty))
        yield times("`tandem chats`, 10,000 chats / one", *both, 1.5)

        with Editor(full) as in_full, Editor(empty) as in_empty:
            both = in_turn(20, partial(warm_run, full, in_full), partial(warm_run, empty, in_empty))
        yield times("Start of a run, 10,000 chats / one", *both, 1.5)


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
