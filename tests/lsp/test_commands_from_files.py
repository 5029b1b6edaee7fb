import pytest

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_an_editor_lists_the_commands_and_runs_one(world, editor):
    head = "---\ndescription: Reviews\nargument-hint: [number]\n---\n"
    world.save(".claude/commands/review.md", head + "Review $0.")
    listed = await editor.client.protocol.send_request_async("tandem/commands", {})
    assert listed == [{"name": "review", "description": "Reviews", "hint": "[number]"}]
    await editor.run(prompt="/review 12")
    assert "Review 12." in world.model.requests[0].text


async def test_lists_are_those_of_the_chats_project_or_else_the_files(world, editor, tmp_path):
    request = editor.client.protocol.send_request_async
    world.save(".claude/commands/mine.md", "Do mine.")
    other = (tmp_path / "other").resolve()
    (other / ".git").mkdir(parents=True)
    uri = (other / "a.py").as_uri()
    chat = (await editor.run())["chat"]
    assert await request("tandem/commands", {"uri": uri}) == []
    [listed] = await request("tandem/commands", {"uri": uri, "chat": chat})
    assert listed["name"] == "mine"
    assert (await request("tandem/rules", {"uri": uri})).root == str(other)
    assert (await request("tandem/rules", {"uri": uri, "chat": chat})).root == str(world.root)
