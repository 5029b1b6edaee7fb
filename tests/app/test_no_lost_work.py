"""Where commands, conflicts and the stage meet."""

import os
import sqlite3
import subprocess

import pytest

from kit.model import Call
from kit.world import after, bash, edit, numbered, read, write
from tandem.journal.file_contents import store_change

AUTO = {"apply": "auto"}


@pytest.fixture
def unsandboxed(world, no_sandbox):
    world.configure(permissions={"allow": ["run(*)"]})


@pytest.mark.parametrize("command", ["mv src lib", "mkdir .vscode; mv src/* .vscode"])
async def test_half_a_move_is_never_staged(world, agent, sandboxed, command):
    world.save(".gitignore", "lib/\n")
    world.save("src/a.py", "a = 1\n")
    world.save("src/__init__.py", "")
    ended = await agent.run(bash(command), settings=AUTO)
    assert not ended.changed and "would lose them" in world.result(0)


async def test_a_committed_file_is_staged_though_an_ignore_rule_matches(world, agent, sandboxed):
    world.save(".gitignore", "lib/\n")
    world.save("lib/a.js", "old\n")
    subprocess.run("git init -q && git add -f lib", shell=True, cwd=world.root, check=True)
    ended = await agent.run(bash("sed -i s/old/new/ lib/a.js; touch lib/built.js"))
    assert ended.changed == ("lib/a.js",)


async def test_a_hook_kept_at_home_runs_in_the_sandbox(world, agent, sandboxed):
    (world.home / "stop.sh").write_text("echo Not yet. >&2; exit 2\n")
    world.configure(hooks=[{"event": "Stop", "command": 'sh "$HOME/stop.sh"'}])
    assert (await agent.run()).reason == "blocked"


async def test_a_command_elsewhere_in_a_file_does_not_settle_its_conflict(world, agent, sandboxed):
    world.save("a.py", numbered(20))
    mine = numbered(20).replace("line_1 ", "mine ")
    typing = after(lambda: world.save("a.py", mine), bash("sed -i s/line_15/later/ a.py"))
    ended = await agent.run(edit("a.py", "line_1 ", "theirs "), typing, settings=AUTO)
    assert ended.conflicts == ("a.py",) and world.text("a.py") == mine


async def test_an_edit_elsewhere_leaves_the_conflict_and_shows_its_lines(world, agent):
    world.save("a.py", numbered(20))
    mine = numbered(20).replace("line_1 ", "mine ")
    typing = after(lambda: world.save("a.py", mine), edit("a.py", "line_15", "later"))
    ended = await agent.run(edit("a.py", "line_1 ", "theirs "), typing)
    assert "still not in the file, so redo it. It had:\ntheirs " in world.result(1)
    assert ended.conflicts == ("a.py",)


async def test_a_job_that_collides_with_an_edit_displaces_nothing(world, agent, sandboxed):
    uri, buffers = world.save("a.py", numbered(20)).as_uri(), agent.engine.buffers
    mine = numbered(20).replace("line_15 ", "mine ")
    command = "sed -i 's/line_2 /job /; s/line_9 /job /' a.py; echo done; sleep 3"
    job = bash(command, run_in_background=True), Call("Job", timeout=30_000)
    typing = after(lambda: buffers.set(uri, mine, 1), edit("a.py", "line_2 ", "edited "))
    await agent.run(*job, typing, Call("Job", action="wait"))
    [file] = await (await agent.latest()).edits.changes()
    assert file.new == mine.replace("line_2 ", "edited ").replace("line_9 ", "job ")
    assert "Dropped the changes to a.py: only where" in world.model.requests[-1].text


async def test_a_line_added_to_a_block_that_the_model_deleted_conflicts(world, agent):
    text = "def f():\n    a()\ndef g():\n    b()\n"
    world.save("a.py", text)
    typing = after(lambda: world.save("a.py", text + "    c()\n"), "Done.")
    ended = await agent.run(edit("a.py", "def g():\n    b()\n", ""), typing)
    assert ended.conflicts == ("a.py",)


async def test_moving_a_file_again_takes_the_users_typing_along(world, agent):
    world.save("a.py", "one\n")
    typing = after(lambda: world.save("a.py", "one\ntyped\n"), "Done.")
    moves = [Call("Move", source="a.py", destination="b.py") for _ in range(2)]
    await agent.run(moves[0], typing, moves[1], settings=AUTO)
    assert (world.text("a.py"), world.text("b.py")) == (None, "one\ntyped\n")


async def test_a_command_sees_a_conflicting_file_as_read_does(world, agent, unsandboxed):
    world.save("a.py", "x = 1\n")
    typing = after(lambda: world.save("a.py", "x = 'mine'\n"), bash("cat a.py"))
    await agent.run(edit("a.py", "1", "2"), typing)
    assert "mine" in world.result(1)


async def test_a_buffer_that_reloaded_a_write_out_is_not_an_applied_edit(world, agent, unsandboxed):
    uri = world.save("a.py", "old\n").as_uri()
    agent.engine.buffers.set(uri, "old\n", 1)
    reloaded = after(lambda: agent.engine.buffers.set(uri, "new\n", 2), "Done.")
    await agent.run(edit("a.py", "old", "new"), bash("true"), reloaded)
    session = await agent.latest()
    await session.apply()
    assert world.text("a.py") == "new\n"


async def test_writing_the_stage_out_does_not_hide_a_stuck_model(world, agent, unsandboxed):
    world.model.otherwise = lambda _: [write("new/a.py", "x\n"), bash("sleep 0.1; exit 1")]
    assert (await agent.run(settings={"limits": {"steps": 12}})).reason == "stuck"


async def test_encodings_modes_and_hard_links_survive_roundabout_edits(world, agent):
    world.save("latin.txt", b"caf\xe9\n")
    world.save("run.sh", "old\r\n").chmod(0o700)
    os.link(world.save("linked.txt", "old\n"), world.root / "twin.txt")
    chinese = ("# 这是一个很长的中文注释，用来说明下面的代码\n" * 3 + "x = 1\n").encode("gbk")
    world.save("gbk.py", chinese)
    calls = [
        edit("latin.txt", "é", "e"),
        edit("latin.txt", "cafe", "thé"),
        Call("Delete", file_path="run.sh"),
        write("run.sh", "new\n"),
        edit("linked.txt", "old", "new"),
        edit("gbk.py", "1", "'你好'"),
    ]
    await agent.run(calls, settings=AUTO)
    assert (world.root / "latin.txt").read_bytes() == b"th\xe9\n"
    assert world.text("run.sh") == "new\r\n" and (world.root / "run.sh").stat().st_mode & 0o100
    assert world.text("twin.txt") == "new\n"
    assert (world.root / "gbk.py").read_bytes() == chinese.replace(b"1", "'你好'".encode("gbk"))


async def test_secrets_are_not_shown_by_deleting_them_or_by_gits_config(world, agent):
    world.save(".env", "token = swordfish\n")
    world.save(".git/config", "url = https://me:swordfish@example.invalid/x\n")
    ended = await agent.run([Call("Delete", file_path=".env"), read(".git/config")])
    assert not ended.changed and "swordfish" not in world.result(0)


async def test_an_edit_that_the_journal_refused_is_not_reported_as_staged(
    world, agent, monkeypatch
):
    def store(connection, chat, root, change):
        if change.path.name == "refused":
            raise sqlite3.OperationalError("database is locked")
        return store_change(connection, chat, root, change)

    monkeypatch.setattr("tandem.journal.chat.store_change", store)
    session = await agent.start(write("kept", "1\n"), write("refused", "2\n"))
    ended = await session.wait()
    assert ended.reason == "error" and "database is locked" in ended.text
    assert [each.name for each in await session.edits.changes()] == [*ended.changed] == ["kept"]
