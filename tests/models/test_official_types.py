"""Each kind of request, checked against the types in the providers' own packages."""

from functools import cache

import pytest
from anthropic.types import message_create_params
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from openai.types.chat import completion_create_params
from openai.types.responses import response_create_params
from pydantic import ConfigDict, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from kit.model import Call, Reply
from tandem.core.messages import Image, ToolOutput, ToolSpec, User

TYPES = {
    "messages": message_create_params.MessageCreateParamsStreaming,
    "responses": response_create_params.ResponseCreateParamsStreaming,
    "chat": completion_create_params.CompletionCreateParamsStreaming,
}
MODELS = [
    "claude-sonnet-5-5",
    "claude-opus-4-8",
    "claude-haiku-4-5",
    "gpt-6.2-sol via responses",
    "gpt-5.5 via responses",
    "gpt-4o via responses",
    "gpt-5.5 via chat",
    "gpt-4o via chat",
    "openai/mock",
]
NUMBER = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
PICTURE = Image("image/png", b"not really")


class ClosedObjects(GenerateJsonSchema):
    """A field that the type does not have is an error, as it is at the provider."""

    def typed_dict_schema(self, schema):
        return {"additionalProperties": False} | super().typed_dict_schema(schema)

    def handle_invalid_for_json_schema(self, schema, error_info):
        return {"not": {}}  # such as an open file, which the package would encode


@cache
def validator(format):
    adapter = TypeAdapter(list[TYPES[format]], config=ConfigDict(arbitrary_types_allowed=True))
    return Draft202012Validator(adapter.json_schema(schema_generator=ClosedObjects))


def faults(format, body):
    error = best_match(validator(format).iter_errors([body]))
    return error and f"{error.json_path}: {error.message}"


@pytest.mark.parametrize("name", MODELS)
async def test_every_kind_of_request(talk, model, name):
    chat = talk(name, cache_key="chat")
    await chat.ask(tools=())
    reasoning = "Hm." if model.requests[0].format != "chat" else ""  # OpenAI sends none there
    calls = [Call("Read", file_path=path) for path in "ab"]
    model.play(Reply("Looking.", calls, reasoning=reasoning), Reply("Seen.", reasoning=reasoning))
    chat.messages[1] = User("What is this?", images=(PICTURE,))
    await chat.step()
    chat.messages[-2:] = [
        ToolOutput(calls[0].id, "Read", "An image.", True, images=(PICTURE,)),
        ToolOutput(calls[1].id, "Read", "No such file.", False),
        User("Be quick."),
    ]
    await chat.step()
    await chat.ask(output_schema=NUMBER)
    await chat.ask(tools=(), allowance=2)
    chat.messages[1] = User("A checkpoint.")
    await chat.ask()
    for options in [{"reasoning": "off"}, {"reasoning": "max"}, {"tool_calling": "json"}]:
        other = talk(name, **options)
        other.messages = chat.messages
        await other.ask()
    patch = (ToolSpec("apply_patch", "Change files.", NUMBER, free_text=True),)
    model.play(Call("apply_patch", input="*** Begin Patch"))
    await chat.step(tools=patch)
    await chat.ask(tools=patch, outlasts_pause=True)
    assert [faults(each.format, each.body) for each in model.requests] == [None] * 11


@pytest.mark.parametrize("name", ["claude-sonnet-5-5", "gpt-5.5 via responses", "gpt-4o"])
async def test_the_check_notices_mistakes(talk, model, name):
    await talk(name).ask()
    [request] = model.requests
    body, history = request.body, "input" if request.format == "responses" else "messages"
    assert faults(request.format, body | {"max_token": 1})
    assert faults(request.format, body | {"tools": [body["tools"][0] | {"extra": 1}]})
    assert faults(request.format, body | {history: [{"role": "user", "content": [{"text": 1}]}]})
