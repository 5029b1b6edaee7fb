"""What a request cost, by the prices in litellm's list."""

import re

from .formats.assembly import Metered
from .formats.json_values import Json, as_list, as_object

_INPUT, _OUTPUT = "input_cost_per_token", "output_cost_per_token"
_THRESHOLD = re.compile(rf"{_INPUT}(_above_(\d+)k_tokens)")


def cost_of(metered: Metered, prices: Json) -> float | None:
    """In US dollars. None if the list has no price."""
    rates = rates_at(metered.input, prices)
    if _INPUT not in rates:
        return None
    fresh, output = rates[_INPUT], rates.get(_OUTPUT, 0)
    reasoning = min(metered.reasoning, metered.output)
    return (
        max(metered.input - metered.cache_read - metered.cache_written, 0) * fresh
        + metered.cache_read * rates.get("cache_read_input_token_cost", fresh)
        + metered.cache_written * (rates.get("cache_creation_input_token_cost") or fresh)
        + (metered.output - reasoning) * output
        + reasoning * (rates.get("output_cost_per_reasoning_token") or output)
    )


def rates_at(input_tokens: int, prices: Json) -> dict[str, float]:
    """The prices a token that apply to a request of this size: long ones may cost more."""
    rates = dict(prices)
    for tier in map(as_object, as_list(prices.get("tiered_pricing"))):
        if input_tokens >= next(iter(as_list(tier.get("range"))), 0):
            rates |= tier
    thresholds = filter(None, map(_THRESHOLD.fullmatch, prices))
    for thousands, suffix in sorted((int(found[2]), found[1]) for found in thresholds):
        if input_tokens > thousands * 1000:
            rates |= {k.removesuffix(suffix): v for k, v in prices.items() if k.endswith(suffix)}
    return {name: rate for name, rate in rates.items() if isinstance(rate, int | float)}
