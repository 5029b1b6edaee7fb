"""What chats keep in the state folder: what they share, and when it is freed."""

import asyncio
import errno
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from kit import needs
from kit.world import bash, edit, read, write
from tandem.errors import Refused
from tandem.sandbox.mirror.folder import users_folder

INSTALL = "mkdir node_modules; echo one > node_modules/dep"


@pytest.fixture(autouse=True)
def project(world):
    world.configure(sandbox="require")
    world.save(".gitignore", "node_modules/\n")
    world.save("a.py", "x = 1\n")


def chat_folders(world):
    return {folder.name for folder in (world.state / "chats").iterdir()}


async def chat_ids(agent):
    return {each.chat for each in await agent.engine.summaries(agent.world.root, None)}


async def compete(agent, *calls, chat=None):
    agent.world.model.otherwise = lambda r: (
        "Done." if r.messages[-1]["role"] == "tool" else [*calls]
    )
    return await agent.run(chat=chat, settings={"attempts": 3})


def read_full_output(request):
    return read(re.search(r"Full output: (.*?)\]", request.text)[1], offset=9000, limit=1)


def disk_is_full(*arguments, **options):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


async def test_attempts_share_the_packages_that_they_leave_alone(world, agent):
    chat = (await agent.run(bash(INSTALL))).chat
    await compete(agent, edit("a.py", "1", "2"), chat=chat)
    copies = list(world.state.glob("chats/*/sandbox/kept/node_modules/dep"))
    assert len(copies) == 3
    assert len({copy.stat().st_ino for copy in copies}) == 1


async def test_a_write_to_a_shared_file_stays_in_its_chat(world, agent):
    chat = (await agent.run(bash(INSTALL))).chat
    rewound = await (await agent.latest()).rewind(1, 1)
    await agent.run(bash("echo two >> node_modules/dep"), chat=rewound.chat)
    await agent.run(bash("cat node_modules/dep"), chat=chat)
    assert world.model.requests[-1].results[0].splitlines()[:-1] == ["one"]


async def test_sharing_a_file_does_not_make_it_newer_than_a_save(world, agent):
    chat = (await agent.run(bash(INSTALL))).chat
    world.save("node_modules/dep", "mine\n")
    await (await agent.latest()).rewind(1, 1)
    await agent.run(read("node_modules/dep"), chat=chat)
    assert "mine" in world.model.requests[-1].results[0]


async def test_the_best_attempts_ignored_files_are_kept_beside_a_job(world, agent):
    chat = (await agent.run(bash("sleep 600", run_in_background=True))).chat
    ended = await compete(agent, bash(INSTALL), chat=chat)
    assert ended.ignored == ("node_modules",)


async def test_lost_attempts_are_deleted_with_their_parent(world, agent):
    ended = await compete(agent, edit("a.py", "1", "2"))
    await agent.engine.delete_chat(await agent.engine.open_chat(world.root, ended.chat))
    assert await chat_ids(agent) == set()
    assert chat_folders(world) == set()


async def test_an_attempt_that_the_user_took_up_outlives_its_parent(world, agent):
    ended = await compete(agent, edit("a.py", "1", "2"))
    continued, applied = (each.chat for each in ended.attempts[1:])
    await agent.run("Done.", chat=continued)
    await (await agent.engine.open_chat(world.root, applied)).apply()
    await agent.engine.delete_chat(await agent.engine.open_chat(world.root, ended.chat))
    assert await chat_ids(agent) == {continued, applied}


async def test_deleting_old_chats_copes_with_their_attempts(world, agent):
    await compete(agent, edit("a.py", "1", "2"))
    assert world.cli("delete", "--older-than", "0").code == 0
    assert await chat_ids(agent) == set()


async def test_a_rewind_that_does_not_fit_leaves_nothing(world, agent, monkeypatch):
    chat = (await agent.run(bash(INSTALL))).chat
    monkeypatch.setattr(os, "link", disk_is_full)
    monkeypatch.setattr(shutil, "copy2", disk_is_full)
    with pytest.raises(Refused, match="No space left"):
        await (await agent.latest()).rewind(1, 1)
    assert await chat_ids(agent) == {chat}
    assert chat_folders(world) == {chat}


async def test_attempts_that_do_not_all_fit_leave_nothing(world, agent, monkeypatch):
    chat = (await agent.run(bash(INSTALL))).chat
    links = iter([os.link])
    monkeypatch.setattr(os, "link", lambda *paths: next(links, disk_is_full)(*paths))
    monkeypatch.setattr(shutil, "copy2", disk_is_full)
    ended = await compete(agent, edit("a.py", "1", "2"), chat=chat)
    assert "No space left" in ended.text
    assert await chat_ids(agent) == {chat}
    assert chat_folders(world) == {chat}


async def test_a_job_ends_when_another_process_deletes_its_chat(world, agent):
    chat = (await agent.run(bash("sleep 600", run_in_background=True))).chat
    assert (await asyncio.to_thread(world.cli, "delete", chat)).code == 0
    assert (await agent.event("job_ended")).code is None


async def test_deleting_a_chat_removes_a_mirror_that_nothing_holds(world, agent):
    await agent.run(write("b.py", "b\n"))
    (left := users_folder() / f"left-by-{os.getpid()}").mkdir()
    await agent.engine.delete_chat(await agent.latest())
    assert not left.exists()


async def test_a_rewound_chat_reads_the_full_output_of_its_deleted_parent(world, agent):
    await agent.run(bash("seq 20000"))
    parent = await agent.latest()
    rewound = await parent.rewind(1, 1)
    await agent.run(bash("seq 30000"), chat=parent.id)
    await agent.engine.delete_chat(parent)
    await agent.run(read_full_output, chat=rewound.chat)
    assert "9000\t9000" in world.model.requests[-1].results[0]
    left = [path.name for path in Path(world.state, "chats", parent.id).rglob("*")]
    assert left == ["output", "1.txt"]

    await agent.engine.delete_chat(await agent.latest())
    assert chat_folders(world) == set()


async def test_an_attempt_that_lost_reads_its_full_output(world, agent):
    ended = await compete(agent, bash("seq 20000"))
    await agent.run(read_full_output, chat=ended.attempts[1].chat)
    assert "9000\t9000" in world.model.requests[-1].results[0]


def test_doctor_shows_the_size_of_the_state_folder(world):
    world.state.mkdir(parents=True)
    (world.state / "large").write_bytes(bytes(7_000_000))
    os.link(world.state / "large", world.state / "shared")
    assert re.search(rb"state .* holds 7\.\d MB", world.cli("doctor").out)


async def test_gits_index_goes_to_the_attempts_and_comes_back_from_the_best(world, agent):
    subprocess.run([needs.program("git"), "init", "-q", world.root], check=True)
    chat = (await agent.run(bash("git add a.py"))).chat
    await compete(agent, bash("echo b > b.py; git add b.py"), chat=chat)
    await agent.run(bash("git ls-files"), "Done.", chat=chat)
    assert world.model.requests[-1].results[0].splitlines()[:-1] == ["a.py", "b.py"]


async def test_attempts_can_be_the_first_run_after_a_rewind(world, agent):
    subprocess.run([needs.program("git"), "init", "-q", world.root], check=True)
    await agent.run(bash("git add a.py"))
    rewound = await (await agent.latest()).rewind(1, 1)
    ended = await compete(agent, bash("echo b > b.py"), chat=rewound.chat)
    assert ended.reason == "done", ended.text
