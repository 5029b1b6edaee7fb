"""Folders that are added to a project are staged, tested, guarded and applied with it."""

import subprocess

import pytest

from kit import needs
from kit.model import Call
from kit.world import bash, edit, read, write

FRESH = edit("../lib/conf.txt", "old", "fresh")
WITH_LIB = {"folders": ["../lib"]}


@pytest.fixture(autouse=True)
def library(world):
    world.save("../lib/conf.txt", "old\n")


@pytest.fixture(params=["overlay", "mirror"])
def each_sandbox(request, world):
    world.configure(sandbox="require", sandbox_backend=request.param)


def commit_all(folder):
    git = [needs.program("git"), "-c", "user.name=a", "-c", "user.email=a@example.invalid"]
    for words in (["init"], ["add", "-A"], ["commit", "-m", "first"]):
        subprocess.run([*git, *words], cwd=folder, check=True, capture_output=True)


async def test_commands_test_and_stage_every_folder(world, agent, each_sandbox):
    copy = bash("cp ../lib/conf.txt seen.txt; echo built > ../lib/out.txt")
    verify = {"verify": f"grep -q fresh {world.root.parent}/lib/conf.txt"}
    ended = await agent.run(FRESH, copy, settings=WITH_LIB | verify)
    assert ended.changed == ("../lib/conf.txt", "../lib/out.txt", "seen.txt")
    assert ended.verified
    assert world.text("../lib/out.txt") is None
    await (await agent.latest()).apply()
    assert world.text("seen.txt") == world.text("../lib/conf.txt") == "fresh\n"


async def test_a_save_in_another_folder_ends_the_verification(world, agent, sandboxed):
    await agent.run(write("a.txt", "a\n"), settings=WITH_LIB | {"verify": "true"})
    assert await (await agent.latest()).edits.verified()
    world.save("../lib/conf.txt", "mine\n")
    assert not await (await agent.latest()).edits.verified()


async def test_commands_see_unsaved_typing_in_another_folder(world, agent, each_sandbox):
    agent.engine.buffers.set((world.root.parent / "lib/conf.txt").as_uri(), "typed\n", 1)
    await agent.run(bash("cat ../lib/conf.txt"), settings=WITH_LIB)
    assert "typed" in world.result(0)


async def test_secrets_are_masked_there_and_in_its_history(world, agent, each_sandbox):
    world.save("../lib/.env", "A=swordfish\n")
    commit_all(world.root.parent / "lib")
    look = bash("cd ../lib; cat .env; git show HEAD:.env; git log --oneline")
    await agent.run([look, read("../lib/.env"), Call("Grep", pattern="sword")], settings=WITH_LIB)
    assert "first" in world.result(0)
    assert "swordfish" not in world.result(0)


async def test_two_folders_of_one_repository_share_gits_state(world, agent, each_sandbox):
    world.root = world.save("mono/app/a.txt", "a\n").parent
    world.save(".env", "A=swordfish\n")
    world.save("../lib/.env", "A=marlin\n")
    world.save("../lib/conf.txt", "old\n")
    commit_all(world.root.parent)
    look = bash("git status --short; git show HEAD:app/.env HEAD:lib/.env")
    await agent.run(FRESH, look, settings=WITH_LIB)
    assert "M ../lib/conf.txt" in world.result(1)
    assert "swordfish" not in world.result(1) and "marlin" not in world.result(1)


async def test_a_folder_may_hold_the_project(world, agent, each_sandbox):
    world.root = world.save("mono/app/a.txt", "a\n").parent
    world.save("../top.txt", "top\n")
    ended = await agent.run(
        bash("cat a.txt ../top.txt | tee b > ../c"), settings={"folders": [".."]}
    )
    assert ended.changed == ("../c", "b")
    await (await agent.latest()).apply()
    assert world.text("b") == "a\ntop\n"


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (".tandem/config.toml", 'permissions.deny = ["read(/plans/**)"]'),
        ("../lib/.tandem/config.toml", 'permissions.deny = ["read(plans/)"]'),
        ("../lib/.tandem/config.toml", 'permissions.ask = ["read(/{plans,x}/*.txt)"]'),
        ("../lib/.claude/settings.json", '{"permissions": {"deny": ["Read(./plans/**)"]}}'),
    ],
)
async def test_the_projects_rules_and_its_own_hold_there(world, agent, sandboxed, file, text):
    world.save(file, text)
    world.save("../lib/plans/next.txt", "swordfish\n")
    calls = [read("../lib/plans/next.txt"), bash("cat ../lib/conf.txt ../lib/plans/*")]
    await agent.run(calls, settings=WITH_LIB)
    assert "old" in world.result(0)
    assert "swordfish" not in world.result(0)


async def test_its_rules_hold_only_there_and_allow_nothing(world, agent):
    rules = 'permissions = {deny = ["read(*.txt)"], allow = ["read(.env)"]}'
    world.save("../lib/.tandem/config.toml", rules)
    world.save("../lib/.env", "A=swordfish\n")
    world.save("notes.txt", "open\n")
    await agent.run([read("notes.txt"), read("../lib/.env")], settings=WITH_LIB)
    assert "open" in world.result(0)
    assert "swordfish" not in world.result(0)


async def test_a_secret_that_is_opened_in_the_project_stays_closed_there(world, agent):
    world.configure(permissions={"allow": ["read(/.env)"]})
    world.save("../lib/.env", "A=swordfish\n")
    await agent.run(read("../lib/.env"), settings=WITH_LIB)
    assert "swordfish" not in world.result(0)


async def test_searches_and_the_first_message_cover_it(world, agent):
    world.save("app.txt", "old\n")
    world.save("../lib/.gitignore", "dist/\n")
    world.save("../lib/dist/made.txt", "old\n")
    world.save("../lib/AGENTS.md", "Keep the API stable.\n")
    searches = Call("Grep", pattern="^old"), Call("Glob", pattern="../lib/**/*.txt")
    await agent.run(*searches, read("../lib/conf.txt"), settings=WITH_LIB)
    assert "../lib" in world.model.requests[0].text
    assert world.result(0).splitlines() == ["app.txt:1:old", "../lib/conf.txt:1:old"]
    assert world.result(1) == "../lib/conf.txt"
    assert "Keep the API stable." in world.model.requests[-1].text


async def test_a_chat_and_its_rewind_remember_it(world, agent, each_sandbox):
    world.save("../lib/.gitignore", "dist/\n")
    build = bash("mkdir ../lib/dist; cp ../lib/conf.txt ../lib/dist")
    chat = (await agent.run(FRESH, build, settings=WITH_LIB)).chat
    await agent.run(write("a.txt", "a\n"), chat=chat)
    session = await agent.engine.open_chat(world.root, chat)
    ended = await agent.run(bash("cat ../lib/dist/*"), chat=(await session.rewind(2)).chat)
    assert "fresh" in world.model.requests[-1].results[0]
    assert ended.ignored == ("../lib/dist",)
    await session.apply(["../lib/dist"])
    assert world.text("../lib/dist/conf.txt") == "fresh\n"


async def test_attempts_have_it(world, agent, sandboxed):
    world.model.otherwise = lambda request: "Done." if request.results else FRESH
    settings = WITH_LIB | {"attempts": 2, "verify": "grep -q fresh ../lib/conf.txt"}
    ended = await agent.run(settings=settings)
    assert (ended.changed, ended.verified) == (("../lib/conf.txt",), True)
    assert await (await agent.engine.open_chat(world.root, ended.chat)).edits.verified()


async def test_a_move_to_an_ignored_place_there_loses_nothing(world, agent, each_sandbox):
    world.save("notes.txt", "my notes\n")
    world.save("../lib/.gitignore", "dist/\n")
    ended = await agent.run(bash("mkdir ../lib/dist; mv notes.txt ../lib/dist"), settings=WITH_LIB)
    assert ended.changed == ()


async def test_a_command_outside_the_sandbox_has_it_and_is_watched_there(world, agent, no_sandbox):
    world.configure(permissions={"allow": ["run(*)"]})
    steps = write("../lib/new/a.txt", "staged\n"), bash("cp ../lib/new/a.txt ../lib/b.txt")
    ended = await agent.run(*steps, settings=WITH_LIB)
    assert world.text("../lib/b.txt") == "staged\n"
    assert ended.unstaged == ("../lib/b.txt",)
    assert not (world.root / "../lib/new").exists()


async def test_an_untrusted_project_cannot_add_one(world, agent):
    world.save(".tandem/config.toml", 'folders = ["../lib"]')
    await agent.run(read("../lib/conf.txt"))
    assert "outside the project" in world.result(0)


async def test_one_that_is_missing_is_named(world, agent):
    await agent.run(settings={"folders": ["../gone"]})
    assert any("gone: not added" in notice.text for notice in agent.of_type("notice"))


@pytest.mark.parametrize(("name", "why"), [("../gone", "no such folder"), ("~", "home folder")])
def test_the_flag_refuses_one_that_cannot_be_used(world, name, why):
    done = world.cli("run", "--add-dir", name, "Do it.")
    assert done.code == 2 and why in done.err
