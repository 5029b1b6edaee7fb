"""Moves, undo and "verified", through whole runs."""

import os
import subprocess

import pytest

from kit.model import Call
from kit.world import after, bash, edit, numbered, read, write
from tandem.errors import Refused

AUTO = {"apply": "auto"}


def move(source, destination):
    return Call("Move", source=source, destination=destination)


async def decide(agent, verb, *names):
    session = await agent.latest()
    return await getattr(session, verb)(names or None)


async def verified(agent):
    session = await agent.latest()
    return await session.edits.verified()


@pytest.mark.parametrize("half", ["a.txt", "docs/c.txt"])
@pytest.mark.parametrize(
    "script",
    [
        [move("a.txt", "docs/c.txt")],
        [
            move("a.txt", "b.txt"),
            move("b.txt", "docs/c.txt"),
            edit("docs/c.txt", "keep", "all new"),
        ],
        [write("docs/c.txt", "keep\n"), Call("Delete", file_path="a.txt")],
    ],
)
async def test_a_move_is_applied_and_undone_whole(world, agent, script, half):
    world.save("a.txt", "keep\n")
    await agent.run(*script, write("other.txt", "x\n"))
    assert (await decide(agent, "apply", half)).files == ["a.txt", "docs/c.txt"]
    assert (await decide(agent, "undo", half)).files == ["a.txt", "docs/c.txt"]
    assert os.listdir(world.root) == ["a.txt"]


async def test_a_commands_move_is_discarded_whole(world, agent):
    world.configure(sandbox="require")
    world.save("a.py", numbered(10))
    world.save("gone.py", "unrelated = 1\n")
    await agent.run(bash("mv a.py b.py; echo more >> b.py; rm gone.py"))
    assert (await decide(agent, "discard", "b.py")).files == ["a.py", "b.py"]
    assert (await decide(agent, "apply")).files == ["gone.py"]


async def test_undo_takes_back_what_it_can_and_the_rest_later(world, agent):
    for name in "abc":
        world.save(name, "x = 1\n")
    await agent.run([edit(name, "1", "2") for name in "abc"], settings=AUTO)
    world.save("a", "x = 2  # mine\n")
    (world.root / "b").chmod(0o444)
    outcome = await decide(agent, "undo")
    assert (outcome.conflicts, list(outcome.refused), outcome.files) == (["a"], ["b"], ["c"])
    world.save("a", "x = 2\n")
    (world.root / "b").chmod(0o644)
    assert (await decide(agent, "undo")).files == ["a", "b"]


async def test_undo_leaves_both_halves_of_a_move_if_one_has_changed(world, agent):
    world.save("a.txt", "keep\n")
    await agent.run(move("a.txt", "b.txt"), settings=AUTO)
    world.save("b.txt", "keep\nmine\n")
    assert not (await decide(agent, "undo")).ok and os.listdir(world.root) == ["b.txt"]


async def test_an_undo_that_changes_nothing_is_not_used_up(world, agent):
    world.save("a.py", "x = 1\n")
    await agent.run(write("first.py", "y\n"), settings=AUTO)
    await agent.run(edit("a.py", "1", "2"), chat="last", settings=AUTO)
    world.save("a.py", "x = 1\n")  # as on another branch
    assert "Nothing was undone" in (await decide(agent, "undo")).text
    assert world.text("first.py") == "y\n"
    assert (await decide(agent, "undo")).files == ["first.py"]  # having said so, it goes on
    world.save("a.py", "x = 2\n")
    assert (await decide(agent, "undo")).files == ["a.py"] and world.text("a.py") == "x = 1\n"


async def test_undo_removes_only_the_folders_that_the_apply_made(world, agent):
    (world.root / "uploads").mkdir()
    await agent.run([write("uploads/new/a.txt", "a\n"), write("made/b.txt", "b\n")], settings=AUTO)
    await decide(agent, "undo")
    assert list(world.root.rglob("*")) == [world.root / "uploads"]


async def test_chats_and_notes_follow_a_renamed_project(world, agent):
    note = Call("Memory", action="add", text="Needs Postgres.")
    chat = (await agent.run([write("pkg/new.py", "y\n"), note])).chat
    old, world.root = world.root, world.root.rename(world.root.with_name("renamed"))
    assert world.cli("apply", chat).code == 0
    assert world.text("pkg/new.py") == "y\n" and not old.exists()
    await agent.run()
    assert "Needs Postgres." in world.model.requests[-1].text


async def test_a_project_that_was_copied_and_removed_is_not_made_again(world, agent):
    chat = (await agent.run(write("pkg/new.py", "y\n"))).chat
    old, world.root = world.root, world.root.with_name("copy")
    old.rmdir()
    world.root.mkdir()  # it is likely to get the same inode
    refused = world.cli("apply", chat)
    assert refused.code == 1 and "--moved-from" in refused.err and not old.exists()
    with pytest.raises(Refused, match="is gone"):
        await agent.run(chat=chat)
    assert chat.encode() in world.cli("chats", "--moved-from", str(old)).out
    assert world.cli("apply").code == 0 and world.text("pkg/new.py") == "y\n"


@pytest.fixture(params=["require", "off"])
def checked(request, world):
    world.configure(sandbox=request.param, verify="grep -q good b.py")
    for name, text in {"a.py": "x = 1\n", "b.py": "good\n", ".gitignore": "*.log\n"}.items():
        world.save(name, text)


@pytest.mark.parametrize(
    "change", ["echo evil > b.py", "rm b.py", "touch new.py", "chmod +x b.py", "echo >> a.py"]
)
async def test_verified_lapses_however_a_file_changes(world, agent, checked, change):
    assert (await agent.run(edit("a.py", "1", "2"))).verified
    subprocess.run(change, shell=True, cwd=world.root, check=True)
    assert not await verified(agent)


async def test_verified_outlasts_what_changes_no_tested_file(world, agent, checked):
    buffers, uri = agent.engine.buffers, (world.root / "b.py").as_uri()
    buffers.set(uri, "good\n", 1)
    assert (await agent.run(edit("a.py", "1", "2"))).verified
    for name in ("b.py", "debug.log", "__pycache__/a.pyc"):
        world.save(name, "good\n")
    buffers.close(uri)
    buffers.set((world.root / ".gitignore").as_uri(), "*.log\n", 1)
    assert await verified(agent)


@pytest.mark.parametrize("name", ["a.py", "b.py"])
async def test_a_save_during_verify_is_not_verified(world, agent, checked, name):
    def save_when_it_starts(event):
        if event.type == "verify_started":
            agent.later(0.5, lambda: world.save(name, world.text(name) + "\n\nmine = 1\n"))

    agent.on_event = save_when_it_starts
    ended = await agent.run(edit("a.py", "1", "2"), settings={"verify": "sleep 1.5"})
    assert ended.verified is None
    assert any(f"{name} changed while" in notice.text for notice in agent.of_type("notice"))


async def test_a_buffer_hides_a_newer_file_only_if_it_has_typing(world, agent):
    buffers = agent.engine.buffers
    for name in ("clean", "typed", "saved", "reloaded", "deleted"):
        buffers.set(world.save(name, "old\n").as_uri(), "old\n", 1)
    buffers.set((world.root / "typed").as_uri(), "typing\n", 2)
    buffers.set((world.root / "saved").as_uri(), "typing\n", 2)
    buffers.note_saved(world.save("saved", "typing\n").as_uri())
    buffers.set(world.save("reloaded", "between\n").as_uri(), "between\n", 2)

    def check_out():
        for name in ("clean", "typed", "saved", "reloaded"):
            world.save(name, "newer\n")
        (world.root / "deleted").unlink()

    reads = [read(name) for name in ("clean", "saved", "reloaded", "typed", "deleted")]
    await agent.run(after(check_out, reads))
    *newer, typed, deleted = world.model.requests[1].results
    assert all("newer" in result for result in newer)
    assert "typing" in typed and "does not exist" in deleted
