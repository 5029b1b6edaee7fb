"""What holds in every wire format, on both routes."""

import asyncio
import json
from dataclasses import replace

import pytest

from kit.model import Call, Reply
from tandem.core import messages
from tandem.core.messages import Assistant, Native, ToolOutput, User


def without_breakpoints(value):
    return json.dumps(value).replace(', "cache_control": {"type": "ephemeral"}', "")


def output_limit(request):
    names = ("max_tokens", "max_completion_tokens", "max_output_tokens")
    return next((request.body[name] for name in names if name in request.body), None)


async def test_text_streams_and_calls_are_answered(talk, model, name):
    model.play(Reply("Looking…", [Call("Read", file_path="é.py"), Call("Read", file_path="b")]))
    chat = talk(name)
    reply = await chat.step()
    assert chat.shown == reply.text == "Looking…"
    assert [json.loads(call.arguments)["file_path"] for call in reply.calls] == ["é.py", "b"]
    assert (reply.finish, reply.model, reply.native) == ("stop", name.split()[0], None)
    assert reply.usage == messages.Usage(model.requests[0].size // 4, 10, 0, None)
    await chat.ask()
    assert model.requests[1].results == [f"got {call.id}" for call in reply.calls]
    assert model.requests[1].tools == ["Read"]
    assert "Be brief." in model.requests[1].text


@pytest.mark.parametrize("finish", ["length", "content_filter"])
async def test_a_reply_that_was_cut_short_says_so(talk, model, name, finish):
    model.play(Reply("Half", [Call("Read", raw='{"file_pa')], finish=finish))
    assert (await talk(name).ask()).finish == finish


async def test_each_request_extends_the_last(talk, model, name):
    model.play(Call("Read", file_path="a"), "Hm.", Call("Read", file_path="b"), "")
    chat = talk(name)
    for number in range(5):
        await chat.step()
        if number == 2:
            chat.messages += [User("Also this."), User("And that.")]
    for earlier, later in zip(model.requests, model.requests[1:], strict=False):
        assert without_breakpoints(later.messages).startswith(
            without_breakpoints(earlier.messages).removesuffix("]")
        )
        no_history = {"messages": None, "input": None}
        assert later.body | no_history == earlier.body | no_history


async def test_blank_text_and_lone_surrogates_are_never_sent(talk, model, name):
    chat = talk(name)
    chat.messages += [
        Assistant(" \n"),
        User(""),
        Assistant(" ", (messages.Call("a", "Read", '{"file_path": "\\ud800"}'),)),
        ToolOutput("a", "Read", "", False),
        User("bad \udcff byte"),
    ]
    await chat.ask()
    assert "bad \ufffd byte" in model.requests[0].text


async def test_a_history_with_calls_can_be_sent_without_tools(talk, model, name):
    model.play(Call("Read", file_path="a"), "A summary.")
    chat = talk(name)
    await chat.step()
    assert (await chat.ask(tools=())).text == "A summary."
    assert "Read" not in model.requests[1].tools


async def test_another_models_reasoning_is_left_out(talk, model, name):
    chat = talk(name)
    for data in ([{"type": "thinking", "thinking": "aside"}], {"fields": {"reasoning": "aside"}}):
        chat.messages += [Assistant("Yes.", native=Native("other/model", data)), User("And?")]
    await chat.ask()
    assert "aside" not in json.dumps(model.requests[0].body)


async def test_cancelling_hangs_up(talk, model, name, eventually):
    model.play(Reply("Hm", stall=60))
    chat = talk(name)
    asking = asyncio.create_task(chat.ask())
    await eventually(lambda: chat.shown)
    asking.cancel()
    await eventually(lambda: model.requests[0].hung_up)
    assert (await chat.ask()).text == "Done."


async def test_conversations_on_one_client_stay_apart(talk, model):
    model.otherwise = lambda request: " ".join(m["content"] for m in request.messages[1::2])
    first = talk()
    chats = [replace(first, messages=[first.messages[0], User(f"#{n}")]) for n in range(12)]
    for step in range(3):
        replies = await asyncio.gather(*(chat.step() for chat in chats))
        assert [reply.text for reply in replies] == [f"#{n}" + " Go on." * step for n in range(12)]


async def test_a_rewritten_history_is_sent_as_it_is_now(talk, model):
    chat = talk()
    await chat.step()
    await chat.step()
    chat.messages[1:4] = [User("A checkpoint.")]
    await chat.ask()
    assert model.requests[2].text == "Be brief.\nA checkpoint.\nDone.\nGo on."


@pytest.mark.parametrize("known", ["gpt-4o", "claude-sonnet-4-6"])
async def test_a_known_model_has_a_window_and_a_price(talk, known):
    chat = talk(known)
    assert (await chat.ask()).usage.cost > 0
    assert chat.client.window >= 128_000
    assert talk(known, context_window=5_000).client.window == 5_000


async def test_a_larger_allowance_raises_the_output_limit(talk, model, name):
    chat = talk(name)
    await chat.ask(allowance=2)
    await chat.ask(allowance=4)
    assert [output_limit(request) for request in model.requests] == [16_384, 32_768]


@pytest.mark.parametrize("provider", ["anthropic", "groq", "hosted_vllm", "lm_studio", "mistral"])
async def test_a_local_server_needs_no_key_and_gets_nobody_elses(talk, model, provider):
    assert (await talk(f"{provider}/mock").ask()).text == "Done."
    assert "test-key" not in json.dumps(model.requests[0].headers)
    assert model.requests[0].tools == ["Read"]
