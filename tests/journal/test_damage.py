"""Damage to one chat's rows stays in that chat, and reaches none of the user's files."""

import sqlite3
from contextlib import closing

import pytest

from kit.editor import Editor, until
from kit.model import Call
from kit.world import write

CONTENTS = [
    "UPDATE blobs SET data = zeroblob(length(data))",
    "DELETE FROM blobs WHERE data = CAST('new' || char(10) AS BLOB)",
    "UPDATE stage_versions SET path = CAST('b.txt' AS BLOB)",
]
RECORDS = [
    "UPDATE runs SET ended = substr(ended, 1, 30)",
    "UPDATE runs SET ended = CAST(x'ff' AS TEXT)",
    "UPDATE entries SET body = substr(body, 1, 30)",
    "UPDATE entries SET text = text || CAST(x'ff' AS TEXT)",
]
OTHERS = [
    "UPDATE chats SET title = CAST(x'ff' AS TEXT)",
    "UPDATE entries SET text = 'many other words than those that the index has for it'",
    "UPDATE recall_data SET block = zeroblob(length(block)) WHERE id > 10",
]


def damage(world, statement):
    with closing(sqlite3.connect(world.state / "journal.sqlite3")) as journal, journal:
        assert journal.execute(statement).rowcount


@pytest.fixture
async def chat(world, agent):
    world.save("a.txt", "old\n")
    script = Call("Edit", file_path="a.txt", old_string="old", new_string="new"), "Walrus one."
    return (await agent.run(*script)).chat


@pytest.mark.parametrize("statement", CONTENTS)
def test_damaged_contents_are_not_applied(world, chat, statement):
    damage(world, statement)
    assert f"Chat {chat} is damaged" in world.cli("apply").err
    assert {path.name: path.read_text() for path in world.root.iterdir()} == {"a.txt": "old\n"}


async def test_another_chat_can_stage_the_same_content(world, agent, chat):
    damage(world, CONTENTS[0])
    await agent.run(write("b.txt", "new\n"))
    world.cli("apply")
    assert world.text("b.txt") == "new\n"


@pytest.mark.parametrize("statement", RECORDS)
def test_a_damaged_chat_says_so(world, chat, statement):
    damage(world, statement)
    assert f"`tandem delete {chat}`" in world.cli("show", chat).err


@pytest.mark.parametrize("statement", CONTENTS[:1] + RECORDS + OTHERS)
async def test_other_chats_are_listed_and_recalled_and_it_can_go(world, agent, chat, statement):
    async def recalled():
        await agent.run(Call("Recall", query="walrus"))
        return world.model.requests[-1].results[0]

    async def listed():
        return {each.chat for each in await agent.engine.summaries(world.root, None)}

    damage(world, statement)
    sound = (await agent.run("Walrus two.")).chat
    assert await listed() == {chat, sound}
    assert "Walrus two." in await recalled()
    await agent.engine.delete_chat(await agent.engine.open_chat(world.root, chat))
    assert chat not in await listed()
    assert "Walrus two." in await recalled()


async def test_an_editor_still_offers_the_edits_of_other_chats(world, agent):
    path = world.save("b.txt", "b\n")
    await agent.run(Call("Edit", file_path="b.txt", old_string="b", new_string="c"))
    await agent.run(write("a.txt", "new\n"))
    damage(world, CONTENTS[1])
    editor = Editor()
    await editor.start(world.env, [world.root])
    buffer = editor.open(path)
    try:
        assert await until(lambda: editor.diagnostics(buffer))
    finally:
        await editor.stop()
