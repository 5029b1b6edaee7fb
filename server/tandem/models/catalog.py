"""Windows, prices and abilities, from the list that ships with litellm.

litellm is not imported. The list is 5 MB, so a look-up parses only the entries that it needs.
"""

import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import date
from importlib.util import find_spec
from pathlib import Path

from tandem.core.ports import Tariff
from tandem.frozen import Frozen

from .formats.assembly import Metered
from .formats.json_values import Json, as_count, as_list, as_object, as_text
from .formats.query import EFFORTS, HOUR_WRITE, ModelInfo
from .providers import LOGINS, PROVIDERS, is_claude, key_variable_in_use, provider_of
from .routes import DIRECT_PROVIDERS

_FILE = "model_prices_and_context_window_backup.json"
_LONGEST_ENTRY = 100_000
# Elsewhere a schema for the answer is refused beside tools, or keeps them from being called.
_ENFORCES_SCHEMAS = {
    "openai": "supports_response_schema",
    "azure": "supports_response_schema",
    "anthropic": "supports_native_structured_output",
}
_WITH_A_SWITCH = ("deepseek", "gemini-2.5-flash")
"""Like Claude, these can be told not to reason, though the list has no such level for them."""

_TOP_EFFORTS = {"deepseek-v4": "max", "grok-4.6": "xhigh", "grok-4.7": "xhigh"}
"""The list lacks these levels."""
_MAKERS = {"google": "gemini", "x-ai": "xai", "mistralai": "mistral"}

_VERSION = r"(?<![\d.])(\d\d?(?:[.-]\d\d?)?)(?![\dbkx])"
_SNAPSHOT = re.compile(r"(-(\d{8}|\d{4}-\d\d-\d\d|latest|preview))+$")
_INPUT, _OUTPUT = "input_cost_per_token", "output_cost_per_token"
_USUAL_SEARCH_PRICE = 0.01
_READ, _WRITE = "cache_read_input_token_cost", "cache_creation_input_token_cost"
_LEAST_PRICE_STEP = 100_000
"""Tokens. To stay under an earlier step would leave too little room for work."""
_THRESHOLD = re.compile(rf"{_INPUT}(_above_(\d+)k_tokens)")

# Providers whose credentials are not in NAME_API_KEY.
_OTHER_CREDENTIALS = {
    "bedrock": ("AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_BEARER_TOKEN_BEDROCK"),
    "vertex_ai": ("GOOGLE_APPLICATION_CREDENTIALS", "VERTEXAI_PROJECT"),
    "together_ai": ("TOGETHER_API_KEY", "TOGETHERAI_API_KEY"),
    "fireworks_ai": ("FIREWORKS_API_KEY",),
}


class Catalog:
    def __init__(self) -> None:
        spec = find_spec("litellm")
        self._data = b"{}"
        if spec and spec.origin:
            with suppress(OSError):  # then every model is unknown, and the user is told so
                self._data = Path(spec.origin).with_name(_FILE).read_bytes()

    def look_up(self, model: str) -> ModelInfo:
        provider = provider_of(model)
        if provider not in DIRECT_PROVIDERS and f'"{provider}'.encode() not in self._data:
            provider = ""  # the slash is a part of the name, as in Qwen/Qwen3-8B
        name = model.removeprefix(f"{provider}/")
        listed = self._listed(provider, name)
        if alias := as_text(listed.get("alias_of")):
            name = alias.removeprefix(f"{provider}/")
            listed = self._listed(provider, name)
        maker, at_maker = _at_its_maker(provider, name)
        listed = listed or self._listed(maker, at_maker)
        like = "" if listed else self._predecessor(maker, at_maker)
        if like:
            listed = self._listed(maker, like)
        return _info(provider, name, self._by_family(model) | listed, bool(listed), like)

    def chat_models(self) -> dict[str, Json]:
        """Every entry for a model that converses. This parses the whole list."""
        entries = as_object(json.loads(self._data)).items()
        modes = ("chat", "responses")
        return {key: facts for key, facts in entries if as_object(facts).get("mode") in modes}

    def describe(self, provider: str, name: str, facts: Json) -> ModelInfo:
        """As `look_up`, for an entry of `chat_models`."""
        return _info(provider, name, facts, listed=True)

    def _listed(self, provider: str, name: str) -> Json:
        for key in (f"{provider}/{name}", name):
            facts = self._entry(key)
            if "alias_of" in facts and provider_of(key) == provider:
                return facts
            if (owner := as_text(facts.get("litellm_provider"))) and owner.startswith(provider):
                return facts
        return {}

    def _predecessor(self, provider: str, name: str) -> str:
        """The latest listed model whose name differs only by an earlier version, if any."""
        parts = re.split(_VERSION, _SNAPSHOT.sub("", name), maxsplit=1)
        if len(parts) < 3 or not (provider and parts[0]):
            return ""
        head, version, tail = parts
        pattern = f'{re.escape(head)}{_VERSION}{re.escape(tail)}(?:-preview)?(?=":)'.encode()
        family = {each[0].decode(): each[1].decode() for each in re.finditer(pattern, self._data)}
        earlier = [each for each in family if _number(family[each]) <= _number(version)]
        earlier.sort(key=lambda each: -_number(family[each]))
        return next((each for each in earlier if self._listed(provider, each)), "")

    def _by_family(self, model: str) -> Json:
        """What the list's patterns say, which also covers models that are newer than the list."""
        facts: Json = {}
        for rule in map(as_object, as_list(self._entry("fallback_generalizations").get("rules"))):
            with suppress(re.error):
                if re.search(as_text(rule.get("pattern")), model, re.IGNORECASE):
                    facts |= as_object(rule.get("model_info"))
        return facts

    def _entry(self, key: str) -> Json:
        marker = f"{json.dumps(key)}:".encode()
        start = self._data.find(marker)
        if start < 0:
            return {}
        start += len(marker)
        text = self._data[start : start + _LONGEST_ENTRY].decode(errors="replace").lstrip()
        with suppress(ValueError):
            return as_object(json.JSONDecoder().raw_decode(text)[0])
        return {}


def _at_its_maker(provider: str, name: str) -> tuple[str, str]:
    """The list has few of OpenRouter's models, which are named MAKER/MODEL."""
    if provider != "openrouter":
        return provider, name
    maker, _, name = name.partition("/")
    return _MAKERS.get(maker, maker), name.replace(".", "-") if is_claude(name) else name


def _number(version: str) -> float:
    return float(version.replace("-", "."))


def _info(provider: str, name: str, facts: Json, listed: bool, like: str = "") -> ModelInfo:
    window = as_count(facts.get("max_input_tokens"))
    most_output = as_count(facts.get("max_output_tokens"))
    return ModelInfo(
        provider,
        name,
        listed=listed,
        like=like,
        window=window or None,
        # Some entries repeat the window here, which would leave no room for the request.
        most_output=most_output if 0 < most_output <= window / 2 else None,
        enforces_schemas=bool(facts.get(_ENFORCES_SCHEMAS.get(provider, ""))),
        sees=bool(facts.get("supports_vision", not listed)),
        caches=bool(facts.get("supports_prompt_caching")),
        searches=bool(facts.get("supports_web_search")),
        efforts=_efforts(like or name, facts),
        adaptive_thinking=bool(facts.get("supports_adaptive_thinking")),
        # This switch has come and gone between versions, so it is not inherited.
        between_tools=bool(facts.get("supports_between_tools_thinking")) and not like,
        prices={key: value for key, value in facts.items() if "cost" in key or "pricing" in key},
        tariff=_tariff(facts),
    )


def _efforts(name: str, facts: Json) -> tuple[str, ...]:
    if not facts.get("supports_reasoning"):
        return ()
    if declared := as_list(facts.get("reasoning_effort_levels")):
        return tuple(effort for effort in EFFORTS if effort in declared)
    takes = {
        effort: facts.get(
            f"supports_{effort}_reasoning_effort", effort in ("low", "medium", "high")
        )
        for effort in EFFORTS
    }
    takes |= {top: True for start, top in _TOP_EFFORTS.items() if name.startswith(start)}
    if is_claude(name) or name.startswith(_WITH_A_SWITCH):
        takes["none"] = not facts.get("thinking_always_on")
    return tuple(effort for effort in EFFORTS if takes[effort])


def cost_of(metered: Metered, prices: Json) -> float | None:
    """In US dollars. None if the list has no price."""
    rates = rates_at(metered.input, prices)
    if _INPUT not in rates:
        return None
    fresh, output = rates[_INPUT], rates.get(_OUTPUT, 0)
    written = rates.get(HOUR_WRITE if metered.cached_for_an_hour else _WRITE)
    reasoning = min(metered.reasoning, metered.output)
    search = as_object(prices.get("search_context_cost_per_query"))
    return (
        max(metered.input - metered.cache_read - metered.cache_written, 0) * fresh
        + metered.cache_read * rates.get(_READ, fresh)
        + metered.cache_written * (written or fresh)
        + (metered.output - reasoning) * output
        + reasoning * (rates.get("output_cost_per_reasoning_token") or output)
        + metered.searches * search.get("search_context_size_medium", _USUAL_SEARCH_PRICE)
    )


def _tariff(prices: Json) -> Tariff | None:
    rates = rates_at(0, prices)
    if not (fresh := rates.get(_INPUT)):
        return None
    tiers = (
        as_list(as_object(tier).get("range")) for tier in as_list(prices.get("tiered_pricing"))
    )
    edges = [int(each[0]) for each in tiers if each]
    edges += (int(found[2]) * 1000 for found in map(_THRESHOLD.fullmatch, prices) if found)
    steps = (
        edge
        for edge in edges
        if edge >= _LEAST_PRICE_STEP
        and rates_at(edge + 1, prices)[_INPUT] >= 1.5 * rates_at(edge - 1, prices)[_INPUT]
    )
    write = rates.get(HOUR_WRITE) or rates.get(_WRITE) or fresh
    return Tariff(rates.get(_READ, fresh), write, rates.get(_OUTPUT, 0), min(steps, default=None))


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


class ListedModel(Frozen):
    name: str
    """As the `model` setting takes it."""
    provider: str
    window: int | None
    input_price: float | None
    """In US dollars for a million tokens."""
    output_price: float | None
    reasoning: tuple[str, ...]
    """The values of the `reasoning` setting that make a difference. Empty if it does not reason."""
    images: bool
    current: bool = False
    """A run would use it now."""


def reachable_models(current: str | None, environ: Mapping[str, str]) -> list[ListedModel]:
    """`current` comes first, whether or not it has a key. This parses all of litellm's list."""
    catalog = Catalog()
    entries = catalog.chat_models()
    providers = {_provider(facts) for facts in entries.values()}
    reached = {provider for provider in providers if _has_credentials(provider, environ)}
    models = _listed(catalog, entries, reached)
    if current is None:
        return models
    info = catalog.look_up(current)
    same = (current, f"{provider_of(current)}/{current}")
    return [_row(current, info, current=True), *(each for each in models if each.name not in same)]


def listed_for(catalog: Catalog, providers: Collection[str]) -> list[ListedModel]:
    return _listed(catalog, catalog.chat_models(), providers)


def _listed(
    catalog: Catalog, entries: Mapping[str, Json], providers: Collection[str]
) -> list[ListedModel]:
    """Those that can call tools, and have not been retired."""
    today, rows = date.today().isoformat(), dict[str, ListedModel]()
    for key, facts in entries.items():
        provider, retired = _provider(facts), as_text(facts.get("deprecation_date"))
        usable = facts.get("supports_function_calling") and not "" < retired <= today
        if provider in providers and usable and not key.startswith("ft:"):
            name = key.removeprefix(f"{provider}/")
            row = _row(f"{provider}/{name}", catalog.describe(provider, name, facts))
            if key == row.name or row.name not in rows:  # a few are there without a prefix too
                rows[row.name] = row
    for default in (each.model for each in PROVIDERS if provider_of(each.model) in providers):
        rows.setdefault(default, _row(default, catalog.look_up(default)))  # such as OpenRouter's
    return [rows[name] for name in sorted(rows)]


def _provider(facts: Json) -> str:
    """The list has a label for each API of a provider, such as `vertex_ai-anthropic_models`."""
    label = as_text(facts.get("litellm_provider"))
    return "vertex_ai" if label.startswith("vertex_ai") else label.removesuffix("_converse")


def _has_credentials(provider: str, environ: Mapping[str, str]) -> bool:
    if login := LOGINS.get(provider):
        return login.token_file(environ).is_file()
    others = _OTHER_CREDENTIALS.get(provider, ())
    return bool(key_variable_in_use(provider, environ) or any(map(environ.get, others)))


def _row(name: str, info: ModelInfo, *, current: bool = False) -> ListedModel:
    rates = rates_at(0, info.prices)
    prices = (rates.get(f"{side}_cost_per_token") for side in ("input", "output"))
    input_price, output_price = (None if p is None else round(p * 1e6, 4) for p in prices)
    return ListedModel(
        name, info.provider, info.window, input_price, output_price, info.levels, info.sees, current
    )
