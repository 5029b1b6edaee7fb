"""Asking for caching, room for output, and what a reply costs."""

import json
import os
import subprocess
import sys

import pytest

from kit.model import Call, Failure, Reply, chunk, sse
from tandem.core.messages import User
from tandem.models.catalog import Catalog, cost_of
from tandem.models.formats.assembly import Metered
from tandem.models.providers import PROVIDERS

LITELLMS_COSTS = """
import json, sys, litellm
for model, fresh, read, written, output in json.load(sys.stdin):
    details = {"cached_tokens": read, "cache_creation_tokens": written}
    usage = litellm.Usage(fresh + read + written, output, prompt_tokens_details=details)
    print(sum(litellm.cost_per_token(model, usage_object=usage)))
"""


@pytest.mark.parametrize(
    ("model_name", "sign"),
    [
        ("claude-sonnet-5-5", "cache_control"),
        ("claude-sonnet-5-5 via litellm", "cache_control"),
        ("openrouter/anthropic/claude-sonnet-5.5", "cache_control"),
        ("openrouter/anthropic/claude-sonnet-5.5 via litellm", "cache_control"),
        ("openai/claude-sonnet-5-5", "cache_control"),
        ("gpt-5.5 via responses", "the-chat"),
        ("gpt-5.5 via litellm", "the-chat"),
        ("gpt-4o via chat", "the-chat"),
        ("azure/gpt-5.5", "the-chat"),
        ("mistral/mistral-large-4", "the-chat"),
        ("xai/grok-4.7", "the-chat"),
    ],
)
async def test_caching_is_asked_for(talk, model, model_name, sign):
    await talk(model_name, cache_key="the-chat", key_command="echo key").ask()
    assert sign in json.dumps([model.requests[0].body, model.requests[0].headers])


async def test_an_unknown_server_is_sent_nothing_that_it_might_refuse(talk, model):
    await talk(cache_key="the-chat").ask()
    assert set(model.requests[0].body) == {"model", "messages", "tools", "stream", "stream_options"}


async def test_cached_input_is_counted(talk, model, name):
    model.play(Reply("Hi.", cached=20))
    usage = (await talk(name).ask()).usage
    assert (usage.input_tokens, usage.cached_tokens) == (model.requests[0].size // 4, 20)


def test_costs_agree_with_litellms_own_sums():
    # DeepSeek's price depends on the hour, and OpenRouter reports its own.
    models = [each.model for each in PROVIDERS if each.name not in ("DeepSeek", "OpenRouter")]
    models = [Catalog().look_up(model).like or model for model in models]
    sizes = [(1_000, 20_000, 0, 700), (1_000, 400_000, 0, 700)]
    cases = [(model, *size) for model in models for size in sizes]
    cases += [(model, 1_000, 20_000, 3_000, 700) for model in models[:2]]
    printed = subprocess.check_output(
        [sys.executable, "-c", LITELLMS_COSTS],
        input=json.dumps(cases).encode(),
        env=os.environ | {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_OFFLINE_MODE": "true"},
    )
    for case, expected in zip(cases, printed.split(), strict=True):
        model, fresh, read, written, output = case
        metered = Metered(fresh + read + written, output, read, written)
        cost = cost_of(metered, Catalog().look_up(model).prices)
        assert cost == pytest.approx(float(expected)), case


def test_reasoning_may_have_a_price_of_its_own():
    prices = {"input_cost_per_token": 1, "output_cost_per_token": 10}
    metered = Metered(input=5, output=30, reasoning=20)
    assert cost_of(metered, prices | {"output_cost_per_reasoning_token": 100}) == 2_105


@pytest.mark.parametrize("total", [77, 107], ids=["included", "counted apart"])
async def test_reasoning_tokens_count_as_output(talk, model, total):
    usage = {"prompt_tokens": 70, "completion_tokens": 7, "total_tokens": total}
    usage["completion_tokens_details"] = {"reasoning_tokens": 30}
    model.play(sse(chunk("stop", content="Hi.") | {"usage": usage}))
    assert (await talk("xai/grok-4.7 via chat").ask()).usage.output_tokens == total - 70


@pytest.mark.parametrize(
    ("model_name", "setting", "expected"),
    [
        ("claude-sonnet-5-5", None, 64_000),
        ("claude-sonnet-5-5", 100_000, 100_000),
        ("claude-sonnet-5-5", 10**6, 128_000),
        ("deepseek/deepseek-chat", None, 8_192),
        ("openai/mock", None, None),
        ("openai/mock", 500, 500),
    ],
)
async def test_the_limit_on_output(talk, model, model_name, setting, expected):
    await talk(model_name, max_output_tokens=setting).ask()
    assert model.requests[0].body.get("max_tokens") == expected


async def test_the_limit_on_output_fits_what_is_left_of_the_window(talk, model):
    model.play(Call("Read", file_path="a"))
    chat = talk("claude-haiku-4-5")
    chat.messages[1] = User("word " * 128_000)
    used = (await chat.step()).usage.input_tokens
    await chat.ask()
    assert 200_000 - used - 500 < model.requests[1].body["max_tokens"] <= 200_000 - used


@pytest.mark.parametrize(
    "model_name",
    [
        "claude-sonnet-5-5",
        "claude-sonnet-5-5 via litellm",
        "openrouter/anthropic/claude-sonnet-5.5",
    ],
)
async def test_claude_caches_for_an_hour_only_before_a_likely_pause(talk, model, model_name):
    chat = talk(model_name, key_command="echo key")
    await chat.step()
    await chat.ask(outlasts_pause=True)
    short, long = (json.dumps(each.body) for each in model.requests)
    assert '"ttl"' not in short and long.count('"ttl": "1h"') == long.count("cache_control") == 3


async def test_a_gateway_that_refuses_the_hour_still_gets_breakpoints(talk, model):
    model.play(Failure(400, "cache_control.ttl: Extra inputs are not permitted"))
    await talk("claude-sonnet-5-5").ask(outlasts_pause=True)
    sent = json.dumps(model.requests[1].body)
    assert "cache_control" in sent and '"ttl"' not in sent


def test_an_hour_in_the_cache_costs_double():
    prices = Catalog().look_up("claude-sonnet-5-5").prices
    written = Metered(1_000, cache_written=1_000, cached_for_an_hour=True)
    assert cost_of(written, prices) == pytest.approx(2 * cost_of(Metered(1_000), prices))


async def test_the_price_step_is_known_unless_the_user_has_set_the_window(talk):
    assert talk("gpt-5.5").client.tariff.step == 272_000
    assert talk("claude-sonnet-5-5").client.tariff.step is None
    assert talk("gpt-5.5", context_window=900_000).client.tariff is None
