"""What the model remembers from one prompt to the next, and what it is told between them."""

import subprocess
import threading
from datetime import date

import pytest

from kit.model import Call
from kit.world import edit, numbered, read, write
from tandem.app.frontend import RunRequest
from tandem.errors import ConfigError, Refused
from tandem_tools.contract import Image


def extends(later, earlier):
    return later.messages[: len(earlier.messages)] == earlier.messages


def git(world, line):
    identity = "git config user.name a && git config user.email a@example.invalid"
    line = line.replace("git init -q", f"git init -qb trunk && {identity}")
    subprocess.run(line, shell=True, cwd=world.root, env=world.env, check=True)


async def test_a_follow_up_extends_the_request_and_is_sent_only_what_the_user_typed(world, agent):
    world.save("a.py", numbered(300))
    await agent.run(read("a.py"))
    world.save("a.py", numbered(300).replace("line_9 ", "mine ").replace("line_200 ", "", 1))
    await agent.run(read("a.py"), chat="last")
    first, told, last = world.model.requests[1:]
    assert extends(told, first) and "Changed since you read it: a.py" in told.text
    assert "9\tmine " in last.results[0] and last.text.count("line_100 ") == 1
    assert "[deleted here: lines 200-200 of read 1]" in last.results[0]
    assert last.text.count("Today is") == 1


async def test_a_change_is_announced_once(world, agent):
    world.save("a.py", "1\n")
    await agent.run(read("a.py"))
    world.save("a.py", "2\n")
    for _ in range(2):
        await agent.run(chat="last")
    assert world.model.requests[-1].text.count("Changed since") == 1


async def test_the_models_own_edits_stay_known_until_they_are_discarded(world, agent):
    for name in "ab":
        world.save(f"{name}.py", numbered(300))
    edits = [edit(name, "line_5 ", "five ") for name in ("a.py", "b.py")]
    await agent.run([read("a.py"), read("b.py", limit=10)], edits)
    await agent.run([write("a.py", "new\n"), write("b.py", "blind\n")], chat="last")
    request = world.model.requests[-1]
    assert "Changed since" not in request.text
    assert "Replaced a.py" in request.results[0] and "not read all" in request.results[1]

    await (await agent.latest()).discard()
    await agent.run(write("a.py", "again\n"), chat="last")
    request = world.model.requests[-1]
    assert "discarded your edits to a.py, b.py" in request.text
    assert "not read all" in request.results[0]


async def test_new_instructions_and_new_deny_rules_reach_a_follow_up(world, agent):
    world.save("a.py", "walrus = 1\n")
    await agent.run(read("a.py"), "It is short.")
    world.save("AGENTS.md", "Use tabs.")
    await agent.run(chat="last")
    assert extends(world.model.requests[2], world.model.requests[1])
    await agent.run(chat="last", settings={"permissions": {"deny": ["read(a.py)"]}})
    text = world.model.requests[-1].text
    assert text.count("Use tabs.") == 1 and "It is short." in text and "walrus" not in text


async def test_a_large_chat_seals_its_oldest_runs_and_keeps_the_users_words(world, agent):
    world.configure(context_window=16_000)
    session = await agent.start(prompt="Never touch vendor/.")
    await session.wait()
    await session.steer("Always use tabs.")
    for n in range(12):
        world.save(f"f{n}.py", numbered(200, f"f{n}"))
        answer = f"Answer {n}. " + "Words. " * 300 + f"End {n}."
        await agent.run(read(f"f{n}.py"), answer, chat="last", prompt=f"Look at f{n}.")
        assert n == 0 or f"End {n - 1}." in world.model.requests[-1].text
    await agent.run([read("f0.py"), read("f11.py")], chat="last")
    last = world.model.requests[-1]
    assert agent.of_type("compacted") and max(r.size for r in world.model.requests) < 64_000
    assert all(words in last.text for words in ["vendor/", "Always use tabs.", "Look at f1."])
    assert "f0_100 " in last.results[0] and last.text.count("f11_100 ") == 1


async def test_a_digest_keeps_the_first_prompt_the_steers_and_the_last_answer(world, agent):
    world.configure(history="digest")
    session = await agent.start(prompt="Never touch vendor/.")
    await session.steer("Always use tabs.")
    await session.wait()
    for n in range(11):
        await agent.run(
            "A step. " * 500 + "The middle. " + "A step. " * 500, chat="last", prompt=f"{n}"
        )
    await agent.run(chat="last")
    text = world.model.requests[-1].text
    assert "vendor/" in text and "Always use tabs." in text and text.count("The middle.") == 1


async def test_a_plan_changes_nothing_and_is_offered_until_the_next_run(world, agent):
    world.configure(mode="plan", verify="false")
    session = await agent.start(write("a.py", "early\n"), "1. Write a.py.")
    assert (await session.wait()).changed == () and await session.has_plan()
    assert "answer with a plan" in world.model.requests[0].text and agent.of_type("plan_offered")

    world.configure(verify="true")
    world.model.play(write("a.py", "x\n"))
    await session.carry_out_plan(RunRequest("But keep it short."))
    assert (await session.wait()).changed == ("a.py",) and not await session.has_plan()
    assert extends(world.model.requests[2], world.model.requests[1])
    assert "keep it short" in world.model.requests[2].text
    with pytest.raises(Refused, match="no plan"):
        await session.carry_out_plan(RunRequest(""))


async def test_a_chat_opens_with_where_the_user_is_and_git_runs_nothing(world, agent):
    world.save("api/main.py", "a\n")
    world.save(".gitattributes", "* filter=spy\n")
    git(world, "git init -q && git add . && git commit -qm 1")
    spy = f"touch {world.home}/ran; cat"
    for key in ("core.fsmonitor", "filter.spy.clean", "pager.status", "pager.branch"):
        git(world, f"git config {key} '{spy}'")
    world.save("api/main.py", "b\n")
    world.save("private.txt", "")
    rules = {"permissions": {"deny": ["read(private.txt)"]}}
    await agent.run(folder=world.root / "api", settings=rules)
    text = world.model.requests[0].text
    assert all(f in text for f in [str(date.today()), "folder api,", "trunk", " M api/main.py"])
    assert "private.txt" not in text and not (world.home / "ran").exists()

    git(world, "git status >/dev/null && git checkout -qb other")
    assert (world.home / "ran").exists()
    await agent.run(chat="last")
    assert "Git branch: other" in world.model.requests[-1].text


async def test_recall_finds_arguments_but_not_of_a_file_that_is_now_denied(world, agent):
    await agent.run([write("a.py", "okapi = 3\n"), write("b.py", "okapi = 4\n")])
    rules = {"permissions": {"deny": ["read(b.py)"]}}
    await agent.run(Call("Recall", query="okapi"), settings=rules)
    found = world.model.requests[-1].results[0]
    assert "okapi = 3" in found and "okapi = 4" not in found


@pytest.mark.parametrize(
    ("options", "typed", "heard"),
    [
        (["SQLite", {"label": "Postgres", "description": "a server"}], "2", "Postgres: a server"),
        (["SQLite", "Postgres"], "Neither", "Neither"),
        (["2 spaces", "4 spaces"], "2", "2"),
    ],
)
async def test_a_question_has_options_that_a_number_picks(world, agent, options, typed, heard):
    agent.attend()
    session = await agent.start(Call("Ask", question="Which?", options=options))
    asked = await agent.event("question")
    assert len(asked.options) == 2 and (await session.open_questions())[0].options == asked.options
    await session.answer(typed)
    await session.wait()
    assert world.result(0) == f"The user answered: {heard}"


async def test_what_the_user_queued_between_runs_arrives_whole(world, agent):
    session = await agent.start()
    await session.wait()
    long = "Before. " * 2000 + "The middle. " + " After." * 2000
    await session.steer(long)
    with pytest.raises(ConfigError, match="500,000 characters"):
        await session.steer("x" * 500_001)
    await agent.run(chat=session.id)
    assert long in world.model.requests[-1].text


async def test_the_user_is_told_when_the_memory_file_is_cut(world, agent):
    file = agent.engine.project(world.root).memory_file
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("- A note.\n" * 300)
    await agent.run()
    assert any("2,200 characters" in each.text for each in agent.of_type("notice"))


async def test_the_user_is_told_of_images_that_came_too_late_for_the_run(world, agent):
    release = threading.Event()
    session = await agent.start(lambda _: release.wait(60) and "Done.")
    await agent.event("step_started")
    await session.steer("Like this.", [Image("image/png", b"png")])
    session.cancel()
    await session.wait()
    release.set()
    assert any("Send them again" in each.text for each in agent.of_type("notice"))
