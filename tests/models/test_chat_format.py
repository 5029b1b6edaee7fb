"""Chat completions, as servers really send them."""

import json

import pytest

from kit.model import Call, chunk, sse
from tandem.core.events import Retrying
from tandem.core.messages import ToolSpec, User

END = (chunk("stop"), "[DONE]")
USAGE = {"choices": [], "usage": {"prompt_tokens": 70, "completion_tokens": 7}}
NUMBER = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


def part(name=None, arguments=None, **more):
    function = {"name": name, "arguments": arguments}
    return chunk(tool_calls=[{"index": 0, "function": function, **more}])


TWO_CALLS = {
    "one index": [
        part("Read", '{"n":', id="a"),
        part(None, "1}"),
        part("Read", "", id="b"),
        part(None, '{"n":2}'),
    ],
    "one index, no ids": [part("Read", '{"n":1}'), part("Read"), part(None, '{"n":2}')],
    "one index, one id": [part("Read", '{"n":1}', id="a"), part("Read", '{"n":2}', id="a")],
    "one index, interleaved": [
        part("Read", '{"n":', id="a"),
        part("Read", '{"n":', id="b"),
        part(None, "1}", id="a"),
        part(None, "2}", id="b"),
    ],
    "no index": [part("Read", '{"n":1}', index=None), part("Read", '{"n":2}', index=None)],
    "the name on every fragment": [
        part("Read", '{"n":', id="a"),
        part("Read", "1}", id="a"),
        part("Read", "", id="a"),
        part("Read", '{"n":2}', id="b", index=1),
    ],
    "a new id on every fragment": [
        part("Read", '{"n":', id="a"),
        part(None, "1}", id="x"),
        part("Read", '{"n":2}', id="b", index=1),
    ],
    "objects for arguments": [part("Read", {"n": 1}), part("Read", {"n": 2}, index=1)],
}


@pytest.mark.parametrize("fragments", TWO_CALLS.values(), ids=TWO_CALLS)
async def test_parallel_calls_are_told_apart(talk, model, fragments):
    model.play(sse(*fragments, *END))
    calls = (await talk().ask()).calls
    assert [(call.tool, call.arguments) for call in calls] == [
        ("Read", '{"n":1}'),
        ("Read", '{"n":2}'),
    ]


def raw(event):
    return json.dumps(event, ensure_ascii=False)


TEXTS = {
    "CRLF and comments": (
        b": hi\r\n\r\n" + sse(chunk(content="a"), *END).replace(b"\n", b"\r\n"),
        "a",
    ),
    "a line separator": (sse(raw(chunk(content="a\u2028b")), *END), "a\u2028b"),
    "half an emoji a chunk": (sse(chunk(content="\ud83d"), chunk(content="\ude00"), *END), "😀"),
    "a lone surrogate": (sse(chunk(content="a\ud800"), *END), "a\ufffd"),
    "many equal chunks": (sse(*[chunk(content="===")] * 200, *END), "=" * 600),
    "no finish reason": (sse(chunk(content="a"), USAGE, "[DONE]"), "a"),
    "no DONE": (sse(chunk(content="a"), chunk("stop")), "a"),
    "a refusal": (sse(chunk(refusal="No."), *END), "No."),
    "parts": (
        sse(
            chunk(content=[{"type": "thinking", "thinking": []}, {"type": "text", "text": "a"}]),
            *END,
        ),
        "a",
    ),
    "no stream at all": (
        json.dumps({"choices": [{"message": {"content": "a"}, "finish_reason": "stop"}]}).encode(),
        "a",
    ),
}


@pytest.mark.parametrize(("stream", "text"), TEXTS.values(), ids=TEXTS)
async def test_odd_streams_give_their_text(talk, model, stream, text):
    model.play(stream)
    assert (await talk().ask()).text == text


BROKEN = {
    "cut, but with DONE": sse(part("Read", '{"n":1}'), "[DONE]"),
    "half a call, then usage": sse(part("Read", '{"n":'), USAGE, "[DONE]"),
    "usage on every chunk": sse(chunk(content="Ha") | {"usage": USAGE["usage"]}),
    "a garbled chunk": sse(chunk(content="a"), '{"choices": [{"del', *END),
    "aborted": sse(chunk(content="a"), chunk("error"), "[DONE]"),
    "an error after the finish": sse(chunk("stop"), {"error": {"message": "Lost", "code": 502}}),
    "a web page": b"<html>Sign in</html>",
    "nothing": b"",
}


@pytest.mark.parametrize("provider", ["openai", "openrouter"])
@pytest.mark.parametrize("stream", BROKEN.values(), ids=BROKEN)
async def test_a_broken_stream_is_retried(talk, model, provider, stream):
    model.play(stream, "Whole.")
    chat = talk(f"{provider}/mock")
    reply = await chat.ask()
    assert (reply.text, reply.calls, len(chat.events_of(Retrying))) == ("Whole.", (), 1)


@pytest.mark.parametrize(
    ("provider", "field"),
    [("deepseek", "reasoning_content"), ("groq", "reasoning"), ("openai", "reasoning_content")],
)
async def test_reasoning_goes_back_under_its_own_name(talk, model, provider, field):
    call = part("Read", "{}", id="a")
    model.play(sse(chunk(**{field: "First "}), chunk(**{field: "look."}), call, *END))
    chat = talk(f"{provider}/mock")
    await chat.step()
    await chat.ask()
    assert model.requests[1].messages[2][field] == "First look."
    assert chat.shown == "Done."


async def test_signed_reasoning_goes_back_whole(talk, model):
    text = {"type": "reasoning.text", "index": 0}
    sealed = {"type": "reasoning.encrypted", "index": 0, "data": "xyz"}
    details = [
        text | {"text": "A", "signature": ""},
        text | {"text": "B"},
        text | {"signature": "s"},
    ]
    pieces = [chunk(reasoning_details=[detail]) for detail in [*details, sealed, sealed]]
    signature = {"google": {"thought_signature": "t"}}
    model.play(sse(*pieces, part("Read", "{}", id="a", extra_content=signature), *END))
    chat = talk("openrouter/mock")
    native = (await chat.step()).native
    await chat.ask()
    sent = model.requests[1].messages[2]
    assert sent["reasoning_details"] == [text | {"text": "AB", "signature": "s"}, sealed, sealed]
    assert sent["tool_calls"][0]["extra_content"] == signature
    assert json.loads(json.dumps(native.data)) == native.data


async def test_usage_is_taken_as_reported_or_else_estimated(talk, model):
    usage = USAGE["usage"] | {"prompt_tokens_details": {"cached_tokens": 60}}
    model.play(
        *[
            sse(chunk("stop"), USAGE | {"usage": u})
            for u in (USAGE["usage"], usage, usage | {"cost": 2})
        ],
        sse(chunk(content="word " * 100), *END),
    )
    chat = talk("gpt-4o")
    fresh, cached, priced, estimated = [(await chat.ask()).usage for _ in range(4)]
    assert (cached.input_tokens, cached.cached_tokens, cached.output_tokens) == (70, 60, 7)
    assert 0 < cached.cost < fresh.cost
    assert priced.cost == 2
    assert estimated.input_tokens > 50 and 100 <= estimated.output_tokens < 200


async def test_schemas_are_strict_only_where_they_can_be(talk, model):
    free = ToolSpec("Free", "", {"type": "object", "properties": {"any": {"type": "object"}}})
    await talk("gpt-4o").ask(output_schema=NUMBER)
    await talk("gpt-4o").ask(tools=(free,), output_schema=NUMBER | {"required": []})
    await talk().ask(output_schema=NUMBER)
    strict, loose, unknown = (request.body for request in model.requests)

    read = strict["tools"][0]["function"]
    assert read["strict"] and read["parameters"]["required"] == ["file_path", "limit"]
    assert read["parameters"]["properties"]["limit"]["type"] == ["integer", "null"]
    described = strict["response_format"]["json_schema"]
    assert described["strict"] and described["schema"] == NUMBER | {"additionalProperties": False}

    assert "strict" not in loose["tools"][0]["function"]
    assert not loose["response_format"]["json_schema"]["strict"]
    assert "strict" not in json.dumps(unknown) and "response_format" not in unknown


async def test_mistral_gets_a_turn_between_results_and_the_user(talk, model):
    model.play(Call("Read", file_path="a"))
    chat = talk("mistral/mock")
    await chat.step()
    chat.messages.append(User("Stop there."))
    await chat.ask()
    assert [m["role"] for m in model.requests[1].messages[-3:]] == ["tool", "assistant", "user"]


async def test_an_object_that_lists_no_properties_is_not_made_empty(talk, model):
    anything = {"type": "object", "properties": {}}
    tools = (
        ToolSpec("Top", "", anything),
        ToolSpec("Inner", "", {"type": "object", "properties": {"body": anything}}),
        ToolSpec("Closed", "", anything | {"additionalProperties": False}),
    )
    await talk("gpt-4o").ask(tools=tools)
    sent = model.requests[0].body["tools"]
    assert ["strict" in each["function"] for each in sent] == [False, False, True]
