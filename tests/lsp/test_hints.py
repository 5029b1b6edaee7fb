"""Hints and code actions for staged edits: by hunk, by chat, and across processes."""

import pytest

from kit.editor import Editor, until
from kit.world import edit, numbered, write
from tandem.workspace.buffers import path_of

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def titles(editor, buffer, line=0):
    return [each.title for each in await editor.actions(buffer, line)]


async def open_page(editor, command="show"):
    return editor.open(path_of((await editor.command(command))["uri"]))


async def test_hunks_are_offered_where_they_are_in_the_buffer_now(world, editor):
    buffer = editor.open(world.save("a.py", numbered(30)))
    longer = edit("a.py", "line_3 ", "one = 1\ntwo = 2\nthird ")
    world.model.play(
        [longer, edit("a.py", "line_15 ", "middle "), edit("a.py", "line_25 ", "late ")]
    )
    await editor.run(apply="never")
    editor.type(buffer, "line_1 ", "typed = 1\nline_1 ")
    assert not [each for each in await titles(editor, buffer, 14) if "hunk" in each]
    await until(lambda: any("would write: middle" in each for each in editor.diagnostics(buffer)))

    await editor.pick(await editor.action(buffer, "apply this hunk", 15))
    await until(lambda: "middle" in buffer.text)
    await editor.pick(await editor.action(buffer, "discard this hunk", 3))
    await until(lambda: len(editor.of_type("decision")) == 2)
    editor.type(buffer, "line_25 ", "mine ")
    await editor.pick(await editor.action(buffer, "take the staged lines over mine", 25))
    expected = numbered(30).replace("line_15 ", "middle ").replace("line_25 ", "late ")
    await until(lambda: buffer.text == "typed = 1\n" + expected)
    await until(lambda: "Unsaved: a.py" in editor.client.messages[-1].message)


async def test_each_action_says_whose_it_is(world, editor):
    buffer = editor.open(world.save("a.py", "x = 1\n"))
    for prompt in ["Double it.", "Double it.", "Triple it."]:
        world.model.play(edit("a.py", "1", "2"), "Done.")
        await editor.run(prompt, apply="never", new=True)
    offered = [each for each in await titles(editor, buffer) if "apply this file" in each]
    assert len(set(offered)) == 3 and sum("Double it." in each for each in offered) == 2


async def test_the_page_plans_rewinds_restores_and_goes_to_other_chats(world, editor):
    world.model.play(write("a.py", "x = 1\n"), "Written.")
    first = (await editor.run("Write a file.", apply="never"))["chat"]
    await editor.command("discard")
    page = await open_page(editor, "new")
    editor.type(page, "-->\n", "-->\n100% of \\d+\n")
    world.model.play("1. Think.")
    await editor.pick(await editor.action(page, "ask for a plan"))
    await editor.action(page, "carry out the plan")
    assert "100% of \\d+" in world.model.requests[-1].text

    await editor.pick(await editor.action(page, "go to the chat · “Write a file.”"))
    page = await open_page(editor)
    await editor.pick(await editor.action(page, "restore"))
    await until(lambda: len(editor.of_type("decision")) == 2)
    assert (await editor.command("status"))["staged"] == ["a.py"]
    rewound = await editor.pick(await editor.action(page, "rewind to before run 1"))
    status = await editor.command("status")
    assert (status["chat"], status["staged"]) == (rewound["chat"], []) and status["chat"] != first


async def test_hints_follow_a_terminal_and_leave_its_chat_alone(world):
    world.configure(verify="true", permissions={"allow": ["run(true)"]})
    world.model.play(edit("a.py", "1", "2"))
    editor = Editor()
    await editor.start(world.env, [world.root])
    try:
        buffer = editor.open(world.save("a.py", "x = 1\n"))
        editor.open(world.save("b.py", "saved\n"), "unsaved\n")
        chat = world.cli("run", "Double it.", "--json").lines[-1]["chat"]
        await editor.action(buffer, "apply this file's edits · “Double it.”")
        world.model.play("Nothing to do.")
        assert world.cli("run", "--chat", chat, "--json", "Look.").lines[-1]["verified"]
        assert (await editor.run("Something else."))["chat"] != chat

        world.cli("apply", chat)
        await until(lambda: not editor.diagnostics(buffer))
        assert not [each for each in await titles(editor, buffer) if "apply" in each]
    finally:
        await editor.stop()


async def test_the_undo_action_takes_back_only_the_latest_apply(world, editor):
    buffer = editor.open(world.save("a.py", numbered(30)))
    world.model.play([edit("a.py", "line_3 ", "third "), edit("a.py", "line_25 ", "late ")])
    await editor.run(apply="never")
    for line, word in [(2, "third"), (24, "late")]:
        await editor.pick(await editor.action(buffer, "apply this hunk", line))
        await until(lambda word=word: word in buffer.text)
    await until(lambda: len(editor.of_type("decision")) == 2)
    await editor.pick(await editor.action(buffer, "undo the last edits"))
    await until(lambda: len(editor.of_type("decision")) == 3)
    assert buffer.text == numbered(30).replace("line_3 ", "third ")


async def test_a_new_page_leaves_nothing_behind_but_a_draft(world):
    editor, chats = Editor(), world.state / "chats"
    await editor.start(world.env, [world.root])
    try:
        editor.close(await open_page(editor, "new"))
        await until(lambda: not list(chats.iterdir()))

        page = await open_page(editor, "new")
        editor.type(page, "-->\n", "-->\nHalf a thought\n")
        editor.close(page)
        page = await open_page(editor, "new")
        assert "Half a thought" in page.text
        editor.type(page, "Half a thought", "")
    finally:
        await editor.stop()
    assert not list(chats.iterdir())


@pytest.mark.parametrize("end", ["exit", "crash"])
async def test_the_draft_of_a_new_chat_is_offered_again_after_a_restart(world, end):
    other = world.root.with_name("other")
    other.mkdir()
    editor = Editor()
    await editor.start(world.env, [world.root])
    old = await open_page(editor, "new")
    editor.type(old, "-->\n", "-->\nHalf a thought\n")
    if end == "crash":
        editor.process.kill()
    await (editor.stop() if end == "exit" else editor.client.stop())

    editor = Editor()
    await editor.start(world.env, [world.root, other])
    try:
        elsewhere = await editor.command("new", (other / "a.py").as_uri())
        assert "Half a thought" not in path_of(elsewhere["uri"]).read_text()
        if end == "exit":
            page = await open_page(editor, "new")
        else:  # only the editor has the text
            old = editor.open(path_of(old.uri), old.text)
            new = await editor.pick(await editor.action(old, "start a new chat"))
            page = editor.open(path_of(new["uri"]))
        assert not path_of(old.uri).exists()
        await editor.pick(await editor.action(page, "send"))
        await until(lambda: world.model.requests)
        assert "Half a thought" in world.model.requests[0].text
        assert "Half a thought" not in (await open_page(editor, "new")).text
    finally:
        await editor.stop()


async def test_a_new_chat_from_a_page_is_in_that_pages_project(world, editor):
    other = world.root.with_name("other")
    other.mkdir()
    editor.change_folders(added=[other])
    await editor.run(uri=(other / "a.py").as_uri(), new=True)
    new = await editor.pick(await editor.action(await open_page(editor), "start a new chat"))
    world.model.play(write("b.py", "b = 1\n"))
    await editor.run(chat=new["chat"], apply="auto")
    editor.change_folders(removed=[other])
    assert (other / "b.py").exists()


async def test_a_message_from_a_page_goes_to_that_pages_chat(world, editor):
    first = (await editor.run("First.", new=True))["chat"]
    page = await open_page(editor)
    await editor.run("Second.", new=True)
    assert (await editor.command("send", {"text": "More.", "uri": page.uri}))["chat"] == first
    await until(lambda: len(editor.of_type("run_ended")) == 3)


async def test_the_status_of_a_large_stage_catches_up_with_a_change_to_one_file(world, editor):
    names = [f"{number:03}.py" for number in range(60)]
    world.model.play([write(name, "x = 1\n") for name in names])
    await editor.run(apply="never")
    assert (await editor.command("status"))["staged"] == names
    world.save(names.pop(1), "x = 1\n")
    await editor.command("status")
    await until(lambda: editor.of_type("stage_changed")[-1].staged == names)
    assert (await editor.command("status"))["staged"] == names
