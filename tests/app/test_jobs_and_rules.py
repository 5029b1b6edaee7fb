"""New secrets and new rules hold at once, also for commands that are running."""

import pytest

from kit.model import Call
from kit.world import after, bash

STARTED, STOP = Call("Job", timeout=30_000), Call("Job", action="stop")
NOTE = "notes/plan.txt"


@pytest.fixture(autouse=True, params=["overlay", "mirror"])
def backend(request, world):
    world.configure(sandbox="require", sandbox_backend=request.param)
    world.save(NOTE, "swordfish\n")
    return request.param


def job(command):
    return bash(f"echo up; {command}", run_in_background=True)


def once_told(command):
    """It then says that it has run, and stays."""
    return job(f"until [ -e $TMPDIR/go ]; do sleep 0.05; done; {command}; echo ran; sleep 600")


def deny(world, rule):
    world.configure(permissions={"deny": [rule]})


async def test_a_secret_that_is_saved_deep_down_during_a_run_is_masked(world, agent):
    for number in range(80):
        world.save(f"d{number}/x/y/a.txt", "1\n")
    show = bash("cat d*/x/y/.env")

    def save():
        for number in range(80):
            world.save(f"d{number}/x/y/.env", "TOKEN=swordfish\n")

    await agent.run(bash("true"), after(save, show))
    assert world.result(1).count("keeps this file from the model") == 80


async def test_a_job_never_prints_a_secret_that_is_saved_after_it_began(world, agent):
    def save():
        world.save("notes/.env", "TOKEN=marlin\n")

    go = after(save, bash("touch $TMPDIR/go"))
    await agent.run(once_told("cat notes/.env"), STARTED, go, STARTED, STOP)
    assert "marlin" not in world.model.requests[-1].text


async def test_a_job_is_stopped_once_it_can_read_a_denied_file(world, agent):
    chat = (await agent.run(job(f"while sleep 0.02; do cat {NOTE} | rev; done"))).chat
    deny(world, "read(notes/**)")
    await agent.run(STARTED, chat=chat)
    result = world.model.requests[-1].results[0]
    assert "hsifdrows" not in result
    assert f"kept from the model: {NOTE}" in world.model.requests[-1].text
    assert not (await agent.latest()).jobs[0].running


@pytest.mark.parametrize("rule", ["run(sleep *)", "net(a.test)", "connect(a.test)"])
async def test_a_job_is_stopped_by_a_new_rule_that_it_does_not_keep_to(world, agent, rule):
    world.configure(permissions={"allow": ["net(*)"]})
    start = bash("touch made; echo up; sleep 600", run_in_background=True, network="test" in rule)
    chat = (await agent.run(start, STARTED)).chat
    deny(world, rule)
    assert (await agent.run("Done.", chat=chat)).changed == ("made",)
    assert f"was stopped by the new deny rule {rule}" in world.model.requests[-1].text


@pytest.mark.parametrize("rule", ["read(elsewhere/**)", "run(rm *)", "connect(a.test)"])
async def test_a_job_goes_on_under_a_rule_that_does_not_touch_it(world, agent, rule):
    chat = (await agent.run(job("sleep 600"), STARTED)).chat
    deny(world, rule)
    await agent.run(bash("true"), Call("Job", timeout=0), chat=chat)
    assert (await agent.latest()).jobs[0].running


async def test_what_an_ended_job_printed_under_older_rules_is_withheld(world, agent):
    session = await agent.start(once_told(f"rev {NOTE}"), STARTED, bash("touch $TMPDIR/go"))
    await session.wait()
    while "ran" not in await session.job_output("1"):
        pass
    await session.stop_job("1")
    deny(world, "read(notes/**)")
    await agent.run(Call("Job"), chat=session.id)
    assert "hsifdrows" not in world.model.requests[-1].text
    assert "withheld" in world.model.requests[-1].results[0]


async def test_a_job_that_ends_between_runs_stages_nothing_that_a_new_rule_forbids(world, agent):
    writes = bash(f"echo 2 > {NOTE}; echo 2 > b.txt; echo up; sleep 600", run_in_background=True)
    session = await agent.start(writes, STARTED)
    await session.wait()
    deny(world, "write(notes/**)")
    await session.stop_job("1")
    assert await session.edits.staged_paths() == {world.root / "b.txt"}


async def test_a_question_in_mode_read_does_not_cost_a_job_its_writes(world, agent):
    writes = bash("echo 2 > b.txt; echo up; sleep 600", run_in_background=True)
    session = await agent.start(writes, STARTED)
    await session.wait()
    await agent.run("It is running.", chat=session.id, settings={"mode": "read"})
    await session.stop_job("1")
    assert await session.edits.staged_paths() == {world.root / "b.txt"}
