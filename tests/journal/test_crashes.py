"""Break a run and its apply at every single write, and see that nothing is lost or done twice."""

import itertools
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from kit.agent import Agent
from tandem.core.messages import Assistant, ToolOutput
from tandem.journal.messages import history


@pytest.fixture
def breaking():
    command = [sys.executable, Path(__file__).with_name("breaking.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as it:

        def attempt(*words):
            print(*words, sep="\t", file=it.stdin, flush=True)
            return int(it.stdout.readline())

        yield attempt


@pytest.mark.parametrize("how", ["kill", "fail-once", "keep-failing"])
async def test_breaking_at_each_write(world, breaking, how):
    agent, folder = Agent(world), world.root
    for number in itertools.count():
        world.root = folder / str(number)
        world.save("a.txt", "old\n")
        status = breaking(how, number, world.root, world.state)
        if status == 0:
            break
        assert status == (-signal.SIGKILL if how == "kill" else 1)
        await agent.engine.project(world.root).recover()
        if await agent.engine.summaries(world.root, 1):
            await recover(world, agent, undo=number % 2)
    await agent.close()
    assert number > 15
    assert [world.text(name) for name in ("a.txt", "b.txt", "log")] == ["new\n", "made\n", "once\n"]


async def recover(world, agent, undo):
    chat = (await agent.latest())._chat
    messages = await history(chat)
    called = {c.tool for m in messages if isinstance(m, Assistant) for c in m.calls}
    succeeded = {m.tool for m in messages if isinstance(m, ToolOutput) and m.ok}
    log = world.text("log")
    assert log is None or (log == "once\n" and "Bash" in called), "it ran without a record"
    assert world.text("a.txt") in ("old\n", "new\n") and world.text("b.txt") in (None, "made\n")

    if undo and world.text("a.txt") == "new\n":
        session = await agent.latest()
        assert (await session.undo()).ok
        assert (world.text("a.txt"), world.text("b.txt")) == ("old\n", None)
        return
    ended = await agent.run(chat="last", settings={"apply": "auto"})
    assert ended.reason == "done" and world.text("log") == log
    assert "Edit" not in succeeded or world.text("a.txt") == "new\n"
    assert "Write" not in succeeded or world.text("b.txt") == "made\n"
    assert {path.name for path in world.root.iterdir()} <= {"a.txt", "b.txt", "log"}
    if called - {m.tool for m in messages if isinstance(m, ToolOutput)}:
        assert "Outcome unknown" in world.model.requests[-1].text
