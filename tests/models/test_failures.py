"""Retries, fallbacks, and what the user is told."""

import asyncio
import socket
import time
from email.utils import formatdate

import pytest

from kit.model import Failure, Reply
from tandem.core.events import ModelSwitched, Retrying, Text, TextWithdrawn
from tandem.core.ports import ContextOverflow, ModelError
from tandem.models import failure
from tandem.models.failure_causes import Cause, diagnose


@pytest.mark.parametrize("status", [400, 401, 403, 404])
async def test_a_refusal_comes_at_once_in_the_providers_words(talk, model, name, status):
    model.play(Failure(status, 'No such "thing" {here}.'))
    with pytest.raises(ModelError) as raised:
        await talk(name).ask()
    assert str(raised.value).startswith('No such "thing" {here}.') and len(model.requests) == 1


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"No such model\n", "No such model"),
        (b'{"error": "No such model"}', "No such model"),
        (b'[{"error": {"message": "No such model"}}]', "No such model"),
        (b"<html><style>a{b:c}</style><h1>Not</h1>\n<p>found</p></html>", "Not found"),
        (b"", "HTTP status 404"),
    ],
)
async def test_an_error_in_any_shape_is_readable(talk, model, name, body, message):
    model.play(Failure(404, body))
    with pytest.raises(ModelError, match=rf"^{message} \(Check"):
        await talk(name).ask()


async def test_an_address_without_a_scheme_is_refused(talk, model):
    with pytest.raises(ModelError, match="api_base must start with http"):
        await talk(api_base=model.url.removeprefix("http://")).ask()


async def test_a_key_that_the_provider_echoes_is_hidden(talk, model):
    model.play(lambda request: Failure(401, f"Bad key: {request.headers['authorization'][7:]}"))
    with pytest.raises(
        ModelError, match=r"^Bad key: \[key removed\] \(Check the key in OPENAI_API_KEY"
    ):
        await talk().ask()


@pytest.mark.parametrize("status", [408, 429, 500, 503, 529])
async def test_retries_are_visible_and_bounded(talk, model, name, status):
    model.otherwise = Failure(status, "Not now.")
    chat = talk(name)
    with pytest.raises(ModelError, match=r"^Not now\.$"):
        await chat.ask()
    assert chat.events == [Retrying("Not now.", 1, 0), Retrying("Not now.", 2, 0)]
    assert len(model.requests) == 3


async def test_a_server_that_is_down_is_named(talk, name):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        with pytest.raises(ModelError, match=address) as raised:
            await talk(name, api_base=f"http://{address}").ask()
    assert "litellm" not in str(raised.value)


async def test_retry_after_is_honoured(talk, model, name):
    model.play(Failure(429, "Slow down.", {"Retry-After": "0.2"}))
    chat = talk(name)
    await chat.ask()
    assert chat.events_of(Retrying) == [Retrying("Slow down.", 1, 0.2)]
    assert model.requests[1].arrived - model.requests[0].arrived >= 0.2


async def test_a_wait_until_a_date_can_be_cancelled(talk, model, eventually):
    model.play(Failure(503, "Later.", {"Retry-After": formatdate(time.time() + 100, usegmt=True)}))
    chat = talk()
    asking = asyncio.create_task(chat.ask())
    await eventually(lambda: chat.events)
    asking.cancel()
    with pytest.raises(asyncio.CancelledError):
        await asking
    assert 30 < chat.events[0].seconds <= 100


async def test_an_absurd_wait_is_refused(talk, model):
    model.play(Failure(429, "Slow down.", {"Retry-After": "86400"}))
    with pytest.raises(ModelError, match=r"Slow down.*86,400 seconds"):
        await talk().ask()


async def test_the_text_of_a_failed_attempt_is_withdrawn(talk, model, name):
    model.play(Reply("Half", cut=True), "Whole.")
    chat = talk(name)
    await chat.ask()
    assert [type(event) for event in chat.events] == [Text, TextWithdrawn, Retrying, Text]


async def test_keep_alives_do_not_hide_a_stall(talk, model, name, eventually):
    await talk(name).ask()  # so that loading this provider's code is not taken for the stall
    model.play(Reply("Hm", stall=60))
    chat = talk(name, stall_seconds=0.7)
    assert (await chat.ask()).text == "Done."
    assert "stalled" in chat.events_of(Retrying)[0].error
    await eventually(lambda: model.requests[1].hung_up)


async def test_a_fallback_is_announced_and_kept(talk, model):
    model.otherwise = lambda r: "Spare." if r.body["model"] == "spare" else Failure(503, "Down.")
    chat = talk(fallback_models=("openai/spare", "openai/unused"))
    replies = await asyncio.gather(chat.ask(), chat.ask())
    assert [reply.model for reply in replies] == ["openai/spare"] * 2
    assert chat.events_of(ModelSwitched) == [ModelSwitched("openai/spare", "Down.")]
    await chat.ask()
    assert len(model.requests) == 2 * 4 + 1


async def test_another_providers_fallback_has_its_own_address_and_key(talk, model, second_provider):
    model.play(Failure(401, "Who?"))
    assert (await talk(fallback_models=("deepseek/spare",)).ask()).model == "deepseek/spare"
    assert [r.headers["authorization"] for r in model.requests] == ["Bearer openai-test-key"]
    assert second_provider.requests[-1].headers["authorization"] == "Bearer deepseek-test-key"


async def test_an_overflow_is_left_to_the_core(talk, model, name):
    model.window = 10
    chat = talk(name, fallback_models=(name.split()[0] + "-large",))
    with pytest.raises(ContextOverflow, match="context window"):
        await chat.ask()
    assert (model.overflows, chat.events) == (1, [])
    assert [chat.client.fall_back("Too small.", chat.events.append) for _ in "12"] == [True, False]


async def test_a_refused_schema_is_left_out_from_then_on(talk, model):
    model.play(Failure(400, "Invalid schema for function 'Read'."))
    chat = talk("gpt-4o")
    await chat.step()
    await chat.step()
    strict = [request.body["tools"][0]["function"].get("strict") for request in model.requests]
    assert strict == [True, None, None]


async def test_a_name_without_a_provider_gets_advice(talk):
    with pytest.raises(ModelError, match='write "openai/my-model"'):
        await talk("my-model").ask()


WORDINGS = {
    Cause.OVERFLOW: [
        (400, "This model's maximum context length is 8192 tokens. However, you requested 9000"),
        (400, "Your input exceeds the context window of this model."),
        (400, "Input tokens exceed the configured limit of 272000 tokens."),
        (400, "prompt is too long: 213462 tokens > 200000 maximum"),
        (400, "input length and `max_tokens` exceed context limit: 198000 + 8192 > 200000"),
        (400, "The input token count (1196265) exceeds the maximum number of tokens allowed"),
        (400, "This model's maximum prompt length is 131072 but the request contains 537812"),
        (400, "Please reduce the length of the messages or completion."),
        (400, "Input is too long for requested model."),
        (
            400,
            "Prompt contains 40000 tokens, too large for model with 32768 maximum context length",
        ),
        (400, "The input (9000 tokens) is longer than the model's context length (8192 tokens)."),
        (400, "The decoder prompt (length 5000) is longer than the maximum model length of 4096."),
        (400, "Invalid request: Your request exceeded model token limit: 131072"),
        (400, "prompt token count of 70000 exceeds the limit of 64000"),
        (400, "invalid params, context window exceeds limit"),
        (400, "Range of input length should be [1, 30720]"),
        (400, "The number of tokens to keep is greater than the context length"),
        (413, "Request Entity Too Large"),
        (500, "the request exceeds the available context size, try increasing it"),
        (None, "Context size has been exceeded."),
    ],
    Cause.NO_TOOLS: [
        (400, "registry.ollama.ai/library/gemma:2b does not support tools"),
        (400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser'),
        (400, "`tools` is not supported with this model"),
        (400, "Function calling is not enabled for this model"),
        (400, "This model doesn't support tool use."),
        (400, "Unrecognized request argument supplied: tools"),
        (404, "No endpoints found that support tool use."),
        (500, "tools param requires --jinja flag"),
    ],
    Cause.TRANSIENT: [
        (429, "Too many tokens, please wait before trying again."),
        (429, "Request too large for gpt-4o on tokens per min (TPM)"),
        (504, "context deadline exceeded"),
    ],
    Cause.PERMANENT: [
        (400, "max_tokens: 99999 > 64000, which is the maximum allowed number of output tokens"),
        (400, "tools.3.name: String should match pattern"),
        (429, "insufficient_quota: You exceeded your current quota"),
    ],
}


@pytest.mark.parametrize(
    ("cause", "status", "message"),
    [(cause, *wording) for cause, wordings in WORDINGS.items() for wording in wordings],
)
def test_wordings(cause, status, message):
    assert diagnose(failure.Failure(message, status)) is cause


async def test_a_wait_in_milliseconds_comes_first(talk, model, name):
    model.play(Failure(429, "Slow down.", {"retry-after-ms": "150", "retry-after": "100"}))
    chat = talk(name)
    await chat.ask()
    assert chat.events_of(Retrying) == [Retrying("Slow down.", 1, 0.15)]


async def test_the_server_may_say_whether_to_retry(talk, model, name):
    model.play(
        Failure(400, "Again.", {"x-should-retry": "true"}),
        Failure(503, "Never.", {"x-should-retry": "false"}),
    )
    with pytest.raises(ModelError, match=r"^Never"):
        await talk(name).ask()
    assert len(model.requests) == 2
