"""Keeping the model providers' keys out of commands, logs and everything that is stored."""

import json
import re
from collections.abc import Iterable, Mapping

_PROVIDER_KEY = re.compile(
    r"""
      (.*_)? API_?KEY (_.*)?
    | (ANTHROPIC|AZURE|CLAUDE|CLARIFAI|COHERE|DATABRICKS|FIREWORKS|GEMINI|GIGACHAT|HUGGING_?FACE
       |HF|LITELLM|NLP_CLOUD|OLLAMA|OPENAI|OPENROUTER|REPLICATE|SNOWFLAKE|TOGETHER(AI)?|VERTEX(AI)?
       |WATSONX|WX)
      _(.*_)? (KEY|TOKEN|SECRET|PASSWORD|JWT|PAT|CREDENTIALS)
    | AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN|BEARER_TOKEN_BEDROCK)
    """,
    re.VERBOSE | re.IGNORECASE,
)
# Removing a placeholder such as "none" or "ollama" would damage ordinary text.
_SHORTEST_KEY = 8


def without_keys(environ: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environ.items() if not _PROVIDER_KEY.fullmatch(name)}


def key_values(environ: Mapping[str, str]) -> list[str]:
    keys = {value.strip() for name, value in environ.items() if _PROVIDER_KEY.fullmatch(name)}
    return sorted(key for key in keys if len(key) >= _SHORTEST_KEY)


def redact(text: str, keys: Iterable[str]) -> str:
    """`text` without `keys`, whether they stand in it plainly or escaped as in JSON."""
    spellings = {form for key in keys if key for form in (key, json.dumps(key)[1:-1])}
    for spelling in sorted(spellings, key=len, reverse=True):  # one key may contain another
        text = text.replace(spelling, "[key removed]")
    return text
