"""Windows, prices and abilities, from the list that ships with litellm.

litellm is not imported. The list is 5 MB, so a look-up parses only the entries that it needs.
"""

import json
import re
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from .formats.json_values import Json, as_count, as_list, as_object, as_text
from .formats.model_info import EFFORTS, ModelInfo
from .providers import is_claude, provider_of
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
        listed = listed or self._at_its_maker(provider, name)
        return _info(provider, name, self._by_family(model) | listed, bool(listed))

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

    def _at_its_maker(self, provider: str, name: str) -> Json:
        """The list has few of OpenRouter's models, which are named MAKER/MODEL."""
        if provider != "openrouter":
            return {}
        maker, _, name = name.partition("/")
        maker = {"google": "gemini", "x-ai": "xai", "mistralai": "mistral"}.get(maker, maker)
        return self._listed(maker, name.replace(".", "-") if is_claude(name) else name)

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


def _info(provider: str, name: str, facts: Json, listed: bool) -> ModelInfo:
    window = as_count(facts.get("max_input_tokens"))
    most_output = as_count(facts.get("max_output_tokens"))
    return ModelInfo(
        provider,
        name,
        listed=listed,
        window=window or None,
        # Some entries repeat the window here, which would leave no room for the request.
        most_output=most_output if 0 < most_output <= window / 2 else None,
        enforces_schemas=bool(facts.get(_ENFORCES_SCHEMAS.get(provider, ""))),
        sees=bool(facts.get("supports_vision", not listed)),
        caches=bool(facts.get("supports_prompt_caching")),
        efforts=_efforts(name, facts),
        adaptive_thinking=bool(facts.get("supports_adaptive_thinking")),
        between_tools=bool(facts.get("supports_between_tools_thinking")),
        prices={key: value for key, value in facts.items() if "cost" in key or "pricing" in key},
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
    if is_claude(name) or name.startswith(_WITH_A_SWITCH):
        takes["none"] = not facts.get("thinking_always_on")
    return tuple(effort for effort in EFFORTS if takes[effort])
