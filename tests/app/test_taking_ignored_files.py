"""An ignored file that a command changed is a change from the text that the command saw."""

import shutil
import subprocess

import pytest

from kit import needs
from kit.world import after, bash, numbered

SETTINGS = numbered(20)
APPEND = bash("echo added >> local.cfg")


@pytest.fixture(autouse=True)
def project(world):
    world.configure(sandbox="require")
    world.save(".gitignore", "local.cfg\nbuild/\n")
    world.save("local.cfg", SETTINGS)


async def test_it_is_merged_with_a_later_save(world, agent):
    await agent.run(APPEND)
    world.save("local.cfg", f"mine\n{SETTINGS}")
    await (await agent.latest()).apply(["local.cfg"])
    assert world.text("local.cfg") == f"mine\n{SETTINGS}added\n"


async def test_later_commands_see_it_merged(world, agent):
    chat = (await agent.run(APPEND)).chat
    world.save("local.cfg", f"mine\n{SETTINGS}")
    await agent.run(bash("grep -v line_ local.cfg"), chat=chat)
    assert world.model.requests[-1].results[0].splitlines()[:-1] == ["mine", "added"]


async def test_a_second_command_does_not_make_it_newer_than_a_save(world, agent):
    def save():
        world.save("build/deep/down/local.cfg", f"mine\n{SETTINGS}")

    world.save("build/deep/down/local.cfg", SETTINGS)
    append = "echo {} >> build/deep/down/local.cfg"
    await agent.run(bash(append.format("one")), after(save, bash(append.format("two"))))
    await (await agent.latest()).apply(["build"])
    assert world.text("build/deep/down/local.cfg") == f"mine\n{SETTINGS}one\ntwo\n"


async def test_in_a_conflict_the_users_text_stays(world, agent):
    await agent.run(APPEND)
    world.save("local.cfg", f"{SETTINGS}mine\n")
    assert await (await agent.latest()).edits.ignored() == []


async def test_taking_a_deleted_folder_keeps_what_was_saved_in_it_since(world, agent):
    world.save("build/deep/old.txt", "old\n")
    await agent.run(bash("rm -r build"))
    world.save("build/deep/new.txt", "new\n")
    await (await agent.latest()).apply(["build"])
    assert world.text("build/deep/old.txt") is None
    assert world.text("build/deep/new.txt") == "new\n"


async def test_one_that_an_older_tandem_kept_can_still_be_taken(world, agent):
    chat = (await agent.run(APPEND)).chat
    shutil.rmtree(world.state / "chats" / chat / "sandbox/kept-bases")
    await (await agent.latest()).apply(["local.cfg"])
    assert world.text("local.cfg") == f"{SETTINGS}added\n"


async def test_jujutsus_state_is_never_named(world, agent):
    world.save(".jj/repo/head", "1\n")
    ended = await agent.run(bash("echo 2 > .jj/repo/head"))
    assert ended.changed == ()
    assert ended.ignored == ()


@pytest.mark.parametrize("folder", [".hypothesis", ".venv", "build"])
async def test_only_the_tracked_files_under_a_tools_name_are_staged(folder, world, agent):
    world.save(f"{folder}/examples/a", "1\n")
    for arguments in (["init", "-q"], ["add", "-f", folder]):
        subprocess.run([needs.program("git"), *arguments], cwd=world.root, check=True)
    ended = await agent.run(bash(f"cd {folder}/examples; echo 2 > a; echo 2 > b"))
    assert ended.changed == (f"{folder}/examples/a",)
