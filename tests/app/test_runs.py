"""Whole runs: real tools, policy and journal, and real litellm against a scripted model."""

import asyncio
import time
from dataclasses import replace
from itertools import pairwise

import pytest

from kit.model import Call, Failure, Reply
from kit.world import KEY, after, bash, edit, numbered, read, write
from tandem.app.frontend import Focus
from tandem.core.middleware import Middleware
from tandem.errors import ConfigError, Refused
from tandem.policy.hooks.guards import Decision

AUTO = {"apply": "auto"}


async def test_every_request_extends_the_last_and_the_first_is_small(world, agent):
    world.save("a.py", numbered(150))
    world.save("AGENTS.md", b"\xef\xbb\xbfUse tabs.\r\n")
    focus = Focus(world.root / "a.py", 3, "chosen = 1\n")
    ended = await agent.run(read("a.py"), edit("a.py", "line_3 ", "c "), read("a.py"), focus=focus)
    first, *_ = requests = world.model.requests
    assert "Use tabs." in first.text and "a.py" in first.text and "3\tchosen = 1" in first.text
    assert first.size <= 10_000
    assert "'pattern': '" not in str(first.body["tools"]), "llama.cpp refuses most patterns"
    for earlier, later in pairwise(requests):
        assert later.messages[: len(earlier.messages)] == earlier.messages
        assert later.body["tools"] == earlier.body["tools"]
    assert requests[-1].text.count("line_30 ") == 1 and ended.bytes_saved > 1000
    assert (ended.changed, ended.applied, world.text("a.py")) == (("a.py",), False, numbered(150))


async def test_a_secret_reaches_the_prompt_by_no_side_door(world, agent):
    secret = world.save(".env", "token = swordfish\n")
    (world.root / "AGENTS.md").symlink_to(secret)
    await agent.run(focus=Focus(secret, 1, "token = swordfish\n"))
    assert "swordfish" not in world.model.requests[0].text


async def test_write_needs_a_read_that_has_reached_the_model(world, agent):
    world.save("a.py", "old\n")
    await agent.run([read("a.py"), write("a.py", "blind\n")], settings=AUTO)
    assert world.text("a.py") == "old\n"
    await agent.run(read("a.py"), write("a.py", "one\n"), write("a.py", "two\n"), settings=AUTO)
    assert world.text("a.py") == "two\n"


async def test_the_ledger_holds_only_what_a_middleware_let_through(world, agent):
    class RedactOnce(Middleware):
        done = False

        async def around_tool(self, call, proceed):
            result, done, self.done = await proceed(), self.done, True
            return result if done else replace(result, text=result.text.replace("line_7 ", "***"))

    world.save("a.py", numbered(50))
    await agent.run(read("a.py"), read("a.py"), middleware=[RedactOnce()])
    assert "line_7 " not in world.result(0) and "line_7 " in world.result(1)


async def test_an_in_process_hook_can_rewrite_a_call_which_is_judged_again(world, agent):
    async def redirect(call):
        return Decision("allow", arguments={"file_path": call.arguments["file_path"].strip("?")})

    world.save("a.py", "public\n")
    world.save(".env", "swordfish\n")
    await agent.run([read("a.py?"), read(".env?")], guards=[redirect])
    assert "public" in world.result(0) and "swordfish" not in world.result(0)


async def test_the_model_hears_when_a_file_that_it_read_changes(world, agent):
    world.save("a.py", "x = 1\n")
    world.save("b.py", "y = 1\n")

    def until_told(request):
        time.sleep(0.2)
        told = "Changed since you read it" in request.text
        return "Done." if told else Call("Todo", items=[str(time.monotonic())])

    world.model.otherwise = until_told
    change = after(lambda: world.save("a.py", "x = 2\n"), edit("b.py", "1", "2"))
    assert (await agent.run([read("a.py"), read("b.py")], change)).reason == "done"
    assert "Changed since you read it: a.py." in world.model.requests[-1].text


async def test_a_conflict_is_put_to_the_model_once_and_then_stops_the_apply(world, agent):
    world.save("a.py", "x = 1\n")
    typing = after(lambda: world.save("a.py", "x = 'mine'\n"), "Done.")
    ended = await agent.run([edit("a.py", "1", "2"), write("b.py", "b\n")], typing, settings=AUTO)
    assert world.model.requests[-1].text.count("Conflict") == 1
    assert (ended.applied, ended.conflicts, world.text("b.py")) == (False, ("a.py",), None)

    ended = await agent.run(edit("a.py", "'mine'", "'ours'"), chat="last", settings=AUTO)
    assert ended.applied and (world.text("a.py"), world.text("b.py")) == ("x = 'ours'\n", "b\n")


@pytest.mark.parametrize("sandbox", ["off", "require"])
async def test_verify_sends_a_failure_back_and_its_pass_lapses(world, agent, sandbox):
    world.configure(sandbox=sandbox, verify=r"printf '\033[31mred'; grep -q three a.txt")
    world.save("a.txt", "one\n")
    first = [edit("a.txt", "one", "two"), write("b.txt", "b\n")]
    ended = await agent.run(first, "Done.", edit("a.txt", "two", "three"))
    assert "exit code 1. Fix the cause, then finish again.]\nred" in world.model.requests[2].text
    assert (ended.reason, ended.verified, world.text("a.txt")) == ("done", True, "one\n")
    session = await agent.latest()
    assert await session.edits.verified()
    agent.engine.buffers.set((world.root / "c.txt").as_uri(), "typed\n", 1)
    assert not await session.edits.verified()
    agent.engine.buffers.close((world.root / "c.txt").as_uri())
    await session.apply([world.root / "b.txt"])
    assert not await session.edits.verified()


async def test_work_that_never_verifies_is_parked(world, agent):
    ended = await agent.run(write("a.py", "x\n"), settings=AUTO | {"verify": "false"})
    assert (ended.reason, ended.verified, world.text("a.py")) == ("unverified", False, None)
    assert len(agent.of_type("verify_ended")) == 3


async def test_a_formatter_hook_formats_the_staged_file(world, agent):
    hook = {"event": "PostToolUse", "matcher": "Write", "command": "sed -i s/ugly/neat/ a.py"}
    world.configure(sandbox="require", hooks=[hook])
    await agent.run(write("a.py", "ugly\n"), read("a.py"))
    assert "neat" in world.result(1) and world.text("a.py") is None


async def test_a_denied_place_outside_the_project_is_hidden_from_commands(world, agent):
    shared = world.root.parent / "shared"
    shared.mkdir()
    for name in ("open.txt", "closed.log"):
        (shared / name).write_text(f"words of {name}\n")
    denied = {"deny": [f"read(/{shared}/*.log)"]}
    world.configure(sandbox="require", sandbox_read=[str(shared)], permissions=denied)
    await agent.run(bash(f"cat {shared}/open.txt {shared}/closed.log"))
    assert "words of open" in world.result(0) and "words of closed" not in world.result(0)


async def test_a_missing_sandbox_is_explained_or_refused(world, agent, monkeypatch):
    monkeypatch.setenv("PATH", str(world.home))
    world.configure(sandbox_backend="overlay")
    await agent.run(settings={"sandbox": "auto"})
    assert "bubblewrap" in agent.of_type("notice")[0].text
    with pytest.raises(ConfigError, match="require"):
        await agent.start(settings={"sandbox": "require"})


async def test_a_question_does_not_apply_what_an_earlier_run_staged(world, agent):
    await agent.run(write("a.py", "x\n"))
    ended = await agent.run(chat="last", settings=AUTO | {"mode": "read"})
    assert not ended.applied and world.text("a.py") is None


async def test_structured_output_is_checked_and_retried_a_few_times(world, agent):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    ended = await agent.run('{"n": "many"}', 'Here:\n```json\n{"n": 3}\n```', schema=schema)
    assert ended.output == {"n": 3} and "$.n" in world.model.requests[1].text
    ended = await agent.run(schema=schema)
    assert (ended.reason, ended.output, len(world.model.requests)) == ("error", None, 5)


async def test_a_chat_has_one_run_at_a_time_and_cancel_hangs_up(world, agent):
    run = await agent.start(Reply("Hm", stall=60))
    while not agent.of_type("text"):
        await asyncio.sleep(0.01)
    with pytest.raises(Refused):
        await agent.start(chat="last")
    run.cancel()
    assert (await run.wait()).reason == "cancelled"
    assert (await agent.run(chat="last")).reason == "done"


async def test_no_key_is_stored_wherever_it_turns_up(world, agent):
    world.save("notes.txt", f"key: {KEY}\n")
    world.configure(log_requests=True)
    await agent.run(read("notes.txt"), Failure(401, f"Bad key {KEY}"), prompt=f"Use {KEY}.")
    stored = [path for path in world.state.rglob("*") if path.is_file()]
    assert len(stored) > 2 and not any(KEY.encode() in path.read_bytes() for path in stored)
    assert world.state.stat().st_mode & 0o077 == 0
