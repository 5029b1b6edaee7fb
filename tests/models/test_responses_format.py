"""OpenAI's Responses API."""

import json
from dataclasses import replace
from typing import get_args

import pytest
from openai.types.responses import ResponseError

from kit.model import Call, Reply, sse
from kit.world import read
from tandem.core import messages
from tandem.core.events import Retrying
from tandem.core.ports import ContextOverflow, ModelError

GPT = "gpt-5.5 via responses"
THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
SAID = {
    "type": "message",
    "id": "msg_1",
    "role": "assistant",
    "status": "completed",
    "phase": "commentary",
    "content": [{"type": "output_text", "text": "Looking.", "annotations": []}],
}
CALL = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "Read", "arguments": "{}"}
COMPLETED = {"type": "response.completed", "response": {"status": "completed"}}


def done(*items):
    return [{"type": "response.output_item.done", "item": item} for item in items]


async def test_items_go_back_as_they_came(talk, model):
    model.play(sse({"type": "response.of_next_year"}, *done(THOUGHT, SAID, CALL), COMPLETED))
    chat = talk(GPT)
    await chat.step()
    await chat.ask()
    result = {"type": "function_call_output", "call_id": "c1", "output": "got c1"}
    assert model.requests[1].body["input"][1:] == [THOUGHT, SAID, CALL, result]


async def test_without_their_reasoning_items_lose_their_ids_but_not_their_phase(talk, model):
    model.play(sse(*done(THOUGHT, SAID, CALL), COMPLETED))
    chat = talk(GPT)
    await chat.step()
    chat.messages[1] = messages.User("A checkpoint.")
    await chat.ask()
    _, said, call, _ = model.requests[1].body["input"]
    assert said["phase"] == "commentary" and "id" not in said | call


@pytest.mark.parametrize("rest", [[CALL], [SAID, CALL]], ids=len)
async def test_reasoning_that_only_the_servers_store_has_does_not_go_back(talk, model, rest):
    model.play(sse(*done(THOUGHT | {"encrypted_content": None}, *rest), COMPLETED))
    chat = talk(GPT)
    await chat.step()
    await chat.ask()
    sent = model.requests[1].body["input"]
    assert not any("id" in item for item in sent)
    assert ("commentary" in json.dumps(sent)) == (SAID in rest)


async def test_items_may_come_only_with_the_end(talk, model):
    model.play(sse(COMPLETED | {"response": {"output": [SAID, CALL]}}))
    reply = await talk(GPT).ask()
    assert (reply.text, reply.calls) == ("Looking.", (messages.Call("c1", "Read", "{}"),))


def failed(code, message):
    return {"type": "response.failed", "response": {"error": {"code": code, "message": message}}}


@pytest.mark.parametrize(
    "ending",
    [failed("server_error", "Lost."), {"type": "error", "message": "Lost."}, "[DONE]"],
)
async def test_a_response_that_does_not_complete_is_retried(talk, model, ending):
    model.play(sse(*done(CALL), ending))
    chat = talk(GPT)
    assert not (await chat.ask()).calls and len(chat.events_of(Retrying)) == 1


PASSING = {"server_error", "rate_limit_exceeded", "vector_store_timeout"}
LASTING = sorted(set(get_args(ResponseError.model_fields["code"].annotation)) - PASSING)


@pytest.mark.parametrize("code", LASTING)
async def test_a_failure_that_would_only_recur_is_not_retried(talk, model, code):
    model.play(sse(failed(code, "Refused.")))
    with pytest.raises(ModelError, match="Refused"):
        await talk(GPT).ask()
    assert len(model.requests) == 1


async def test_an_image_that_is_refused_in_the_stream_is_left_out(talk, model):
    model.play(sse(failed("invalid_base64_image", "Refused.")))
    chat = talk(GPT)
    chat.messages[1] = messages.User("Look.", images=(messages.Image("image/png", b"png"),))
    await chat.ask()
    assert ["input_image" in json.dumps(each.body) for each in model.requests] == [True, False]


async def test_an_overflow_may_come_in_the_stream(talk, model):
    model.play(sse(failed("context_length_exceeded", "Please adjust your input.")))
    with pytest.raises(ContextOverflow):
        await talk(GPT).ask()


async def test_another_models_long_call_id_is_shortened(talk, model):
    model.play(Call("Read", id="call__thought__" + "x" * 500))
    gemini = talk()
    await gemini.step()
    await replace(talk(GPT), messages=gemini.messages).ask()
    assert len(model.requests[1].body["input"][-1]["call_id"]) <= 64


async def test_a_run_has_one_cache_key_a_chat_and_takes_strict_nulls(world, agent):
    world.configure(model="openai/gpt-5.5", api="responses")
    world.save("a.py", "x = 1\n")
    first = await agent.run(Reply(calls=[read("a.py", offset=None, limit=None)], reasoning="Hm."))
    await agent.run(chat=first.chat)
    await agent.run()
    assert "x = 1" in world.result(0) and "null" not in world.result(0)
    keys = [request.body["prompt_cache_key"] for request in world.model.requests]
    assert keys[0] == keys[1] == keys[2] != keys[3]
    assert all(request.body["store"] is False for request in world.model.requests)
    assert [event.text for event in agent.of_type("reasoning")] == ["Hm."]
