"""Whatever leaves the stage can be restored, and a choice in a conflict can be taken back."""

import errno
import os

import pytest

from kit.model import Call
from kit.world import edit, numbered, write
from tandem.errors import Refused
from tandem.workspace.disk import replace

BASE = numbered(20)
TYPED = BASE.replace("line_5 ", "mine ")
THEIRS = BASE.replace("line_5 ", "theirs ").replace("line_15 ", "other ")
MOVE = Call("Move", source="a.py", destination="b.py")


async def staged(session):
    return {each.name: each.new for each in await session.edits.changes()}


async def conflicts(session):
    return [each.name for each in await session.edits.changes() if each.conflict]


async def applied(agent, *edits):
    """Each edit is applied in a run of its own, all in one chat."""
    session = None
    for each in edits:
        session = await agent.start(each, "Done.", chat=session and session.id)
        await session.wait()
        assert (await session.apply()).ok
    return session


async def restore_all(session):
    for _ in range(10):
        try:
            assert (await session.restore()).ok
        except Refused:
            return
    raise AssertionError("restoring never ends")


@pytest.mark.parametrize(
    "steps",
    [
        [("line_3 ", "first "), ("line_12 ", "second "), ("line_18 ", "third ")],
        [("line_3 ", "first "), ("first ", "second "), ("line_18 ", "third ")],
        [("line_3 ", "added\nfirst "), ("added\n", ""), ("line_18 ", "third ")],
    ],
)
async def test_all_applies_that_were_lost_come_back(world, agent, steps):
    world.save("a.py", BASE)
    session = await applied(agent, *(edit("a.py", *step) for step in steps))
    lost = world.text("a.py")
    world.save("a.py", BASE)
    await restore_all(session)
    assert await staged(session) == {"a.py": lost}
    assert not await conflicts(session)


@pytest.mark.parametrize("later", ["line_3 ", "second "])
async def test_what_a_later_apply_rewrote_is_not_lost(world, agent, later):
    world.save("a.py", BASE)
    session = await applied(agent, edit("a.py", "line_3 ", "first "), edit("a.py", "first ", later))
    with pytest.raises(Refused, match="lost nothing"):
        await session.restore()


async def test_an_older_apply_that_was_typed_over_comes_back_last(world, agent):
    world.save("a.py", BASE)
    edits = write("b.py", "b\n"), edit("a.py", "line_5 ", "theirs "), write("c.py", "c\n")
    session = await applied(agent, *edits)
    world.save("a.py", TYPED)
    (world.root / "b.py").unlink()
    assert (await session.restore()).files == ["b.py"]
    assert (await session.restore()).files == ["a.py"]
    assert await conflicts(session) == ["a.py"]


async def test_an_edit_that_only_a_buffer_had_at_the_apply_comes_back(world, agent):
    uri = world.save("a.py", BASE).as_uri()
    session = await agent.start(edit("a.py", "line_5 ", "mine "), "Done.")
    await session.wait()
    agent.engine.buffers.set(uri, TYPED, 1)
    await session.apply()
    agent.engine.buffers.close(uri)
    assert not (await session.refresh()).reversible
    await session.restore()
    assert await staged(session) == {"a.py": TYPED}


async def test_a_discarded_conflict_comes_back_beside_newer_edits(world, agent):
    world.save("a.py", BASE)
    session = await agent.start(edit("a.py", "line_5 ", "theirs "), "Done.")
    await session.wait()
    await session.discard()
    world.save("a.py", TYPED)
    await agent.run(edit("a.py", "line_15 ", "other "), chat=session.id)
    assert (await session.restore()).ok
    assert await conflicts(session) == ["a.py"]
    assert await staged(session) == {"a.py": THEIRS}


@pytest.mark.parametrize("moved", [False, True])
@pytest.mark.parametrize("first", ["mine", "theirs", "markers"])
@pytest.mark.parametrize("second", ["mine", "theirs"])
async def test_a_choice_is_taken_back_and_another_is_made(world, agent, moved, first, second):
    world.save("a.py", BASE)
    edits = [edit("a.py", "line_5 ", "theirs "), edit("a.py", "line_15 ", "other ")]
    session = await agent.start(*edits, *([MOVE] if moved else []), "Done.")
    await session.wait()
    world.save("a.py", TYPED)
    name = "b.py" if moved else "a.py"
    await session.resolve(name, first)
    await (session.restore() if first == "mine" else session.undo())
    assert await conflicts(session) == [name]
    assert world.text("a.py") == TYPED
    await session.resolve(name, second)
    await session.apply()
    assert world.text(name) == THEIRS.replace("theirs ", f"{second} ")


async def test_an_undone_choice_is_restored_as_the_conflict(world, agent):
    world.save("a.py", BASE)
    session = await agent.start(edit("a.py", "line_5 ", "theirs "), "Done.")
    await session.wait()
    world.save("a.py", TYPED)
    await session.resolve("a.py", "theirs")
    undone = await session.undo()
    await session.discard()
    await session.restore(undone.decision)
    assert await conflicts(session) == ["a.py"]


async def test_a_choice_that_cannot_be_written_leaves_the_conflict(world, agent):
    world.save("a.py", BASE)
    session = await agent.start(edit("a.py", "line_5 ", "theirs "), "Done.")
    await session.wait()
    world.save("a.py", TYPED).chmod(0o444)
    assert not (await session.resolve("a.py", "theirs")).ok
    assert await conflicts(session) == ["a.py"]


@pytest.fixture
async def half_moved(world, agent, monkeypatch):
    """The disk filled up after the move's new file was written, and has room again."""
    world.save("a.py", BASE)
    session = await agent.start(MOVE, write("c.py", "large\n"), "Done.")
    await session.wait()
    write_new = replace.write_new

    def fill_up(path, state):
        if state.data == b"large\n":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write_new(path, state)

    with monkeypatch.context() as patch:
        patch.setattr(replace, "write_new", fill_up)
        assert (await session.apply()).files == ["b.py"]
    return session


async def test_half_a_move_that_is_undone_is_applied_whole(world, half_moved):
    await half_moved.undo()
    await half_moved.apply()
    assert (world.text("a.py"), world.text("b.py")) == (None, BASE)


async def test_a_move_that_took_two_applies_is_undone_whole(world, half_moved):
    await half_moved.apply()
    await half_moved.undo(["b.py"])
    assert (world.text("a.py"), world.text("b.py")) == (BASE, None)
