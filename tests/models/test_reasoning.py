"""How reasoning is asked for, shown and sent back."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kit.model import Call, Failure, Reply, chunk, sse
from tandem.core import messages
from tandem.core.events import Notice, Reasoning, Retrying, Text, TextWithdrawn
from tandem.core.messages import ToolSpec, User
from tandem.models.formats.assembly import Progress, ThinkTags

FIELDS = ("thinking", "output_config", "reasoning", "reasoning_effort")
ADAPTIVE = {"thinking": {"type": "adaptive", "display": "summarized"}}


def adaptive(effort):
    return ADAPTIVE | {"output_config": {"effort": effort}}


def budget(tokens):
    return {"thinking": {"type": "enabled", "budget_tokens": tokens}}


def summarized(effort):
    return {"reasoning": {"effort": effort, "summary": "auto"}}


LEVELS = [
    ("claude-sonnet-5-5", "auto", adaptive("high")),
    ("claude-sonnet-5-5 via litellm", "auto", adaptive("high")),
    ("claude-sonnet-5-5", "max", adaptive("max")),
    ("claude-sonnet-5-5", "off", {"thinking": {"type": "between_tools"}}),
    ("claude-opus-5-5", "off", adaptive("low")),
    ("claude-opus-4-8", "auto", adaptive("xhigh")),
    ("claude-opus-4-8", "off", {"thinking": {"type": "disabled"}}),
    ("claude-sonnet-9", "low", adaptive("low")),
    ("claude-haiku-4-5", "auto", budget(16_384)),
    ("claude-haiku-4-5", "low", budget(2_048)),
    ("gpt-5.5 via responses", "auto", summarized("medium")),
    ("gpt-5.5 via litellm", "auto", summarized("medium")),
    ("gpt-5.5 via responses", "max", summarized("xhigh")),
    ("gpt-5.5 via responses", "off", {"reasoning": {"effort": "none"}}),
    ("gpt-5 via responses", "off", summarized("minimal")),
    ("o3 via chat", "max", {"reasoning_effort": "high"}),
    ("gpt-4o via responses", "high", {}),
    ("openrouter/anthropic/claude-sonnet-5.5", "auto", {"reasoning": {"effort": "high"}}),
    ("deepseek/deepseek-v4-pro", "off", {"thinking": {"type": "disabled"}}),
    ("mistral/magistral-medium-latest", "low", {"reasoning_effort": "high"}),
    ("xai/grok-4.7", "auto", {}),
    ("openai/mock", "auto", {}),
    ("openai/mock", "low", {"reasoning_effort": "low"}),
    ("openai/mock via litellm", "low", {"reasoning_effort": "low"}),
]


@pytest.mark.parametrize(("model_name", "level", "expected"), LEVELS)
async def test_a_level_becomes_what_the_model_takes(talk, model, model_name, level, expected):
    await talk(model_name, reasoning=level).ask()
    body = model.requests[0].body
    assert {field: body[field] for field in FIELDS if field in body} == expected


@pytest.mark.parametrize(
    ("model_name", "level", "notice"),
    [("claude-opus-5-5", "off", "always reasons"), ("gpt-4o", "high", "does not reason")],
)
async def test_a_level_that_cannot_be_had_is_named_once(talk, model_name, level, notice):
    chat = talk(model_name, reasoning=level)
    await chat.step()
    await chat.step()
    assert [notice in event.text for event in chat.events_of(Notice)] == [True]


async def test_a_budget_leaves_room_for_the_answer(talk, model):
    for limit in (6_000, 1_000):
        await talk("claude-haiku-4-5", max_output_tokens=limit).ask()
    sent = [(r.body["max_tokens"], r.body.get("thinking")) for r in model.requests]
    assert sent == [(6_000, budget(3_000)["thinking"]), (1_000, None)]


async def test_reasoning_is_shown_apart_from_the_text(talk, model, name):
    model.play(Reply("It adds.", reasoning="Let me see."))
    chat = talk(name)
    assert (await chat.ask()).text == chat.shown == "It adds."
    assert "".join(event.text for event in chat.events_of(Reasoning)) == "Let me see."


SIGNING = [
    "claude-sonnet-5-5",
    "claude-sonnet-5-5 via litellm",
    "gpt-5.5 via responses",
    "gpt-5.5 via litellm",
]


def thinks(model, *thoughts):
    model.play(*(Reply(calls=[Call("Read", file_path="a")], reasoning=each) for each in thoughts))


def signed(request):
    return [each for each in "ABC" if f"signed-{each}" in json.dumps(request.body)]


@pytest.mark.parametrize("model_name", SIGNING)
async def test_signed_reasoning_goes_back_up_to_a_change_in_the_history(talk, model, model_name):
    thinks(model, "A", "B", "C")
    chat = talk(model_name)
    await chat.step()
    await chat.step()
    chat.messages[3] = replace(chat.messages[3], text="[Removed to make room.]")
    await chat.step()
    await chat.ask()
    assert list(map(signed, model.requests)) == [[], ["A"], ["A"], ["A", "C"]]


@pytest.mark.parametrize("model_name", SIGNING)
async def test_signed_reasoning_goes_back_from_another_process(talk, model, model_name):
    thinks(model, "A")
    earlier, later = talk(model_name), talk(model_name)
    native = (await earlier.step()).native
    later.messages = earlier.messages
    stored = replace(native, data=json.loads(json.dumps(native.data)))
    later.messages[2] = replace(later.messages[2], native=stored)
    await later.ask()
    assert signed(model.requests[1]) == ["A"]


async def test_claudes_thinking_is_bound_to_the_tools_too(talk, model):
    thinks(model, "A")
    chat = talk("claude-sonnet-5-5")
    await chat.step()
    await chat.ask(tools=(ToolSpec("Read", "Another description.", {"type": "object"}),))
    assert signed(model.requests[1]) == []


@pytest.mark.parametrize("model_name", SIGNING)
async def test_refused_reasoning_is_dropped_but_later_reasoning_is_not(talk, model, model_name):
    thinks(model, "A", "B")
    model.script.insert(1, Failure(400, "Invalid `signature`: bound to a different conversation"))
    chat = talk(model_name)
    for _ in range(3):
        await chat.step()
    assert list(map(signed, model.requests)) == [[], ["A"], [], ["B"]]


async def test_pings_are_life_only_inside_a_block(talk, model):
    thinking = {"type": "thinking", "thinking": ""}
    opening = {"type": "content_block_start", "index": 0, "content_block": thinking}
    ending = [
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}},
        {"type": "message_stop"},
    ]
    pings = [sse({"type": "ping"})] * 15
    model.play((*pings, sse(opening, *ending)), (sse(opening), *pings, sse(*ending)))
    chat = talk("anthropic/mock", stall_seconds=1)
    await chat.ask()
    assert ["stalled" in event.error for event in chat.events_of(Retrying)] == [True]
    assert len(model.requests) == 2


async def test_think_tags_are_reasoning_and_go_back_to_their_model(talk, model):
    pieces = ["\n<th", "ink>a < b", "</thi", "nk>\n\n", "Use <think> tags."]
    model.play(sse(*(chunk(content=piece) for piece in pieces), chunk("stop"), "[DONE]"))
    chat = talk()
    assert (await chat.step()).text == chat.shown == "Use <think> tags."
    assert "".join(event.text for event in chat.events_of(Reasoning)) == "a < b"
    await chat.ask()
    assert model.requests[1].messages[2]["content"] == "".join(pieces)


async def test_the_opening_tag_may_be_the_chat_templates(talk, model):
    model.play("Let me see.\n</think>\n\nIt adds.")
    chat = talk()
    assert (await chat.ask()).text == "It adds."
    assert chat.events[1:] == [TextWithdrawn(), Reasoning("Let me see."), Text("It adds.")]


@pytest.mark.parametrize(
    "text", ["It strips </think> too.", "Like this:\n```\n</think>\n```", "<t"]
)
async def test_an_answer_may_speak_of_the_tags(talk, model, text):
    model.play(text)
    chat = talk()
    assert (await chat.ask()).text == chat.shown == text


@given(st.lists(st.sampled_from(["<think>", "</think>", "<", "a", " "])), st.integers(1, 9))
def test_what_is_shown_is_the_answer_however_the_text_is_split(words, step):
    text, tags = "".join(words), ThinkTags()
    shown = [tags.sort(Progress(text[n : n + step])) for n in range(0, len(text), step)]
    reply, last = tags.finish(messages.Reply(text))
    assert "".join(each.text for each in [*shown, last]) == reply.text


async def test_deepseek_gets_reasoning_on_every_reply(talk, model):
    chat = talk("deepseek/deepseek-v4-pro")
    chat.messages += [messages.Assistant("From another model."), User("Go on.")]
    await chat.ask()
    assert model.requests[0].messages[2]["reasoning_content"] == ""
