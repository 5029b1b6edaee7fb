"""What the review says of ignored files and of commands on the disk, and runs with no sandbox."""

import asyncio
import subprocess

import pytest

from kit.world import bash, edit, write
from tandem.app.present.status_lines import left_out
from tandem.app.review import ignored
from tandem.errors import Refused

INSTALL = "mkdir -p deps/pad logs .cache; echo 42 | tee deps/pad/index local.cfg .cache/x"


@pytest.fixture(params=["overlay", "mirror"])
async def installed(request, world, sandboxed, agent):
    world.configure(sandbox_backend=request.param)
    world.save(".gitignore", "deps/\n.cache/\nlocal.cfg\n")
    world.save("local.cfg", "1\n")
    agent.attend()
    session = await agent.start(
        [bash(INSTALL), write("a.js", "pad\n")], settings={"verify": "true"}
    )
    await session.wait()
    return session


async def test_ignored_files_are_named_and_left_out(world, agent, installed):
    assert installed.ended.ignored == ("deps", "local.cfg", "logs")
    assert "deps, local.cfg" in world.result(0)
    assert (await installed.refresh()).verdict.startswith("verified, with ignored files (deps")
    review = asyncio.create_task(installed.review())
    asked = await agent.event("review_requested")
    installed.settle(asked.request, "Apply")
    decided = await review
    assert asked.message.count("deps, local.cfg") == 1 and "with ignored files" in asked.message
    assert f"tandem apply {installed.id} deps" in asked.message and "deps" not in decided.text
    assert decided.files == ["a.js"] and world.text("local.cfg") == "1\n"


@pytest.mark.parametrize(
    ("command", "advice"), [("/apply", "run `/apply deps`."), ("", "applied by itself.")]
)
def test_the_advice_on_ignored_files_fits_the_front_end(command, advice):
    assert left_out("id", ["deps"], command).endswith(advice)


async def test_an_apply_that_was_not_asked_about_names_what_it_left_out(installed):
    assert f"tandem apply {installed.id} deps" in (await installed.apply()).text


async def test_ignored_files_are_taken_by_name_and_that_is_undone(world, agent, installed):
    decided = await installed.apply(["deps", "local.cfg", "logs", "a.js"])
    assert decided.files == ["a.js", "deps/pad/index", "local.cfg"]
    assert world.text("deps/pad/index") == world.text("local.cfg") == "42\n"
    assert (world.root / "logs").is_dir() and not await installed.has_staged_edits()
    assert (await agent.run(bash("true"), chat=installed.id)).ignored == ()
    assert (await installed.undo()).ok
    assert world.text("local.cfg") == "1\n" and not (world.root / "deps").exists()
    assert not (world.root / "logs").exists()


async def test_folders_are_undone_by_name_and_empty_ones_too(world, agent, installed):
    await agent.run(bash("mkdir -p deps/empty/inner"), chat=installed.id)
    await installed.apply(["deps"])
    assert (await installed.apply(["logs"])).text == "Made the folder logs."
    assert (await installed.undo(["logs"])).text == "Removed the folder logs."
    assert (world.root / "deps/empty/inner").is_dir() and not (world.root / "logs").exists()
    with pytest.raises(Refused, match="undone in typo"):
        await installed.undo(["deps", "typo"])
    assert (await installed.undo(["deps"])).files == ["deps/pad/index"]
    assert not (world.root / "deps").exists()


async def test_an_undo_keeps_a_taken_folder_that_has_been_filled(world, installed):
    await installed.apply(["logs"])
    world.save("logs/mine", "1\n")
    assert "logs is no longer empty" in (await installed.undo()).text
    assert world.text("logs/mine") == "1\n"


async def test_ignored_files_are_taken_only_within_the_rules_and_limits(
    world, installed, monkeypatch
):
    world.configure(permissions={"deny": ["write(deps/**)"]})
    with pytest.raises(Refused, match="rules do not let Tandem write deps/pad/index"):
        await installed.apply(["deps", "a.js"])
    with pytest.raises(Refused, match="Nothing is staged"):
        await installed.apply([".cache"])
    monkeypatch.setattr(ignored, "MOST_BYTES", 1)
    with pytest.raises(Refused, match="too large"):
        await installed.apply(["local.cfg"])
    world.save("local.cfg", "newer\n")
    with pytest.raises(Refused, match="Nothing is staged"):
        await installed.apply(["local.cfg"])
    assert world.text("a.js") is None and world.text("deps/pad/index") is None


async def test_the_user_is_told_of_the_sandbox_once(agent, sandboxed):
    for _ in range(2):
        await agent.run(bash("true"), bash("true"))
    assert sum("unsandboxed(" in notice.text for notice in agent.of_type("notice")) == 1


def test_doctor_names_the_mirror_its_gaps_and_how_to_get_the_overlay(world, sandboxed):
    world.env["PATH"] = str(world.home)
    [line] = [line for line in world.cli("doctor").out.decode().splitlines() if " sandbox " in line]
    assert line.startswith("ok") and "mirror, confined by Landlock" in line
    assert "listing your processes" in line and "bubblewrap`" in line


async def test_verify_sees_the_edits_that_a_command_left_stashed(world, agent, sandboxed):
    world.save("a", "old\n")
    git = "git -c user.name=a -c user.email=a@example.invalid"
    shell(world, f"git init -q && git add a && {git} commit -qm 1")
    script = edit("a", "old", "new"), bash(f"{git} stash")
    ended = await agent.run(*script, settings={"verify": "grep new a"})
    assert (ended.changed, ended.verified) == (("a",), True)


@pytest.mark.usefixtures("no_sandbox")
async def test_what_commands_changed_on_disk_is_named(world, agent):
    world.configure(permissions={"allow": ["run(*)"]})
    world.save("a", "old\n")
    ended = await agent.run(edit("a", "old", "new"), bash("echo x > b"))
    assert (ended.changed, ended.unstaged) == (("a",), ("b",))
    assert "changed b on disk" in agent.of_type("notice")[-1].text


@pytest.mark.usefixtures("no_sandbox")
async def test_looking_writes_nothing_out_and_an_edit_in_the_same_step_counts(world, agent):
    before = world.save("a", "old\n").stat().st_ctime_ns
    world.save("b", "other\n")
    await agent.run([edit("a", "old", "new"), bash("cat a"), bash("cat b")])
    _, staged, other = world.model.requests[1].results
    assert "Denied" in staged and "other" in other
    assert (world.root / "a").stat().st_ctime_ns == before


@pytest.mark.usefixtures("no_sandbox")
async def test_git_that_nobody_approved_runs_none_of_the_repositorys_programs(world, agent):
    world.save("a", "old\n")
    world.save(".gitattributes", "a filter=f diff=d\n")
    shell(world, "git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm 1")
    world.save("a", "new\n")
    for key in ("core.fsmonitor", "filter.f.clean", "diff.d.textconv", "diff.external"):
        shell(world, f"git config {key} 'touch {world.home}/ran; cat'")
    await agent.run([bash("git status -s"), bash("git diff"), bash("'git' --no-pager show")])
    status, diff, show = world.model.requests[1].results
    assert "M a" in status and "+new" in diff and "+old" in show
    assert not (world.home / "ran").exists()


@pytest.mark.usefixtures("no_sandbox")
async def test_always_allow_shows_its_rule_and_covers_other_arguments(world, agent):
    world.save("Makefile", "test:\n\t@echo ran $(X)\n")
    agent.attend()
    session = await agent.start(bash("make test X=1"), bash("make test X=2"))
    request = await agent.event("approval_requested")
    assert request.message.endswith("Always allow saves run(make test *)")
    session.settle(request.request, "Always allow")
    await session.wait()
    assert "ran 2" in world.result(1)


@pytest.mark.parametrize("attempts", [1, 2])
@pytest.mark.usefixtures("no_sandbox")
async def test_a_change_is_proven_without_a_sandbox(world, agent, attempts):
    world.save("code", "old\n")
    calls = [edit("code", "old", "new"), write("tests/check", "grep -q new code\n")]
    steps = [lambda request: "Done." if request.results else calls] * 2 * attempts
    settings = {"verify": "sh tests/check", "prove": True, "attempts": attempts}
    ended = await agent.run(*steps, settings=settings)
    assert (ended.verified, ended.proven, ended.unstaged) == (True, True, ())
    assert all(each.proven for each in ended.attempts)
    assert [path.name for path in world.root.iterdir()] == ["code"]
    assert world.text("code") == "old\n"


def shell(world, line):
    subprocess.run(line, shell=True, cwd=world.root, check=True)
