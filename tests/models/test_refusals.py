"""A model that refuses an optional part of a request is asked again without it."""

import json

import pytest

from kit.model import Failure
from tandem.core.events import Notice
from tandem.core.messages import Image, User
from tandem.core.ports import ModelError

RESPONSES, CLAUDE = "gpt-5.5 via responses", "claude-sonnet-5-5"
REFUSALS = [
    (RESPONSES, 400, "You must be verified to generate reasoning summaries.", '"summary"'),
    (RESPONSES, 400, "Unsupported parameter: 'reasoning.effort'", '"reasoning"'),
    (RESPONSES, 400, "Unknown parameter: 'prompt_cache_key'", "prompt_cache_key"),
    (RESPONSES, 400, "Unknown parameter: 'store'", '"store"'),
    ("gpt-5.5 via litellm", 400, "You must be verified to get reasoning summaries.", '"summary"'),
    (CLAUDE, 400, "thinking.display: Extra inputs are not permitted", '"display"'),
    (CLAUDE, 400, "adaptive thinking is not supported on this model", '"thinking"'),
    (f"{CLAUDE} via litellm", 400, "adaptive thinking is not supported", '"thinking"'),
    (CLAUDE, 400, "tools.0.eager_input_streaming: Extra inputs", "eager_input_streaming"),
    (CLAUDE, 400, "system.0.cache_control: Extra inputs are not permitted", "cache_control"),
    (CLAUDE, 400, "max_tokens: 64000 > 32000, which is the maximum", "64000"),
    ("openrouter/anthropic/claude-sonnet-5.5", 402, "Add credits, or fewer max_tokens.", "64000"),
    ("gpt-4o", 400, "Unrecognized request argument: max_completion_tokens", "max_completion"),
    ("openai/mock", 422, "stream_options: extra fields not permitted", "stream_options"),
    ("openai/mock", 500, "image input is not supported", "image_url"),
]


@pytest.mark.parametrize(("model_name", "status", "words", "part"), REFUSALS)
async def test_the_part_stays_out_and_the_user_is_told_once(
    talk, model, model_name, status, words, part
):
    model.otherwise = lambda r: Failure(status, words) if part in json.dumps(r.body) else "Done."
    chat = talk(model_name, cache_key="chat", retry_seconds=())
    chat.messages[1] = User("What is this?", images=(Image("image/png", b"png"),))
    await chat.step()
    await chat.step()
    assert [part in json.dumps(r.body) for r in model.requests] == [True, False, False]
    assert [words in event.text for event in chat.events_of(Notice)] == [True]


async def test_a_refusal_that_nothing_cures_ends_in_its_own_words(talk, model):
    model.otherwise = Failure(400, "No thinking, no cache_control, no max_tokens of 64000.")
    with pytest.raises(ModelError, match=r"^No thinking"):
        await talk(CLAUDE).ask()
    assert len(model.requests) == 4


NOT_HERE = "Function tools with reasoning_effort are not supported. Please use /v1/responses."


async def test_a_gateway_that_wants_responses_gets_them(talk, model):
    model.play(Failure(400, NOT_HERE))
    chat = talk("gpt-5.5")
    await chat.step()
    await chat.step()
    assert [request.format for request in model.requests] == ["chat", "responses", "responses"]


async def test_a_format_that_the_user_chose_is_kept(talk, model):
    model.play(Failure(400, NOT_HERE))
    await talk("gpt-5.5 via chat").ask()
    assert [request.body["reasoning_effort"] for request in model.requests] == ["medium", "none"]


async def test_a_chats_next_run_remembers(world, agent):
    world.configure(reasoning="high")
    ended = await agent.run(Failure(400, "Unknown parameter: reasoning_effort"))
    await agent.run(chat=ended.chat)
    await agent.run()
    asked = ["reasoning_effort" in request.body for request in world.model.requests]
    assert asked == [True, False, False, True]
    assert sum("asked without" in notice.text for notice in agent.of_type("notice")) == 1
