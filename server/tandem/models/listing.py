"""The models that the present keys reach, for `tandem models` and editors' pickers."""

from collections.abc import Collection, Mapping
from datetime import date

from tandem.frozen import Frozen

from .catalog import Catalog
from .formats.json_values import Json, as_text
from .formats.model_info import ModelInfo
from .logins import LOGINS
from .prices import rates_at
from .providers import PROVIDERS, key_variable_in_use, provider_of

# Providers whose credentials are not in NAME_API_KEY.
_OTHER_CREDENTIALS = {
    "bedrock": ("AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_BEARER_TOKEN_BEDROCK"),
    "vertex_ai": ("GOOGLE_APPLICATION_CREDENTIALS", "VERTEXAI_PROJECT"),
    "together_ai": ("TOGETHER_API_KEY", "TOGETHERAI_API_KEY"),
    "fireworks_ai": ("FIREWORKS_API_KEY",),
}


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
