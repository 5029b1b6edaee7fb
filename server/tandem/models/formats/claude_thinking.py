"""Claude's `thinking` field, which differs from one generation of models to the next."""

from .json_values import Json
from .query import Option, Query

_BUDGETS = {"low": 2_048, "medium": 8_192, "high": 16_384, "max": 32_000}
_LEAST_BUDGET = 1_024


def thinking_settings(query: Query, output_limit: int) -> Json:
    effort = query.effort
    if effort is None:
        return {}
    if effort == "none":
        return {"thinking": {"type": "between_tools" if query.info.between_tools else "disabled"}}
    if query.info.adaptive_thinking:
        shown = {"display": "summarized"} if query.allows(Option.REASONING_SUMMARY) else {}
        return {"thinking": {"type": "adaptive", **shown}, "output_config": {"effort": effort}}
    wanted = _BUDGETS.get(query.reasoning, _BUDGETS["high"])
    budget = max(min(wanted, output_limit // 2), _LEAST_BUDGET)
    thinking = {"type": "enabled", "budget_tokens": budget}
    return {"thinking": thinking} if budget < output_limit else {}
