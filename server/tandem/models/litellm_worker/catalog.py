"""What litellm's bundled list says about a model: its provider, limits and price."""

import os
from dataclasses import dataclass
from typing import Any, cast

import litellm

from ..formats.assembly import Metered
from ..formats.json_values import Json, as_count, as_object
from ..formats.model_info import ModelInfo
from ..providers import provider_of, unset_key
from .protocol import Failed, Failure

_litellm = cast(Any, litellm)  # its annotations are not complete


@dataclass(frozen=True)
class Entry:
    traits: ModelInfo
    address: Json
    """The arguments by which litellm reaches the model."""
    priced_as: str | None

    def price(self, metered: Metered) -> float | None:
        if self.priced_as is None:
            return None
        costs = _litellm.cost_per_token(
            model=self.priced_as,
            custom_llm_provider=self.traits.provider,
            prompt_tokens=metered.input,
            completion_tokens=metered.output,
            cache_read_input_tokens=metered.cache_read,
            cache_creation_input_tokens=metered.cache_written,
        )
        return sum(costs)


def look_up(model: str, api_base: str | None) -> Entry:
    provider, name = _split(model)
    # The list itself, since `get_model_info` would contact some providers.
    listed = (key for key in (f"{provider}/{name}", name) if _is_listed(key, provider))
    key = next(listed, None)
    facts = as_object(_litellm.model_cost.get(key))
    priced = "input_cost_per_token" in facts
    return Entry(
        _traits(provider, facts), _address(provider, name, api_base), key if priced else None
    )


def _split(model: str) -> tuple[str, str]:
    provider = provider_of(model)
    if provider in _litellm.provider_list:
        return provider, model.removeprefix(f"{provider}/")
    try:
        name, provider, *_ = _litellm.get_llm_provider(model)
    except Exception:
        advice = f'For a server that speaks OpenAI\'s API, write "openai/{model}".'
        raise Failed(Failure(f"{model} names no known provider. {advice}", 400)) from None
    return provider, name


def _is_listed(key: str, provider: str) -> bool:
    listed_under = as_object(_litellm.model_cost.get(key)).get("litellm_provider", "")
    return bool(listed_under) and listed_under.startswith(provider)


def _traits(provider: str, facts: Json) -> ModelInfo:
    window = as_count(facts.get("max_input_tokens"))
    most_output = as_count(facts.get("max_output_tokens"))
    # Elsewhere a schema for the answer is refused beside tools, or keeps them from being called.
    enforcing = {
        "openai": "supports_response_schema",
        "azure": "supports_response_schema",
        "anthropic": "supports_native_structured_output",
    }
    return ModelInfo(
        provider,
        window or None,
        # Some entries repeat the window here, which would leave no room for the request.
        most_output if 0 < most_output <= window / 2 else None,
        bool(facts.get(enforcing.get(provider, ""))),
    )


def _address(provider: str, name: str, api_base: str | None) -> Json:
    address: Json = {"model": f"{provider}/{name}"}
    if api_base:
        if not api_base.lower().startswith(("http://", "https://")):
            raise Failed(Failure(f"api_base must start with http:// or https://: {api_base}", 400))
        address["api_base"] = api_base.rstrip("/")
        if provider == "anthropic":  # litellm adds /v1/messages
            address["api_base"] = address["api_base"].removesuffix("/v1")
    if unset_key(provider, os.environ):
        address["api_key"] = "none"  # a local server needs no key, but litellm does
    return address
