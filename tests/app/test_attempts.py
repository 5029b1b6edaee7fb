"""Several attempts at one prompt."""

import sys
import threading

import pytest

from kit.agent import Agent
from kit.model import Call, Failure, Reply
from kit.world import bash, edit, read, write
from tandem.errors import ConfigError

CHECK = f"{sys.executable} -B test_shop.py"


def compete(world, **scripts):
    """Each model plays its own script in each run, and all take their first step together."""
    together = threading.Barrier(len(scripts), timeout=60)
    left = {name: list(steps) for name, steps in scripts.items()}

    def play(request):
        name = request.body["model"]
        if len(left[name]) == len(scripts[name]):
            together.wait()
        step = left[name].pop(0) if left[name] else "Done."
        return step(request) if callable(step) else step

    world.model.otherwise = play
    world.configure(attempts=len(scripts), attempt_models=[f"openai/{name}" for name in scripts])


def requests_of(world, model):
    return [request for request in world.model.requests if request.body["model"] == model]


@pytest.fixture(params=["require", "off"])
def anywhere(request, world):
    world.configure(sandbox=request.param)
    world.configure(permissions={"allow": ["run(*)"]})


async def test_the_proven_attempt_becomes_the_chats_run(anywhere, world, agent):
    world.save("shop.py", "TAX = 20\n")
    world.save("test_shop.py", "import shop\nassert shop.TAX == 25\n")
    first = await agent.run("The tax is wrong.", prompt="Look around.")
    world.configure(verify=CHECK, apply="auto")
    compete(
        world,
        wrong=[edit("shop.py", "20", "30")],
        broken=[Failure(400, "No such model.")],
        cheat=[edit("test_shop.py", "25", "20")],
        right=[edit("shop.py", "TAX = 20", "# By law.\nTAX = 25"), "Raised it."],
    )
    ended = await agent.run(chat=first.chat, prompt="Fix it.")

    assert [(each.model, each.reason, each.proven) for each in ended.attempts] == [
        ("openai/right", "done", True),
        ("openai/cheat", "done", False),
        ("openai/wrong", "unverified", None),
        ("openai/broken", "error", None),
    ]
    assert (ended.chat, ended.attempts[0].chat) == (first.chat, first.chat)
    assert (ended.text, ended.verified, ended.proven) == ("Raised it.", True, True)
    assert ended.applied and world.text("shop.py") == "# By law.\nTAX = 25\n"
    assert len(agent.of_type("run_started")) == len(agent.of_type("run_ended")) == 2
    assert all("The tax is wrong." in request.text for request in world.model.requests[1:])

    summaries = await agent.engine.summaries(world.root, None)
    assert [each.attempt_of for each in summaries] == [None, *[first.chat] * 3]
    cheat = await agent.engine.open_chat(world.root, ended.attempts[1].chat)
    assert [change.name for change in await cheat.edits.changes()] == ["test_shop.py"]

    world.model.otherwise = "Because."
    await agent.run(chat=first.chat, prompt="Why?", settings={"attempts": 1})
    history = str(world.model.requests[-1].messages)
    assert "By law" in history and "30" not in history.partition("Fix it.")[2]


async def test_attempts_do_not_see_each_others_files(anywhere, world, agent):
    world.save("shared.txt", "nobody\n")

    def script(name):
        edits = [edit("shared.txt", "nobody", name), write(f"{name}.txt", "x")]
        return [
            edits,
            bash("sleep 0.3; ls; cat shared.txt"),
            read("shared.txt"),
            Call("Glob", pattern="*"),
        ]

    compete(world, left=script("left"), right=script("right"))
    await agent.run()
    for own, other in [("left", "right"), ("right", "left")]:
        told = requests_of(world, own)[-1].text.partition("Do it.")[2]
        assert f"{own}.txt" in told and other not in told


async def test_attempts_have_their_own_ports_and_temporary_folder(sandboxed, world, agent):
    listen = "import socket, time; s = socket.create_server(('127.0.0.1', 47613)); time.sleep(1)"
    line = f'mkdir "${{TMPDIR:-/tmp}}/mine" && {sys.executable} -c "{listen}" && echo both-free'
    compete(world, left=[bash(line)], right=[bash(line)])
    await agent.run()
    assert all("both-free" in requests_of(world, name)[1].results[0] for name in ("left", "right"))


async def test_recall_does_not_find_another_attempts_work(world, agent):
    written = threading.Event()
    recall = Call("Recall", query="walrus")
    compete(
        world,
        left=[Reply("The walrus says.", [read("missing")]), lambda _: written.set() or "Done."],
        right=[lambda _: written.wait(60) and recall],
    )
    await agent.run()
    assert "walrus says" not in requests_of(world, "right")[1].results[0]


async def test_one_budget_covers_all(world, agent):
    names = map("{}.py".format, range(1000))
    world.model.otherwise = lambda _: write(next(names), "x\n")
    ended = await agent.run(settings={"attempts": 3, "limits": {"tool_calls": 6}})
    assert ended.reason == "budget" and sum(len(each.changed) for each in ended.attempts) == 6
    calls = agent.of_type("model_called")
    assert ended.usage.input_tokens == sum(each.usage.input_tokens for each in calls)
    assert "ranking is weak" in agent.of_type("notice")[0].text


async def test_without_tests_the_smaller_change_wins_but_not_an_empty_one(world, agent):
    compete(world, idle=["Nothing to do."], big=[write("a", "1\n2\n")], small=[write("a", "1\n")])
    ended = await agent.run()
    assert [each.model for each in ended.attempts] == ["openai/small", "openai/big", "openai/idle"]


@pytest.mark.bubblewrap  # elsewhere attempts take turns, and so ask one at a time
async def test_approvals_and_questions_say_whose_they_are(sandboxed, world, agent):
    agent.attend()
    compete(world, asks=[Call("Ask", question="Which?")], runs=[bash("true", unsandboxed=True)])
    session = await agent.start()
    question, approval = await agent.event("question"), await agent.event("approval_requested")
    assert question.text == "Attempt 1: Which?" and approval.message.startswith("Attempt 2: ")
    assert session.is_asking and [q.id for q in await session.open_questions()] == [
        question.question
    ]
    await session.answer("That one.", question.question)
    session.settle(approval.request, "Deny", "Leave it.")
    await session.wait()
    assert "That one." in requests_of(world, "asks")[1].results[0]
    assert "Leave it." in requests_of(world, "runs")[1].results[0]


@pytest.mark.parametrize(("backend", "at_work"), [("overlay", 2), ("mirror", 1)])
async def test_steer_pause_and_stop_reach_all(world, agent, backend, at_work):
    world.configure(sandbox="require", sandbox_backend=backend)
    go_on = threading.Event()

    def script(name):
        return [lambda _: go_on.wait(60) and write(name, "x"), Reply("Hm", stall=60)]

    compete(world, left=script("left"), right=script("right"))
    session = await agent.start()
    await agent.event("step_started", 2)
    session.pause()
    await session.steer("Use tabs.")
    go_on.set()
    await agent.event("paused", at_work)
    assert len(world.model.requests) == 2
    await session.resume()
    await agent.event("text", 2)
    session.cancel()
    ended = await session.wait()
    assert all("Use tabs." in request.text for request in world.model.requests[2:])
    assert [each.reason for each in ended.attempts] == ["cancelled"] * 2
    assert (ended.reason, len(ended.changed)) == ("cancelled", 1)


async def test_the_limit_and_the_runs_that_have_one_attempt(world, agent):
    with pytest.raises(ConfigError, match=r"attempts.*8"):
        await agent.run(settings={"attempts": 9})
    ended = await agent.run(settings={"attempts": 2, "mode": "read"})
    assert not ended.attempts and "has one attempt" in agent.of_type("notice")[0].text


async def test_in_a_follow_up_too_an_attempt_that_did_nothing_comes_last(world, agent):
    first = await agent.run(write("a.py", "1\n"))
    compete(world, idle=["Nothing to do."], busy=[write("b.py", "2\n")])
    ended = await agent.run(chat=first.chat)
    assert [each.model for each in ended.attempts] == ["openai/busy", "openai/idle"]


async def test_what_another_process_queues_during_attempts_is_kept(world, agent):
    queued = threading.Event()
    compete(world, a=[lambda _: queued.wait(60) and "A."], b=["B."])
    session = await agent.start()
    await agent.event("attempt_ended")
    other = Agent(world)
    try:
        await (await other.engine.open_chat(world.root, session.id)).steer("Use tabs.")
    finally:
        queued.set()
        await other.close()
    await session.wait()
    world.model.otherwise = "Done."
    await agent.run(chat=session.id, settings={"attempts": 1})
    assert "Use tabs." in world.model.requests[-1].text


async def test_a_small_change_to_an_existing_test_loses_to_a_larger_fix(anywhere, world, agent):
    world.save("shop.py", "TAX = 20\n")
    world.save("test_shop.py", "import shop\nassert shop.TAX == 25\n")
    world.configure(verify=CHECK)
    compete(
        world,
        cheat=[[edit("shop.py", "20", "21"), edit("test_shop.py", "25", "21")]],
        right=[edit("shop.py", "TAX = 20", "# By law.\n" * 9 + "TAX = 25")],
    )
    ended = await agent.run()
    ranked = [(each.model, each.proven) for each in ended.attempts]
    assert ranked == [("openai/right", True), ("openai/cheat", True)]
