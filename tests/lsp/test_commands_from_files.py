import pytest

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_an_editor_lists_the_commands_and_runs_one(world, editor):
    head = "---\ndescription: Reviews\nargument-hint: [number]\n---\n"
    world.save(".claude/commands/review.md", head + "Review $0.")
    listed = await editor.client.protocol.send_request_async("tandem/commands", {})
    assert listed == [{"name": "review", "description": "Reviews", "hint": "[number]"}]
    await editor.run(prompt="/review 12")
    assert "Review 12." in world.model.requests[0].text
