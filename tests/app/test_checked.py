"""A verdict with no set-up, and testing again what Apply would give."""

import asyncio
import sys

import pytest

from kit.world import bash, edit, write
from tandem.errors import Refused

TESTS = f"{sys.executable} -B test_shop.py"
FIX = edit("shop.py", "20", "25")


@pytest.fixture(autouse=True)
def shop(world):
    world.save("shop.py", "TAX = 20\n")
    world.save(
        "test_shop.py", "import shop, sys\nsys.exit(0 if shop.TAX == 25 else 'Wrong rate')\n"
    )
    world.configure(permissions={"allow": ["run(*)"]})


def run(world, *steps, flags=()):
    world.model.play(*steps, "Done.")
    return world.cli("run", "Do it.", "--json", *flags).lines[-1]


@pytest.mark.parametrize(
    ("steps", "checked"),
    [
        ([FIX, bash(f"{TESTS} 2>&1 | grep absent")], TESTS),
        ([bash(f"sed -i.old s/20/25/ shop.py && {TESTS}")], TESTS),
        ([write("a", "a\n"), bash(f"{TESTS} 2>&1 | tail -1")], None),
        ([FIX, bash(TESTS), edit("shop.py", "25", "30")], None),
        ([FIX, bash(f"{TESTS}; echo TAX = 30 > shop.py")], None),
        (
            [bash(f"echo TAX = 25 > shop.py; {TESTS}; echo TAX = 20 > shop.py"), write("a", "")],
            None,
        ),
        ([FIX, bash("cp *.py $TMPDIR"), bash(f"cd $TMPDIR && {TESTS}")], None),
    ],
)
def test_only_tests_that_passed_on_these_edits_are_named(sandboxed, world, steps, checked):
    ended = run(world, *steps)
    assert (ended["checked"], ended["verified"]) == (checked, None)
    assert "\\u001b" not in world.model.requests[-1].text and "_passed" not in world.result(0)
    verdict = world.cli("status", "--json").lines[-1]["verdict"]
    assert verdict == (f"`{TESTS}` passed" if checked else "not verified")


def test_they_can_be_run_again_on_what_is_left_and_the_model_hears_of_a_failure(world):
    assert run(world, [FIX, write("a", "a\n"), write("b", "b\n")], bash(TESTS))["checked"]
    world.cli("discard", "a")
    assert "not verified" in world.cli("status").out.decode()
    assert world.cli("verify").code == 0
    assert f"`{TESTS}` passed" in world.cli("status").out.decode()
    world.cli("discard", "shop.py")
    failed = world.cli("verify")
    assert failed.code == 3 and "Wrong rate" in failed.err
    assert "FAILED" in world.cli("status").out.decode()
    assert len(world.model.requests) == 3
    run(world, flags=["--chat", "last"])
    assert "Wrong rate" in world.model.requests[-1].text


def test_a_runs_own_verify_is_run_again(world):
    run(world, [FIX, write("a", "a\n")], flags=["--verify", TESTS])
    world.cli("discard", "a")
    assert world.cli("verify", "--json").lines[-1]["verified"] is True


def test_with_no_tests_there_is_nothing_to_run(world):
    run(world, FIX)
    refused = world.cli("verify")
    assert refused.code == 1 and "Set `verify`" in refused.err


def test_keeping_them_trusts_nothing_else(world):
    config = world.save(".tandem/config.toml", 'mode = "auto"\n')
    run(world, FIX, bash(TESTS))
    refused = world.cli("verify", "--keep")
    assert "tandem trust" in refused.err and config.read_text() == 'mode = "auto"\n'


async def test_a_verification_can_be_stopped(world, agent):
    await agent.run(FIX)
    world.configure(verify="sleep 600")
    verifying = asyncio.create_task(agent.session.verify())
    await agent.event("verify_started")
    assert (await agent.session.read_state()).items[-1].status == "running"
    agent.session.cancel()
    with pytest.raises(Refused, match="was stopped"):
        await verifying
    assert (await agent.session.apply()).ok


def test_a_failure_that_the_sandbox_may_have_caused_names_the_rule(sandboxed, world):
    world.save(".env", "RATE=25\n")
    world.save("test_shop.py", "exit('RATE' not in open('.env').read())\n")
    assert run(world, FIX, bash(TESTS), flags=["--allow", "use(.env)"])["checked"] == TESTS
    assert "use(.env)" in world.cli("verify").err


def test_an_empty_hidden_folder_that_tests_leave_is_not_offered(sandboxed, world):
    assert run(world, FIX, bash("mkdir .benchmarks uploads"))["ignored"] == ["uploads"]


def test_the_command_that_is_kept_works_in_another_checkout(sandboxed, world):
    assert run(world, FIX, bash(f"cd {world.root} && {TESTS}"))["checked"] == TESTS
    world.save("../lib/test_shop.py", "")
    ended = run(world, FIX, bash(TESTS, workdir="../lib"), flags=["--add-dir", "../lib"])
    assert ended["checked"] == f"cd ../lib && {TESTS}"
    assert world.cli("verify").code == 0
