"""Neither "verified" nor "proven" is said of files that `verify` did not see."""

import asyncio

import psutil
import pytest

from kit.agent import Agent
from kit.world import bash, edit, eventually, write


def is_started(line):
    return any(line in (each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"]))


async def test_verify_runs_again_if_a_job_stages_files_meanwhile(sandboxed, world, agent):
    world.save("a", "old\n")
    (signals := world.home / "signals").mkdir()
    job = f"until [ -e {signals}/go ]; do sleep 0.05; done; echo broken > b"
    verify = f"test ! -e b && until [ -e {signals}/gone ]; do sleep 0.05; done"
    world.configure(verify=verify, sandbox_read=[str(signals)])
    world.model.otherwise = "Done."
    session = await agent.start([edit("a", "old", "new"), bash(job, run_in_background=True)])
    await asyncio.to_thread(eventually, lambda: is_started(verify))
    (signals / "go").touch()
    await agent.event("job_ended")
    (signals / "gone").touch()
    ended = await session.wait()
    assert ended.changed == ("a", "b")
    assert not ended.verified


@pytest.mark.usefixtures("no_sandbox")
async def test_without_a_sandbox_a_job_with_older_code_costs_the_label(world, agent):
    world.configure(verify="true", permissions={"allow": ["run(*)"]})
    world.save("a", "old\n")
    ended = await agent.run(bash("sleep 600", run_in_background=True), edit("a", "old", "new"))
    assert ended.verified is None
    assert any("a job that runs older code" in each.text for each in agent.of_type("notice"))


@pytest.mark.usefixtures("no_sandbox")
async def test_without_a_sandbox_unsaved_text_in_another_file_is_not_verified(world, agent):
    world.configure(verify="grep -q good b")
    world.save("a", "old\n")
    uri = world.save("b", "good\n").as_uri()
    agent.engine.buffers.set(uri, "good\n", 1)
    assert (await agent.run(edit("a", "old", "new"))).verified

    agent.engine.buffers.set(uri, "bad\n", 2)
    assert (await agent.run(edit("a", "old", "new"))).verified is None
    assert "unsaved text in b" in agent.of_type("notice")[-1].text


async def test_proof_lapses_with_verified_even_while_it_runs(world, agent):
    started, go = world.home / "started", world.home / "go"
    wait = f"touch {started}; until [ -e {go} ]; do sleep 0.05; done; false"
    world.configure(verify=f"grep -q new a || {{ {wait}; }}", prove=True)
    world.save("a", "old\n")
    session = await agent.start(edit("a", "old", "new"))
    await agent.event("proof_started")
    world.save("other", "typed\n")
    await session.refresh()
    go.touch()
    ended = await session.wait()
    assert (ended.verified, ended.proven, ended.proof) == (None, None, "")


async def test_a_failure_gives_way_to_a_pass_in_another_process(world, agent):
    world.configure(verify="test -e b")
    world.model.otherwise = "Done."
    session = await agent.start(write("a", "1\n"))
    await session.wait()
    assert (await session.refresh()).verified is False

    other = Agent(world)
    try:
        await other.run(write("b", "1\n"), chat=session.id)
    finally:
        await other.close()
    assert (await session.refresh()).verified is True
