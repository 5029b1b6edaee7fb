"""Settling a conflict, and taking back one decision among several."""

import pytest

from kit.model import Call
from kit.world import after, edit, write
from tandem.errors import Refused

BASE = "one\n-\n--\ntwo\n---\n----\nthree\n"
TYPED = BASE.replace("two", "mine")


@pytest.fixture
async def session(world, agent):
    """Three edits are staged, and the user has changed the line of the second."""
    world.save("a.txt", BASE)
    edits = (edit("a.txt", word, word.upper()) for word in ("one", "two", "three"))
    session = await agent.start(*edits, "Done.")
    await session.wait()
    world.save("a.txt", TYPED)
    return session


async def test_a_conflict_shows_the_typing_and_its_other_hunks_can_be_decided(world, session):
    [file] = await session.edits.changes()
    assert (file.old, file.new) == (TYPED, BASE.upper())
    assert file.conflicting_hunks == [file.hunks[1].id]
    assert (await session.apply(["a.txt"], file.hunks[0].id)).ok
    [file] = await session.edits.changes()
    assert (await session.discard(["a.txt"], file.hunks[1].id)).ok
    [file] = await session.edits.changes()
    assert file.conflict and [(each.old, each.new) for each in file.hunks] == [("mine\n", "TWO\n")]
    assert world.text("a.txt") == TYPED.replace("one", "ONE")


async def test_keeping_mine_leaves_the_rest_staged_and_can_be_restored(world, session):
    decided = await session.resolve("a.txt", "mine")
    [file] = await session.edits.changes()
    assert not file.conflict and file.new == BASE.upper().replace("TWO", "mine")
    with pytest.raises(Refused, match="no conflict"):
        await session.resolve("a.txt", "mine")
    await session.restore(decided.decision)
    assert [each.new for each in await session.edits.changes()] == [BASE.upper()]
    assert (await session.apply()).conflicts == ["a.txt"]
    assert world.text("a.txt") == TYPED


@pytest.mark.parametrize(
    ("choice", "line"),
    [("theirs", "TWO"), ("markers", "<<<<<<< Yours\nmine\n=======\nTWO\n>>>>>>> Tandem")],
)
async def test_the_other_choices_apply_and_can_be_undone(world, session, choice, line):
    decided = await session.resolve("a.txt", choice)
    assert world.text("a.txt") == BASE.upper().replace("TWO", line)
    await session.undo(decision=decided.decision)
    assert world.text("a.txt") == TYPED


async def test_a_change_to_a_moved_file_goes_along(world, agent):
    world.save("a.txt", BASE)
    session = await agent.start(Call("Move", source="a.txt", destination="b.txt"), "Done.")
    await session.wait()
    world.save("a.txt", TYPED)
    assert (await session.apply()).ok
    assert (world.text("a.txt"), world.text("b.txt")) == (None, TYPED)


async def test_a_deleted_file_cannot_be_merged_by_hand(world, agent):
    world.save("a.txt", BASE)
    session = await agent.start(Call("Delete", file_path="a.txt"), "Done.")
    await session.wait()
    world.save("a.txt", TYPED)
    with pytest.raises(Refused, match="only one side"):
        await session.resolve("a.txt", "markers")
    await session.resolve("a.txt", "mine")
    assert not await session.edits.changes() and world.text("a.txt") == TYPED


async def test_each_decision_is_taken_back_alone(world, agent):
    session = await agent.start(*(write(name, "x\n") for name in "abcd"), "Done.")
    await session.wait()
    a, b = [(await session.apply([name])).decision for name in "ab"]
    c, d = [(await session.discard([name])).decision for name in "cd"]
    undone = await session.undo(decision=a)
    assert undone.files == ["a"] and (world.text("a"), world.text("b")) == (None, "x\n")
    assert (await session.restore(c)).files == ["c"]
    await session.refresh()
    assert set(agent.of_type("stage_changed")[-1].reversible) == {b, d, undone.decision}
    with pytest.raises(Refused, match="not an apply"):
        await session.undo(decision=d)
    assert (await session.restore(undone.decision)).files == ["a"]


async def test_an_edit_beside_a_conflict_is_told_of_it_once(world, agent):
    world.save("a.txt", "one\ntwo\n")
    typing = after(lambda: world.save("a.txt", "mine\ntwo\n"), edit("a.txt", "two", "2"))
    await agent.run(edit("a.txt", "one", "1"), typing)
    assert world.result(1).count("Conflict:") == 1


TWICE = BASE.replace("one", "my 1").replace("three", "my 3")


@pytest.mark.parametrize(
    ("choice", "first"),
    [
        ("mine", "my 1\n"),
        ("theirs", "ONE\n"),
        ("markers", "<<<<<<< Yours\nmy 1\n=======\nONE\n>>>>>>> Tandem\n"),
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n"])
async def test_one_of_two_conflicts_is_settled_alone(world, agent, choice, first, end):
    def save(text):
        (world.root / "a.txt").write_bytes(text.replace("\n", end).encode())

    def saved():
        return (world.root / "a.txt").read_bytes().decode().replace(end, "|")

    save(BASE)
    edits = (edit("a.txt", word, word.upper()) for word in ("one", "two", "three"))
    session = await agent.start(*edits, "Done.")
    await session.wait()
    save(TWICE)
    [file] = await session.edits.changes()
    await session.resolve("a.txt", choice, file.conflicting_hunks[0])
    assert saved() == TWICE.replace("my 1\n", first).replace("\n", "|")
    [left] = await session.edits.changes()
    assert [each.new for each in left.hunks] == ["TWO\n", "THREE\n"]
    assert left.conflicting_hunks == [left.hunks[1].id]
    with pytest.raises(Refused, match="has changed since"):
        await session.resolve("a.txt", choice, file.conflicting_hunks[0])

    await (session.restore() if choice == "mine" else session.undo())
    assert await session.edits.changes() == [file]


async def test_an_undo_that_conflicts_is_staged_and_settled(world, agent):
    world.save("a.txt", BASE)
    session = await agent.start(edit("a.txt", "one", "ONE"), edit("a.txt", "two", "TWO"), "Done.")
    await session.wait()
    await session.apply()
    world.save("a.txt", TYPED.replace("one", "ONE"))
    assert "undo --stage" in (await session.undo()).text
    assert (await session.undo(stage=True)).files == ["a.txt"]
    await session.resolve("a.txt", "mine")
    await session.apply()
    assert world.text("a.txt") == TYPED


async def test_typing_in_a_file_that_a_command_moved_is_shown_and_taken(world, agent, sandboxed):
    world.save("a.txt", BASE)
    session = await agent.start(Call("Bash", command="mv a.txt b.txt"), "Done.")
    await session.wait()
    world.save("a.txt", TYPED)
    [file] = await session.edits.changes()
    assert (file.conflict, file.old, file.new) == (False, TYPED, TYPED)
    await session.apply(["b.txt"], file.hunks[0].id)
    assert (world.text("a.txt"), world.text("b.txt")) == (None, TYPED)
    await session.undo()
    assert (world.text("a.txt"), world.text("b.txt")) == (TYPED, None)
