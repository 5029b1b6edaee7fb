"""An answer counts for the question that it was given to, in that run."""

import pytest

from kit.model import Call
from tandem.errors import Refused


def ask(*options, wait=True):
    return Call("Ask", question="Which one should go?", options=options, wait=wait)


async def answer(agent, session, number, text):
    await agent.event("question", number)
    await session.answer(text)


async def test_the_same_words_in_a_later_run_are_asked_again(world, agent):
    agent.attend()
    session = await agent.start(ask())
    await answer(agent, session, 1, "old.py")
    await session.wait()
    await agent.start(ask(), chat=session.id)
    await answer(agent, session, 2, "the users table")
    await session.wait()
    assert world.model.requests[-1].results == ["The user answered: the users table"]


async def test_the_same_words_with_other_options_are_asked_again(world, agent):
    agent.attend()
    session = await agent.start(ask("a.py", "b.py"), ask("users", "orders"))
    await answer(agent, session, 1, "1")
    await answer(agent, session, 2, "2")
    await session.wait()
    assert world.result(1) == "The user answered: orders"


async def test_a_late_answer_to_an_earlier_run_does_not_answer_this_one(agent):
    ended = await agent.run(ask(wait=False))
    await agent.run(ask(wait=False), chat=ended.chat)
    session = await agent.latest()
    with pytest.raises(Refused):
        await session.answer("old.py", "q1")
    assert [each.id for each in await session.open_questions()] == ["q2"]
