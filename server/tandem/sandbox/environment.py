"""The variables that a command gets."""

import os
import re
from collections.abc import Mapping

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
_CREDENTIAL = re.compile(
    r"(.*_)?(AUTH|(AUTH)?TOKEN|SECRET|(PG)?PASSWORD|PASSWD|(ACCESS|PRIVATE)_KEY)", re.IGNORECASE
)
# Scrubbing a stand-in such as "none" or "ollama" would mangle ordinary text.
_SHORTEST_KEY = 8

_UNATTENDED = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GH_PAGER": "cat",
    "MANPAGER": "cat",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "TERM": "dumb",
    "NO_COLOR": "1",
}
_SANDBOXED = {
    "TMPDIR": "/tmp",
    "GIT_OPTIONAL_LOCKS": "0",
    # The project is a mount of its own, and its repository may lie above it.
    "GIT_DISCOVERY_ACROSS_FILESYSTEM": "1",
}


def without_keys(environ: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environ.items() if not _PROVIDER_KEY.fullmatch(name)}


def key_values(environ: Mapping[str, str]) -> list[str]:
    """The provider keys, longest first, so that scrubbing one leaves no part of another."""
    keys = {value.strip() for name, value in environ.items() if _PROVIDER_KEY.fullmatch(name)}
    return sorted((key for key in keys if len(key) >= _SHORTEST_KEY), key=len, reverse=True)


def plain_environment() -> dict[str, str]:
    return without_keys(os.environ) | _UNATTENDED


def sandbox_environment() -> dict[str, str]:
    """Nobody approves a sandboxed command, so it gets no other service's token either.

    The few config files that it does get are in their default place.
    """
    kept = {
        name: value
        for name, value in plain_environment().items()
        if not _CREDENTIAL.fullmatch(name) and name != "XDG_CONFIG_HOME"
    }
    return kept | _SANDBOXED
