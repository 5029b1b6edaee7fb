"""A command that takes longer than the default time."""

import sys

import pytest

from kit.model import Call
from kit.world import after, bash, edit, write

pytestmark = pytest.mark.usefixtures("sandboxed")

SLOW = "echo one; until [ -e $TMPDIR/go ]; do sleep 0.05; done; echo two; touch made"


@pytest.fixture(autouse=True)
def short_default(monkeypatch):
    monkeypatch.setattr("tandem_tools.bash.DEFAULT_TIMEOUT", 1_500)


async def test_it_becomes_a_job_and_loses_neither_output_nor_writes(world, agent):
    first = await agent.run(bash(SLOW))
    assert world.result(0) == "one\n[Still running after 1.5 s, so it goes on as job 1. Use Job.]"
    assert first.changed == () and agent.of_type("job_started")

    session = await agent.start([bash("touch $TMPDIR/go"), Call("Job", action="wait")], chat="last")
    assert (await session.wait()).changed == ("made",)
    assert world.model.requests[-1].results[1].startswith("two\n[Job 1 has ended with exit code 0]")


async def test_a_timeout_that_was_asked_for_still_stops_it(world, agent):
    await agent.run(bash(SLOW, timeout=1_500))
    assert "Timed out after 1.5 s" in world.result(0) and not agent.of_type("job_started")


TESTS = f"{sys.executable} -B test_slow.py"
WAITS = "import os, time\nwhile not os.path.exists(%r): time.sleep(0.05)\nexit(%d)\n"


@pytest.mark.parametrize(
    ("call", "code", "meanwhile", "checked"),
    [
        (bash(TESTS), 0, [], TESTS),
        (bash(f"{TESTS} | tail -1", run_in_background=True), 0, [], TESTS),
        (bash(f"{TESTS} | tail -1"), 1, [], None),
        (bash(TESTS), 0, [write("b", "")], None),
        (bash(TESTS), 0, [edit("a", "one", "two"), edit("a", "two", "one")], None),
    ],
)
async def test_tests_that_pass_as_a_job_are_named(world, agent, call, code, meanwhile, checked):
    go = world.root.parent / "signals" / "go"
    go.parent.mkdir()
    world.configure(sandbox_read=[str(go.parent)])
    world.save("test_slow.py", WAITS % (str(go), code))
    wait = after(go.touch, Call("Job", action="wait"))
    ended = await agent.run(write("a", "one\n"), call, *meanwhile, wait)
    assert "has ended with exit code 0" in world.model.requests[-1].text
    assert ended.checked == checked and "_passed" not in world.model.requests[-1].text
