"""Against a real llama-server. Opt in with LLAMA_SERVER_URL=http://127.0.0.1:8080.

Any model will do, since these test the wire and not the answers.
"""

import json
import os

import httpx2
import jsonschema
import pytest

from tandem.core.messages import ToolSpec, User
from tandem.core.ports import ContextOverflow

URL = os.environ.get("LLAMA_SERVER_URL", "")
APIS = ["chat", "responses", "messages"]
FILES = ["a.py", "notes.txt", "src/main.c", "README.md", "Makefile"]
OPEN = ToolSpec(
    "Open",
    "Open a file.",
    {
        "type": "object",
        "properties": {"file_path": {"type": "string", "maxLength": 40}},
        "required": ["file_path"],
        "additionalProperties": False,
    },
)
# Short, so that a small model cannot ramble.
VERDICT = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
VERDICT["additionalProperties"] = False


@pytest.fixture
def local(talk):
    def begin(prompt, api="chat", **options):
        usual = {"api": api, "api_base": f"{URL}/v1", "max_output_tokens": 200}
        chat = talk("openai/local", **usual | options)
        chat.messages[1:] = [User(prompt)]
        return chat

    return begin


async def test_the_server_can_enforce_the_schemas_of_tandems_own_tools(world, agent):
    world.configure(model="openai/local", api_base=f"{URL}/v1", tool_calling="json")
    await agent.run(prompt="Read a.py.", settings={"limits": {"tokens": 1}})
    assert agent.of_type("model_called") and not agent.of_type("retrying")


@pytest.mark.parametrize("api", APIS)
async def test_a_conversation(local, api):
    chat = local("What is the capital of France?", api)
    first = await chat.step(tools=())
    assert first.text.strip() and chat.shown == first.text
    chat.messages[-1] = User("And of Italy?")
    second = await chat.ask(tools=())
    assert second.usage.input_tokens > first.usage.input_tokens > 0
    assert chat.client.window


async def test_json_mode_makes_valid_calls(local):
    calls = []
    for name in FILES:
        chat = local(f"Use the tool Open on {name}.", tool_calling="json")
        for _ in range(2):
            reply = await chat.step(tools=(OPEN,), output_schema=VERDICT)
            assert (reply.fault, reply.finish) == (None, "stop")
            calls += reply.calls
    assert calls
    for call in calls:
        assert call.tool == "Open"
        jsonschema.validate(json.loads(call.arguments), OPEN.schema)


@pytest.mark.parametrize("api", APIS)
async def test_auto_notices_a_template_without_tools(local, api):
    takes_tools = httpx2.get(f"{URL}/props").json()["chat_template_caps"]["supports_tools"]
    chat = local("Use the tool Open on a.py.", api)
    room = chat.client.result_bytes
    await chat.ask(tools=(OPEN,), output_schema=VERDICT)
    assert (chat.client.result_bytes == room) is takes_tools


@pytest.mark.parametrize("api", APIS)
async def test_a_reply_that_hits_the_limit_is_not_success(local, api):
    chat = local("Tell a long story about an otter.", api, max_output_tokens=3)
    assert (await chat.ask(tools=())).finish == "length"


@pytest.mark.parametrize("api", APIS)
async def test_an_overflow_is_recognised(local, api):
    window = httpx2.get(f"{URL}/props").json()["default_generation_settings"]["n_ctx"]
    with pytest.raises(ContextOverflow):
        await local("word " * 2 * window, api).ask(tools=())
