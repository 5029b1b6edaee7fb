"""What recent GPT models are given: low verbosity, and patches as free text."""

import json

import pytest

from kit.model import Call, Failure, sse
from tandem.core.messages import ToolSpec

PATCH = '*** Begin Patch\n*** Add File: a.py\n+print("hi")\n*** End Patch'
SCHEMA = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}
TOOLS = (ToolSpec("apply_patch", "Change files.", SCHEMA, free_text=True),)
THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
CALL = {"type": "custom_tool_call", "id": "ctc_1", "call_id": "c1", "name": "apply_patch"}


def patching():
    response = {"status": "completed", "output": [THOUGHT, CALL | {"input": PATCH}]}
    return sse({"type": "response.completed", "response": response})


async def test_a_patch_is_written_and_sent_back_as_free_text(talk, model):
    chat = talk("gpt-5.5 via responses")
    model.play(patching())
    [call] = (await chat.step(tools=TOOLS)).calls
    await chat.ask(tools=TOOLS)
    body = model.requests[1].body
    assert json.loads(call.arguments) == {"input": PATCH} and body["tools"][0]["type"] == "custom"
    assert body["input"][1:3] == [THOUGHT, CALL | {"input": PATCH}]
    assert body["input"][3]["type"] == "custom_tool_call_output"


async def test_a_patch_that_was_a_function_call_goes_back_without_its_ids(talk, model):
    chat = talk("gpt-5.5 via responses")
    model.play(Call("apply_patch", input=PATCH), Call("apply_patch", patch=PATCH))
    for _ in range(3):
        await chat.step(tools=TOOLS)
    calls = [item for item in model.requests[2].body["input"] if "name" in item]
    assert [each["type"] for each in calls] == ["custom_tool_call", "function_call"]
    assert "id" not in calls[0]


async def test_a_server_that_refuses_either_is_asked_without(talk, model):
    chat = talk("gpt-5.5 via responses")
    refusals = ["Unknown parameter: 'text.verbosity'.", "Invalid value: 'custom'."]
    model.play(patching(), *(Failure(400, each) for each in refusals))
    for _ in range(2):
        await chat.step(tools=TOOLS)
    sent = json.dumps(model.requests[-1].body)
    assert "verbosity" not in sent and "custom" not in sent and "Begin Patch" in sent


@pytest.mark.parametrize(
    ("model_name", "is_low"),
    [
        ("gpt-6.2-sol via responses", True),
        ("gpt-5.5 via chat", True),
        ("gpt-5-codex via responses", False),
        ("gpt-4o via responses", False),
        ("openai/gpt-oss-20b via responses", False),
    ],
)
async def test_verbosity_is_low_where_the_model_takes_that(talk, model, model_name, is_low):
    await talk(model_name).ask()
    assert ('"verbosity": "low"' in json.dumps(model.requests[0].body)) == is_low
