"""What carries over from one run to the next."""

import asyncio

import pytest

from kit.model import Call, Reply
from kit.world import bash, edit, numbered, read, write
from tandem.errors import Refused


async def test_a_finished_run_leaves_a_digest_that_does_not_grow(world, agent):
    world.configure(history="digest")
    world.save("a.py", numbered(100))
    todo = Call(
        "Todo", items=[{"content": "Write docs"}, {"content": "Old", "status": "completed"}]
    )
    await agent.run(
        [read("a.py"), edit("a.py", "line_1 ", "first "), todo], "Renamed.", prompt="Rename."
    )
    await agent.run(chat="last")
    opening = world.model.requests[-1].text
    assert all(part in opening for part in ["Rename.", "Renamed.", "+first", "- Write docs"])
    assert "line_50" not in opening and "- Old" not in opening

    for _ in range(25):
        await agent.run(chat="last")
    assert world.model.requests[-1].size == world.model.requests[-10].size


async def test_a_parked_run_goes_on_with_its_messages_and_hears_what_the_user_did(world, agent):
    world.save("a.py", numbered(100))
    await agent.run([read("a.py"), write("b.py", "b\n")], settings={"limits": {"steps": 1}})
    session = await agent.latest()
    await session.discard()
    await agent.run(read("a.py"), chat="last")
    before, resumed, last = world.model.requests[-3:]
    assert resumed.messages[: len(before.messages)] == before.messages
    assert "discarded your edits to b.py" in resumed.text and "read 2:" in last.results[0]


async def test_a_prompt_that_a_hook_blocked_never_reaches_a_later_run(world, agent):
    world.configure(hooks=[{"event": "UserPromptSubmit", "command": "! grep -q hunter2 || exit 2"}])
    await agent.run()
    assert (await agent.run(prompt="It is hunter2.", chat="last")).reason == "blocked"
    await agent.run(Call("Recall", query="It is"), chat="last")
    assert "hunter2" not in world.model.requests[-1].text


async def test_recall_finds_earlier_chats_under_todays_rules(world, agent):
    world.save("a.py", numbered(300, "walrus"))
    world.save(".env", "walrus_150 = swordfish\n")
    once = {"permissions": {"allow": ["read(.env)"]}}
    first = await agent.run([read("a.py"), read(".env")], settings=once)
    assert "swordfish" in world.result(0)
    await agent.run(Call("Recall", query='"walrus_150 AND ('))
    found = world.model.requests[-1].results[0]
    assert "walrus_150 = 'an" in found and first.chat in found
    assert "swordfish" not in found and "walrus_250" not in found


async def test_memory_is_frozen_for_a_chat_shown_to_the_user_and_bounded(world, agent):
    def memory(action, text):
        return Call("Memory", action=action, text=text)

    notes = [memory("add", "Tests need\nPostgres."), memory("add", "Old."), memory("remove", "Old")]
    await agent.run([*notes, memory("add", "x" * 2200)])
    assert "Memory is full" in world.result(0)
    assert len([n for n in agent.of_type("notice") if n.text.startswith("Memory")]) == 3
    assert agent.engine.project(world.root).memory_file.read_text() == "- Tests need Postgres.\n"
    await agent.run(chat="last")
    assert "# Memory" not in world.model.requests[-1].text
    await agent.run()
    assert "- Tests need Postgres." in world.model.requests[-1].text


async def test_skills_are_listed_and_loaded_on_demand(world, agent):
    world.save(
        ".agents/skills/ship/SKILL.md",
        "\ufeff---\r\ndescription: >\r\n  How to\r\n  ship.\r\n---\r\nTag it.",
    )
    own = world.config_file.parent / "skills" / "mine" / "SKILL.md"
    own.parent.mkdir(parents=True)
    own.write_text("---\ndescription: Use when: lost\n---\nLook around.\n")
    await agent.run([Call("Skill", name="ship"), Call("Skill", name="../x")])
    prompt = world.model.requests[0].text
    assert "- ship: How to ship." in prompt and "- mine: Use when: lost" in prompt
    assert "Tag it." not in prompt and "Tag it." in world.result(0)
    assert "The skills are: mine, ship" in world.result(0)


async def test_a_question_blocks_until_it_is_answered_and_is_not_asked_twice(world, agent):
    agent.attend()
    run = await agent.start(
        Call("Ask", question="Which port?"), Call("Ask", question="which  port")
    )
    while not agent.of_type("question"):
        await asyncio.sleep(0.01)
    await run.answer("8123")
    await run.wait()
    assert "8123" in world.result(0) and "8123" in world.result(1)
    assert len(agent.of_type("question")) == 1


async def test_a_question_with_nobody_there_does_not_wait(world, agent):
    await agent.run(Call("Ask", question="Which port?"))
    assert "Nobody can answer" in world.result(0)


async def test_a_steer_that_the_run_never_took_reaches_the_next(world, agent):
    run = await agent.start()
    run.pause()
    await run.steer("Use tabs.")
    run.cancel()
    await run.wait()
    await agent.run(chat="last")
    assert "Use tabs." in world.model.requests[-1].text


async def test_code_reads_count_for_the_script_but_not_for_the_model(world, agent):
    world.save("a.py", numbered(1500))
    world.save("b.py", "b\n")
    script = (
        "Read(file_path='b.py')\nWrite(file_path='a.py', content=Read(file_path='a.py').upper())"
    )
    await agent.run(
        Call("Code", source=script), write("b.py", "blind\n"), settings={"apply": "auto"}
    )
    assert (world.text("a.py"), world.text("b.py")) == (numbered(1500).upper(), "b\n")


async def test_undo_is_a_merge_and_goes_back_a_run_at_a_time(world, agent):
    world.save("a.py", numbered(40))
    await agent.run(edit("a.py", "line_5 ", "five "), settings={"apply": "auto"})
    await agent.run([edit("a.py", "line_9 ", "nine "), write("new/b.py", "b\n")], chat="last")
    session = await agent.latest()
    await session.apply([world.root / "a.py"])
    await session.apply()
    world.save("a.py", world.text("a.py").replace("line_30 ", "mine "))
    assert (await session.undo()).files == ["a.py", "new/b.py"]
    assert "five " in world.text("a.py") and not (world.root / "new").exists()
    await session.undo()
    assert world.text("a.py") == numbered(40).replace("line_30 ", "mine ")
    with pytest.raises(Refused):
        await session.undo()


async def test_hunks_are_taken_and_dropped_one_by_one_and_undone_together(world, agent):
    file = world.save("a.py", numbered(40))
    await agent.run([edit("a.py", f"line_{n} ", f"new_{n} ") for n in (5, 15, 25)])

    async def first_hunk(session):
        return (await session.edits.changes())[0].hunks[0].id

    session = await agent.latest()
    taken = await first_hunk(session)
    await session.apply([file], taken)
    with pytest.raises(Refused):
        await session.apply([file], taken)
    await session.discard([file], await first_hunk(session))
    session = await agent.latest()
    await session.apply()
    assert [f"new_{n} " in world.text("a.py") for n in (5, 15, 25)] == [True, False, True]
    await session.undo()
    assert world.text("a.py") == numbered(40)


async def test_a_resumed_run_keeps_its_own_prompt_and_can_shed_an_oversized_one(world, agent):
    world.model.window = 30_000
    assert (await agent.run(prompt="log line\n" * 9000)).reason == "overflow"
    world.save("a.py", numbered(150))
    prompt = "Forget the log. " + "Details. " * 400
    reads = [read("a.py", fresh=True, limit=140 + n) for n in range(8)]
    assert (await agent.run(*reads, chat="last", prompt=prompt)).reason == "done"
    last = world.model.requests[-1].text
    assert prompt in last and last.count("The user also said") == 1


async def test_results_shrink_to_fit_a_small_window(world, agent):
    world.save("a.py", numbered(900))
    world.model.window = 32_000
    reads = [read("a.py", offset=offset) for offset in (1, 300, 600)]
    assert (await agent.run(reads, settings={"context_window": 8000})).reason == "done"


async def test_a_cut_off_answer_is_there_to_go_on_from(world, agent):
    await agent.run(Reply("The first half", finish="length"))
    await agent.run(chat="last")
    assert "The first half" in world.model.requests[-1].text


async def test_recall_finds_a_command_and_the_middle_of_a_paragraph(world, agent):
    await agent.run(
        bash("make okapi-port"), f"{'Words. ' * 300}The okapi has 8123. {'More. ' * 300}"
    )
    await agent.run(Call("Recall", query="okapi"))
    found = world.model.requests[-1].results[0]
    assert "make okapi-port" in found and "8123" in found
