"""When the user is asked, and what they are shown."""

import subprocess

import pytest

from kit.model import Call
from kit.world import bash, edit, numbered, read, write

ASK = {"mode": "ask", "apply": "never"}


def git(world, line):
    done = subprocess.run(line, shell=True, cwd=world.root, check=True, capture_output=True)
    return done.stdout.decode()


@pytest.fixture
def repository(world, sandboxed):
    world.save("a.py", "x = 1\n")
    git(world, "git init -qb main && git config user.name a && git config user.email a@b.invalid")
    git(world, "git add . && git commit -qm one")


async def first_approval(agent, *script, **options):
    agent.attend()
    session = await agent.start(*script, **options)
    return session, await agent.event("approval_requested")


@pytest.mark.parametrize(
    ("call", "action", "shown"),
    [
        (edit("a.py", "1", "2"), "edit a.py", "-x = 1\n+x = 2\n"),
        (write("b.py", "y\n"), "create b.py", "+y\n"),
        (Call("Delete", file_path="a.py"), "delete a.py", "-x = 1\n"),
        (Call("Move", source="a.py", destination="b.py"), "move a.py to b.py", "rename to b.py"),
    ],
)
async def test_it_names_and_shows_a_change_that_is_not_made_yet(world, agent, call, action, shown):
    world.save("a.py", "x = 1\n")
    session, asked = await first_approval(agent, call, settings=ASK)
    assert asked.message.startswith(f"Tandem wants to {action} — ")
    assert shown in asked.diff
    session.settle(asked.request, "Deny")
    assert not (await session.wait()).changed


async def test_a_protected_file_has_a_diff_in_mode_auto(agent):
    _, asked = await first_approval(agent, write(".vscode/tasks.json", "{}\n"))
    assert "+{}" in asked.diff


async def test_a_second_edit_is_shown_on_top_of_the_first(world, agent):
    world.save("a.py", "x = 1\n")
    step = [edit("a.py", "1", "2"), edit("a.py", "2", "3")]
    session, first = await first_approval(agent, step, settings=ASK)
    session.settle(first.request, "Allow once")
    assert "-x = 2\n+x = 3\n" in (await agent.event("approval_requested", 2)).diff


async def test_a_patch_shows_the_move_of_a_file_that_it_edits_first(world, agent):
    world.save("a.py", "x = 1\n")
    patch = "*** Update File: a.py\n*** Move to: b.py\n-x = 1\n+x = 2\n"
    call = Call("apply_patch", input=f"*** Begin Patch\n{patch}*** End Patch")
    settings = ASK | {"model": "openai/gpt-5", "api": "chat"}
    session, first = await first_approval(agent, call, settings=settings)
    session.settle(first.request, "Allow once")
    assert (await agent.event("approval_requested", 2)).detail == "move a.py to b.py"


async def test_a_large_diff_is_clipped_and_still_asked_about(agent):
    _, asked = await first_approval(agent, write("big.py", numbered(20_000)), settings=ASK)
    assert len(asked.diff) < 110_000
    assert asked.diff.startswith("[This diff is too long to show whole. It changes big.py.]")


async def test_a_commit_asks_once_its_step_has_made_its_edits(world, agent, repository):
    step = [edit("a.py", "1", "2"), bash("echo y > b.py"), bash("git commit -qam two")]
    session, asked = await first_approval(agent, step)
    assert "outside the sandbox" in asked.message
    assert "+x = 2" in asked.diff
    assert "+y" in asked.diff
    assert "staged edits (2 files) go on the disk" in asked.message
    session.settle(asked.request, "Allow once")
    await session.wait()
    assert git(world, "git show HEAD:a.py") == "x = 2\n"


async def test_a_rule_lets_a_branch_be_made_at_the_first_try(world, agent, repository):
    rules = {"permissions": {"allow": ["unsandboxed(git switch -c *)"]}}
    await agent.run(bash("git switch -c feat/x 2>&1 | tail -1"), settings=rules)
    assert git(world, "git branch --show-current") == "feat/x\n"


@pytest.mark.parametrize("call", [bash("git commit -am two"), bash("git stash", unsandboxed=True)])
async def test_an_attempt_may_not_change_git_and_nobody_is_asked(world, agent, repository, call):
    world.model.otherwise = lambda request: "Done." if request.results else call
    agent.attend()
    await agent.run(settings={"attempts": 2})
    assert not agent.of_type("approval_requested")
    assert "none may commit" in world.model.requests[-1].results[0]


@pytest.mark.usefixtures("no_sandbox")
async def test_a_command_of_several_lines_can_be_shown_as_lines(agent):
    _, asked = await first_approval(agent, bash("python3 - <<'EOF'\nprint(1)\x1b[2J\nEOF"))
    assert "\n" not in asked.message
    assert "<<'EOF'\n│ print(1)\\x1b[2J\n│ EOF\n— asked because" in asked.message_in_lines


async def test_the_end_of_the_run_says_and_shows_what_a_commit_applied(world, agent, repository):
    rules = {"permissions": {"allow": ["unsandboxed(git commit *)"]}}
    await agent.run(edit("a.py", "1", "2"), bash("git commit -qam two"), settings=rules)
    assert "The edits to a.py are applied" in agent.of_type("notice")[-1].text
    assert b"\n+x = 2\n" in world.cli("show").out


@pytest.mark.parametrize(
    "first",
    [
        write("b.py", "y\n"),
        Call("apply_patch", input="*** Begin Patch\n*** Add File: b.py\n+y\n*** End Patch\n"),
    ],
)
async def test_saying_what_to_do_instead_drops_the_rest_of_the_step(world, agent, first):
    world.configure(model="openai/gpt-5.5")
    world.save("a.py", "x = 1\n")
    step = [first, write("c.py", "z\n"), read("a.py")]
    session, asked = await first_approval(agent, step, settings=ASK)
    session.settle(asked.request, "Deny", "use one file")
    await session.wait()
    denied, dropped, shown = world.model.requests[1].results
    assert "use one file" in denied and dropped.startswith("Not run") and "x = 1" in shown
    assert len(agent.of_type("approval_requested")) == 1
