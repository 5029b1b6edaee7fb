"""Stop reasons. Only those that are known to mean success let a reply's calls run."""

from typing import get_args

import pytest
from anthropic.types import StopReason

from kit.model import Call, Reply, sse
from kit.world import write
from tandem.core.events import Retrying
from tandem.core.ports import ContextOverflow

ANTHROPICS = {
    "end_turn": "stop",
    "tool_use": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "refusal": "content_filter",
    "pause_turn": "other",
    "schema_enforcement_failed": "other",
}


@pytest.mark.parametrize("reason", ["malformed_model_output", "a_reason_from_next_year"])
async def test_an_unknown_reason_is_not_success(talk, model, name, reason):
    model.play(Reply("I will read it.", [Call("Read", file_path="a")], finish=reason))
    reply = await talk(name).ask()
    assert (reply.finish, reply.stop_reason) == ("other", reason)


@pytest.mark.parametrize("api", ["auto", "litellm"])
@pytest.mark.parametrize("reason", get_args(StopReason))
async def test_each_reason_in_anthropics_own_list(talk, model, api, reason):
    model.play(Reply("So far.", finish=reason))
    chat = talk("anthropic/mock", api=api)
    if reason == "model_context_window_exceeded":
        with pytest.raises(ContextOverflow):
            await chat.ask()
    else:
        assert (await chat.ask()).finish == ANTHROPICS[reason]


async def test_a_reply_that_the_provider_broke_off_is_retried(talk, model, name):
    model.play(Reply("Half", finish="insufficient_system_resource"), "Whole.")
    chat = talk(name)
    assert (await chat.ask()).text == "Whole." and len(chat.events_of(Retrying)) == 1


async def test_the_model_is_told_of_an_early_end_and_gets_a_few_more_tries(world, agent):
    world.model.otherwise = Reply(calls=[write("a.py", "x\n")], finish="MALFORMED_FUNCTION_CALL")
    ended = await agent.run()
    assert (ended.reason, ended.changed) == ("incomplete", ())
    assert "MALFORMED_FUNCTION_CALL" in ended.text
    assert "MALFORMED_FUNCTION_CALL" in world.model.requests[1].text


async def test_a_refusal_comes_with_the_providers_explanation(world, agent):
    world.configure(model="anthropic/mock")
    delta = {"stop_reason": "refusal", "stop_details": {"type": "refusal", "category": "cyber"}}
    ended = await agent.run(
        sse({"type": "message_delta", "delta": delta}, {"type": "message_stop"})
    )
    assert ended.reason == "incomplete" and "refusal: cyber" in ended.text


async def test_a_reply_that_used_all_of_its_room_is_cut_off_whatever_the_server_says(talk):
    reply = await talk(api="responses", max_output_tokens=10).ask()
    assert (reply.usage.output_tokens, reply.finish) == (10, "length")
