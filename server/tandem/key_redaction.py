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
    | TANDEM_(HEADERS|KEY_COMMAND)
    """,
    re.VERBOSE | re.IGNORECASE,
)
_NAMED_LIKE_A_KEY = re.compile(r"KEY|TOKEN|SECRET|PASSWORD")
_CREDENTIAL_HEADER = re.compile(r"auth|key|token|secret|pass|cookie|credential|sign", re.IGNORECASE)
_LABEL = re.compile(r"\D{,19}")
# Removing a placeholder such as "none" or "ollama" would damage ordinary text.
_SHORTEST_KEY = 8


def without_keys(environ: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environ.items() if not _PROVIDER_KEY.fullmatch(name)}


def key_values(environ: Mapping[str, str]) -> list[str]:
    keys = {value.strip() for name, value in environ.items() if _PROVIDER_KEY.fullmatch(name)}
    return sorted(key for key in keys if len(key) >= _SHORTEST_KEY)


def values_like_keys(environ: Mapping[str, str]) -> list[str]:
    """Wider than `key_values`, for providers' errors: litellm reads many more variables."""
    values = (value.strip() for name, value in environ.items() if _NAMED_LIKE_A_KEY.search(name))
    return [value for value in values if len(value) >= _SHORTEST_KEY]


def header_secrets(headers: Mapping[str, str]) -> list[str]:
    """The header values to treat as keys.

    A plain label, such as the name of a team or a project, is not one: it may well be a part of
    file names too, and removing it from those would damage the journal.
    """
    found: list[str] = []
    for name, value in headers.items():
        if _CREDENTIAL_HEADER.search(name):
            found += [value.strip(), *value.split()[1:]]  # also without a scheme such as Bearer
        elif not _LABEL.fullmatch(value):
            found.append(value.strip())
    return [value for value in found if len(value) >= _SHORTEST_KEY]


def redact(text: str, keys: Iterable[str]) -> str:
    """`text` without `keys`, whether they stand in it plainly or escaped as in JSON."""
    spellings = {form for key in keys if key for form in (key, json.dumps(key)[1:-1])}
    for spelling in sorted(spellings, key=len, reverse=True):  # one key may contain another
        text = text.replace(spelling, "[key removed]")
    return text
