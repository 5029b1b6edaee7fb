"""Which model to use, and which key it needs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Provider:
    name: str
    variable: str
    """The environment variable that holds its key."""
    model: str
    """The default, if this is the first provider that has a key."""


PROVIDERS = (
    Provider("Anthropic", "ANTHROPIC_API_KEY", "anthropic/claude-sonnet-5-5"),
    Provider("OpenAI", "OPENAI_API_KEY", "openai/gpt-5.5"),
    Provider("Gemini", "GEMINI_API_KEY", "gemini/gemini-2.5-pro"),
    Provider("OpenRouter", "OPENROUTER_API_KEY", "openrouter/anthropic/claude-sonnet-4.5"),
    Provider("DeepSeek", "DEEPSEEK_API_KEY", "deepseek/deepseek-chat"),
    Provider("Mistral", "MISTRAL_API_KEY", "mistral/devstral-latest"),
    Provider("xAI", "XAI_API_KEY", "xai/grok-4.7"),
    Provider("Groq", "GROQ_API_KEY", "groq/openai/gpt-oss-120b"),
)

# The providers that always want a key, and the variables in which litellm looks for it.
_KEY_VARIABLES = {
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "deepseek": ("DEEPSEEK_API_KEY",),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "groq": ("GROQ_API_KEY",),
    "mistral": ("MISTRAL_API_KEY",),
    "openai": ("OPENAI_API_KEY",),
    "openrouter": ("OPENROUTER_API_KEY", "OR_API_KEY"),
    "xai": ("XAI_API_KEY",),
}

NO_MODEL = (
    "No model is set, and no provider key was found. Set one of "
    f"{', '.join(provider.variable for provider in PROVIDERS)}. "
    'For a local server, put model = "openai/NAME" and api_base = "http://localhost:8080/v1" '
    "in Tandem's config.toml."
)


def default_model(environ: Mapping[str, str]) -> str | None:
    return next((each.model for each in PROVIDERS if environ.get(each.variable)), None)


def provider_of(model: str) -> str:
    """The prefix of a litellm name; empty if it has none and the name does not give it away."""
    if "/" in model:
        return model.partition("/")[0]
    if model.startswith("claude-"):
        return "anthropic"
    return "openai" if re.match(r"gpt-|o\d", model) else ""


def missing_key(model: str, api_base: str | None, environ: Mapping[str, str]) -> str | None:
    """The variable to set, if it is surely needed and absent."""
    provider = provider_of(model)
    elsewhere = (environ.get(f"{provider.upper()}_{end}") for end in ("API_BASE", "BASE_URL"))
    return None if api_base or any(elsewhere) else unset_key(provider, environ)


def unset_key(provider: str, environ: Mapping[str, str]) -> str | None:
    """The provider's usual variable, if it has one and no key is set."""
    variables = _KEY_VARIABLES.get(provider, ())
    return variables[0] if variables and not any(map(environ.get, variables)) else None
