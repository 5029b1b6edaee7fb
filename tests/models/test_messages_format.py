"""Anthropic's Messages API."""

import json
from dataclasses import replace

import pytest

from kit.model import Call, Reply, sse
from tandem.core import messages
from tandem.core.events import Retrying
from tandem.core.messages import Assistant, ToolOutput
from tandem.models.catalog import Catalog
from tandem.models.formats.messages import MessagesConversation
from tandem.models.formats.query import Option, Query

CLAUDE = "anthropic/claude-sonnet-4-6"
BLOCKS = [
    {"type": "thinking", "thinking": "Where?", "signature": "one"},
    {"type": "text", "text": "Looking."},
    {"type": "server_tool_use", "id": "srvtoolu_1", "name": "code_execution", "input": {"n": 1}},
    {"type": "code_execution_tool_result", "tool_use_id": "srvtoolu_1", "content": []},
    {"type": "redacted_thinking", "data": "sealed"},
    {"type": "tool_use", "id": "toolu_1", "name": "Read", "input": {"file_path": "a"}},
    {"type": "thinking", "thinking": "And b.", "signature": "two"},
    {"type": "tool_use", "id": "toolu_2", "name": "Read", "input": {"file_path": "b"}},
]
START = {"type": "message_start", "message": {"usage": {"input_tokens": 5, "output_tokens": 1}}}


async def test_blocks_go_back_in_order_after_being_stored(talk, model):
    model.play(Reply(blocks=BLOCKS))
    chat = talk(CLAUDE)
    reply = await chat.step()
    stored = replace(reply.native, data=json.loads(json.dumps(reply.native.data)))
    chat.messages[2] = replace(chat.messages[2], native=stored)
    await chat.ask()
    assert [call.id for call in reply.calls] == ["toolu_1", "toolu_2"]
    assert model.requests[1].path == "/v1/messages"
    assert model.requests[1].messages[1]["content"] == BLOCKS


async def test_the_cores_repairs_win_over_the_models_blocks(talk, model):
    model.play(Reply(blocks=BLOCKS))
    chat = talk(CLAUDE)
    native = (await chat.ask()).native
    calls = (messages.Call("fn.Read:0", "Read", "{}"), messages.Call("new", "Read", '{"n": 1}'))
    chat.messages.append(Assistant("", calls, native))
    chat.messages += [ToolOutput(call.id, "Read", "No.", False) for call in calls]
    await chat.ask()
    _, turn, results = model.requests[1].messages
    assert [b["type"] for b in turn["content"]] == [b["type"] for b in BLOCKS if "text" not in b]
    uses = [block for block in turn["content"] if block["type"] == "tool_use"]
    assert [(use["id"].isidentifier(), use["input"]) for use in uses] == [
        (True, {}),
        (True, {"n": 1}),
    ]
    assert [block["is_error"] for block in results["content"]] == [True, True]


async def test_blank_text_and_unsigned_thinking_do_not_go_back(talk, model):
    unsigned = {"type": "thinking", "thinking": "Hm.", "signature": ""}
    model.play(Reply(blocks=[unsigned, BLOCKS[0], {"type": "text", "text": "\n"}, BLOCKS[5]]))
    chat = talk(CLAUDE)
    await chat.step()
    await chat.ask()
    assert model.requests[1].messages[1]["content"] == [BLOCKS[0], BLOCKS[5]]


async def test_a_breakpoint_stays_where_the_last_request_ended(talk, model):
    model.otherwise = lambda _: Call("Read", file_path="a")
    chat = talk(CLAUDE)
    for _ in range(4):
        await chat.step()
    marked = [
        [n for n, turn in enumerate(request.messages) if "cache_control" in turn["content"][-1]]
        for request in model.requests
    ]
    assert marked == [[0], [0, 2], [2, 4], [4, 6]]
    assert "cache_control" in model.requests[3].body["system"][-1]


async def test_cached_input_is_counted_and_priced(talk, model):
    usage = {
        "output_tokens": 7,
        "cache_read_input_tokens": 1000,
        "cache_creation_input_tokens": 100,
    }
    delta = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}
    model.play(sse(START, {"type": "ping"}, delta, {"type": "message_stop"}))
    usage = (await talk(CLAUDE).ask()).usage
    assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (1105, 1000, 7)
    assert usage.cost == pytest.approx((5 * 3 + 1000 * 0.3 + 100 * 3.75 + 7 * 15) / 1e6)


async def test_an_error_event_is_retried_in_its_own_words(talk, model):
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    model.play(sse(START, error))
    chat = talk(CLAUDE)
    assert (await chat.ask()).text == "Done."
    assert [event.error for event in chat.events_of(Retrying)] == ["Overloaded"]


async def test_an_output_schema_is_enforced_where_it_can_be(talk, model):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    await talk(CLAUDE).ask(output_schema=schema)
    await talk(CLAUDE).ask(output_schema={"type": "object"})
    await talk("anthropic/mock").ask(output_schema=schema)
    sent = [request.body.get("output_config", {}).get("format") for request in model.requests]
    closed = schema | {"additionalProperties": False}
    assert sent == [{"type": "json_schema", "schema": closed}, None, None]


def test_a_later_system_message_is_sent_to_a_server_that_refused_caching():
    query = Query(CLAUDE, Catalog().look_up(CLAUDE), None, omitted=frozenset({Option.CACHING}))
    conversation, history = MessagesConversation(query), [messages.User("Hi.")]
    for count in (1, 2):
        history.append(messages.System(f"Rule {count}."))
        conversation.extend(tuple(history))
        assert len(json.loads(conversation.draft(1000, None).body)["system"]) == count
