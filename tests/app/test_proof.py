"""Proof: with only the staged tests, `verify` has to fail."""

import sys

import pytest

from kit.model import Call
from kit.world import edit, read, write

TEST = "import shop\n\nassert shop.TAX == 25\n"
CHECK = f"{sys.executable} -B test_shop.py"


@pytest.fixture(params=["require", "off"])
def shop(request, world):
    world.configure(sandbox=request.param)
    world.configure(verify=CHECK, prove=True)
    world.save("shop.py", "TAX = 20\n")
    world.save("test_shop.py", TEST)


async def test_a_fix_that_the_tests_need_is_proven_until_a_file_changes(shop, world, agent):
    session = await agent.start(edit("shop.py", "20", "25"))
    ended = await session.wait()
    assert (ended.verified, ended.proven, ended.proof) == (True, True, "proven")
    assert (await session.refresh()).verdict == "verified, proven"
    assert world.text("shop.py") == "TAX = 20\n"
    world.save("other.py", "x = 1\n")
    assert (await session.refresh()).verdict == "not verified"


async def test_a_question_runs_the_tests_again_only_if_something_has_changed(shop, world, agent):
    chat = (await agent.run(edit("shop.py", "20", "25"))).chat
    ended = await agent.run(read("shop.py"), chat=chat)
    assert (ended.verified, ended.proven) == (True, True)
    assert len(agent.of_type("verify_started")) == len(agent.of_type("proof_started")) == 1
    world.save("other.py", "x = 1\n")
    assert (await agent.run(chat=chat)).proven
    assert (await agent.run(chat=chat, settings={"verify": f"{CHECK} again"})).proven
    assert len(agent.of_type("verify_started")) == len(agent.of_type("proof_started")) == 3


async def test_a_weakened_test_is_not_proof_and_is_named(shop, agent):
    ended = await agent.run([edit("test_shop.py", "== 25", "> 0"), edit("shop.py", "20", "21")])
    assert (ended.reason, ended.verified, ended.proven) == ("done", True, False)
    assert ended.proof == "passes without the change too; existing tests changed in test_shop.py"


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (edit("tests/more.py", "b = 2\n", "b = 2\nc = 3\n"), ""),
        (edit("tests/more.py", "import a\n", "import a, b\n"), ""),
        (
            edit("tests/more.py", "b = 2\n", "@skip\nb = 2\n"),
            "; existing tests changed in tests/more.py",
        ),
        (Call("Delete", file_path="tests/more.py"), "; existing tests removed in tests/more.py"),
    ],
)
@pytest.mark.parametrize("shop", ["off"], indirect=True)
async def test_what_became_of_existing_tests(shop, world, agent, call, said):
    world.save("tests/more.py", "import a\nb = 2\n")
    assert (await agent.run([edit("shop.py", "20", "25"), call])).proof == f"proven{said}"


@pytest.mark.parametrize(("fault", "why"), [("kill -9 $$", "killed"), ("./nowhere", "not found")])
async def test_a_second_run_that_breaks_is_no_proof(shop, world, agent, fault, why):
    world.configure(verify=f"grep -q 25 shop.py || {fault}")
    ended = await agent.run(edit("shop.py", "20", "25"))
    assert (ended.verified, ended.proven) == (True, None) and why in ended.proof


async def test_a_second_run_that_hangs_is_no_proof(shop, world, agent):
    world.configure(verify="grep -q 25 shop.py || sleep 100", limits={"seconds": 5})
    ended = await agent.run(edit("shop.py", "20", "25"))
    assert (ended.reason, ended.proven) == ("done", None) and "ran out of time" in ended.proof


async def test_the_second_run_leaves_no_trace(sandboxed, world, agent):
    world.save(".gitignore", "build/\n")
    world.save("shop.py", "TAX = 20\n")
    litter = "mkdir -p build; touch build/left report; echo x >> shop.py; false"
    world.configure(verify=f"grep -q 25 shop.py || {{ {litter}; }}", prove=True)
    first = await agent.run(edit("shop.py", "20", "25"))
    assert (first.proven, first.changed) == (True, ("shop.py",))
    await agent.run(Call("Bash", command="ls build report; cat shop.py"), chat=first.chat)
    seen = world.model.requests[-1].results[0]
    assert seen.count("No such file") == 2 and "TAX = 25\nx" not in seen


async def test_the_users_own_test_files_and_no_verify(world, agent):
    world.configure(
        verify="test -f checks/new && test -f new.py", prove=True, test_files=["checks/"]
    )
    assert (await agent.run([write("checks/new", "x"), write("new.py", "x")])).proven
    world.configure(verify="")
    assert (await agent.run(write("new.py", "x"))).proven is None
    assert any("set `verify`" in each.text for each in agent.of_type("notice"))
