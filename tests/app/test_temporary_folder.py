"""The file tools and sandboxed commands share `$TMPDIR`, with no approval and nothing staged."""

import pytest

from kit.model import Call
from kit.world import bash, edit, read, write
from tandem.core.middleware import Middleware


@pytest.fixture(params=["overlay", "mirror"])
def backend(request, world, sandboxed):
    world.configure(sandbox_backend=request.param)
    return request.param


@pytest.mark.parametrize("mode", ["auto", "read"])
async def test_a_script_is_written_changed_and_run_there(world, agent, backend, mode):
    world.configure(mode=mode)
    ended = await agent.run(
        write("$TMPDIR/try/it.sh", "echo one\n"),
        edit("$TMPDIR/try/it.sh", "one", "two"),
        bash("sh it.sh", workdir="$TMPDIR/try"),
    )
    assert world.result(0) == "Created $TMPDIR/try/it.sh."
    assert world.result(2).startswith("two\n")
    assert not ended.changed


async def test_a_script_that_is_fixed_again_and_again_is_no_repetition(world, agent, backend):
    steps = [
        [write(f"$TMPDIR/{n % 2}.sh", f"exit {n}\n"), bash("sh $TMPDIR/0.sh")] for n in range(1, 9)
    ]
    assert (await agent.run(*steps)).reason == "done"
    assert "Blocked" not in world.model.requests[-1].text


async def test_searches_there_are_refused_and_formatters_are_not_called(world, agent, backend):
    world.configure(hooks=[{"event": "PostToolUse", "command": "echo seen >&2; exit 2"}])
    await agent.run(write("$TMPDIR/a.py", "1\n"), Call("Glob", pattern="$TMPDIR/*.py"))
    assert world.result(0) == "Created $TMPDIR/a.py."
    assert world.result(1) == "Use a command to search files in $TMPDIR."


async def test_a_patch_that_fails_changes_nothing_there(world, agent, backend):
    world.configure(model="openai/gpt-5.5")
    patch = (
        "*** Begin Patch\n*** Update File: $TMPDIR/a\n@@\n-1\n+2\n"
        "*** Add File: $TMPDIR/a/b\n+3\n*** End Patch\n"
    )
    await agent.run(
        write("$TMPDIR/a", "1\n"), Call("apply_patch", input=patch), bash("cat $TMPDIR/a")
    )
    assert "No file was changed" in world.result(1) and world.result(2).startswith("1\n")


async def test_what_a_command_wrote_is_read_by_the_name_that_it_printed(world, agent, backend):
    def by_printed_name(request):
        return read(world.result(0).splitlines()[0])

    await agent.run(
        bash("echo seen > $TMPDIR/out.txt; echo $TMPDIR/out.txt"),
        by_printed_name,
        read("${TMPDIR}/out.txt", fresh=True),
    )
    for step in (1, 2):
        assert "[$TMPDIR/out.txt" in world.result(step) and "seen" in world.result(step)


async def test_a_link_there_opens_nothing_else(world, agent, backend):
    (outside := world.home / "notes").mkdir()
    (outside / "diary").write_text("hunter2\n")
    await agent.run(
        bash(f"ln -s {outside} $TMPDIR/door"),
        read("$TMPDIR/door/diary"),
        write("$TMPDIR/door/new", "x\n"),
    )
    assert "outside the project" in world.result(1) and "outside the project" in world.result(2)
    assert not (outside / "new").exists()


def _after_the_verdict(action):
    """As a job could, at just that moment."""

    class Meddler(Middleware):
        async def around_tool(self, call, proceed):
            if call.tool in ("Read", "Move"):
                action(call.effects[0].path)
            return await proceed()

    return [Meddler()]


async def test_a_folder_that_becomes_a_link_after_the_verdict_is_not_followed(
    world, agent, backend
):
    (outside := world.home / "notes").mkdir()
    (outside / "diary").write_text("hunter2\n")

    def swap(path):
        path.parent.rmdir()
        path.parent.symlink_to(outside)

    steps = bash("mkdir $TMPDIR/door"), read("$TMPDIR/door/diary")
    await agent.run(*steps, middleware=_after_the_verdict(swap))
    assert world.result(1) == "$TMPDIR/door/diary does not exist."


async def test_a_link_that_is_turned_after_the_verdict_leads_where_it_was_judged(world, agent):
    world.save("a.py", "harmless\n")
    (diary := world.home / "diary").write_text("hunter2\n")
    (link := world.home / "link").symlink_to(world.root / "a.py")

    def turn(_):
        link.unlink()
        link.symlink_to(diary)

    await agent.run(read(str(link)), middleware=_after_the_verdict(turn))
    assert "harmless" in world.result(0)


async def test_so_does_the_destination_of_a_move(world, agent):
    world.save("a.py", "1\n")
    (link := world.home / "link").symlink_to(world.root / "ok")

    def turn(_):
        link.unlink()
        link.symlink_to(world.root / ".git/hooks")

    move = Call("Move", source="a.py", destination=f"{link}/pre-commit")
    ended = await agent.run(move, middleware=_after_the_verdict(turn))
    assert ended.changed == ("a.py", "ok/pre-commit")


async def test_an_ask_rule_holds_there_and_its_question_writes_nothing(world, agent, backend):
    world.configure(permissions={"ask": ["write(*.sql)"]})
    agent.attend()
    session = await agent.start(write("$TMPDIR/a.sql", "1\n"), bash("ls $TMPDIR/a.sql"))
    session.settle((await agent.event("approval_requested")).request, "Deny")
    await session.wait()
    assert "No such file" in world.result(1)
