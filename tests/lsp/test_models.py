"""What an editor gets to know of models, and when litellm is loaded for it."""

import io
import json
from base64 import b64encode

import PIL.Image
import psutil
import pytest

from kit.editor import until
from kit.model import Reply

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_the_models_are_listed_with_the_one_in_use_first(world, editor):
    current, *others = await editor.client.protocol.send_request_async("tandem/models", {})
    assert (current["name"], current["current"]) == ("openai/mock", True)
    assert any(each["reasoning"] and each["window"] and each["input_price"] for each in others)


async def test_the_next_runs_settings_name_its_project(world, editor):
    request = editor.client.protocol.send_request_async
    world.model.play("Yes.")
    chat = (await editor.run())["chat"]
    (other := world.home / "other").mkdir()
    (other / ".git").mkdir()
    uri = (other / "a.py").as_uri()
    assert (await request("tandem/settings", {"uri": uri})).root == other.as_uri()
    ongoing = await request("tandem/settings", {"chat": chat, "uri": uri})
    assert (ongoing.root, ongoing.model) == (world.root.as_uri(), "openai/mock")


async def test_a_run_takes_a_level_and_streams_its_reasoning(world, editor):
    world.model.play(Reply("Yes.", reasoning="Hm."))
    await editor.run(reasoning="low")
    assert world.model.requests[0].body["reasoning_effort"] == "low"
    assert [event.text for event in editor.of_type("reasoning")] == ["Hm."]


async def test_an_image_can_be_sent_as_data(world, editor):
    PIL.Image.new("RGB", (2, 2)).save(data := io.BytesIO(), "PNG")
    uri = f"data:image/png;base64,{b64encode(data.getvalue()).decode()}"
    await editor.run(model="openai/gpt-4o", images=[uri])
    assert uri in json.dumps(world.model.requests[0].body)
    with pytest.raises(Exception, match="should be in base64"):
        await editor.run(images=["data:image/png,é"])


async def test_an_instruction_comment_starts_litellm_only_for_a_model_that_needs_it(world, editor):
    buffer = editor.open(world.save("a.py", "# tandem: double it\nx = 1\n"))
    server = psutil.Process(editor.process.pid)
    await editor.action(buffer, "double it")
    await editor.run()
    assert not server.children()

    world.settings["api"] = "litellm"
    await editor.action(buffer, "double it")
    await until(server.children)
