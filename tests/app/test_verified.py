"""Neither "verified" nor "proven" is said of files that `verify` did not see."""

from kit.agent import Agent
from kit.world import bash, edit, write


async def test_verify_runs_again_if_a_job_stages_files_meanwhile(sandboxed, world, agent):
    world.save("a", "old\n")
    job = "until [ -e /tmp/go ]; do sleep 0.05; done; echo broken > b; touch /tmp/gone"
    wait = "touch /tmp/go; until [ -e /tmp/gone ]; do sleep 0.05; done; sleep 1"
    world.configure(verify=f"test ! -e b && {{ {wait}; }}")
    world.model.otherwise = "Done."
    ended = await agent.run([edit("a", "old", "new"), bash(job, run_in_background=True)])
    assert ended.changed == ("a", "b") and not ended.verified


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
