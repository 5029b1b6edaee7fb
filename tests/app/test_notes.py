"""The model's Memory notes share the fate of the edits that they came with."""

import pytest

from kit.model import Call
from kit.world import write

OWN = "# Mine\n- Use tabs.\n"
NOTED = f"{OWN}- Needs Redis.\n"


def note(text="Needs Redis.", action="add"):
    return Call("Memory", action=action, text=text)


@pytest.fixture
def memory(world, agent):
    file = agent.engine.project(world.root).memory_file
    file.parent.mkdir(parents=True)
    file.write_text(OWN)
    return file


async def finished(agent, *script, **options):
    session = await agent.start(*script, **options)
    await session.wait()
    return session


async def test_notes_go_with_a_discard_and_come_back_with_a_restore(world, agent, memory):
    session = await finished(agent, [note(), note("tabs", "remove"), write("a", "a\n")])
    assert memory.read_text() == "# Mine\n- Needs Redis.\n"
    memory.write_text(memory.read_text() + "- Typed since.\n")
    assert "Needs Redis." in world.cli("discard").err
    assert memory.read_text() == f"{OWN}- Typed since.\n"
    await session.restore()
    assert memory.read_text() == "# Mine\n- Typed since.\n- Needs Redis.\n"


async def test_the_review_shows_the_notes(agent, memory):
    agent.attend()
    session = await finished(agent, [note(), write("a", "a\n")])
    agent.on_event = lambda event: event.type == "review_requested" and agent.later(0, dismiss)

    def dismiss():
        session.settle(session.requests[0].request, None)

    await session.review()
    assert "added “Needs Redis.”" in agent.of_type("review_requested")[0].message


async def test_a_line_of_the_users_stays_although_the_model_added_it_too(agent, memory):
    await (await finished(agent, [note("Use tabs."), write("a", "a\n")])).discard()
    assert memory.read_text() == OWN


@pytest.mark.parametrize(("first", "left"), [("apply", NOTED), ("discard", OWN)])
async def test_notes_go_only_with_all_of_their_edits(agent, memory, first, left):
    session = await finished(agent, [note(), write("a", "a\n"), write("b", "b\n")])
    await getattr(session, first)(["a"])
    assert memory.read_text() == NOTED
    await session.discard()
    assert memory.read_text() == left


async def test_the_notes_of_a_run_without_edits_outlast_a_later_discard(agent, memory):
    session = await finished(agent, note())
    await finished(agent, write("a", "a\n"), chat=session.id)
    await session.discard()
    assert memory.read_text() == NOTED


async def test_discarded_notes_do_not_return_with_a_later_edit_to_the_file(agent, memory):
    session = await finished(agent, [note(), write("a", "a\n")])
    await session.discard()
    await finished(agent, write("a", "b\n"), chat=session.id)
    await session.apply()
    assert memory.read_text() == OWN


async def test_a_rewind_takes_back_the_later_notes_until_their_edits_are_applied(agent, memory):
    session = await finished(agent, note(), [note("Later."), write("a", "a\n")])
    rewound = await session.rewind(1, 1)
    assert memory.read_text() == NOTED
    assert rewound.not_undone == []
    await session.apply()
    assert memory.read_text() == f"{NOTED}- Later.\n"


async def test_only_the_best_attempt_leaves_notes_until_another_is_applied(world, agent, memory):
    def attempt(request):
        name = request.body["model"]
        edits = write("a", "a\n" * len(name))
        return "Done." if request.results else [note(), note(f"By {name}."), edits]

    world.model.otherwise = attempt
    settings = {"attempts": 2, "attempt_models": ["openai/lengthy", "openai/brief"]}
    ended = await agent.run(settings=settings)
    assert memory.read_text() == f"{NOTED}- By brief.\n"
    await (await agent.engine.open_chat(world.root, ended.attempts[1].chat)).apply()
    assert memory.read_text() == f"{NOTED}- By brief.\n- By lengthy.\n"
