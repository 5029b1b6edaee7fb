"""The providers that Tandem knows: their keys and log-ins, and what a model's name gives away."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from tandem.core.ports import ModelError
from tandem.frozen import Frozen


class Provider(Frozen):
    name: str
    variable: str
    """The environment variable that holds its key."""
    model: str
    """The default, if this is the first provider that has a key."""


PROVIDERS = (
    Provider("Anthropic", "ANTHROPIC_API_KEY", "anthropic/claude-sonnet-5-6"),
    Provider("OpenAI", "OPENAI_API_KEY", "openai/gpt-6.2-sol"),
    Provider("Gemini", "GEMINI_API_KEY", "gemini/gemini-3.8-flash"),
    Provider("OpenRouter", "OPENROUTER_API_KEY", "openrouter/anthropic/claude-sonnet-5.5"),
    Provider("DeepSeek", "DEEPSEEK_API_KEY", "deepseek/deepseek-v4-pro"),
    Provider("Mistral", "MISTRAL_API_KEY", "mistral/mistral-large-4"),
    Provider("xAI", "XAI_API_KEY", "xai/grok-4.7"),
    Provider("Groq", "GROQ_API_KEY", "groq/openai/gpt-oss-120b"),
)

_ALWAYS_WANT_A_KEY = {"cerebras", *(each.model.partition("/")[0] for each in PROVIDERS)}
_OTHER_KEY_VARIABLES = {
    "anthropic": ("ANTHROPIC_AUTH_TOKEN",),
    "gemini": ("GOOGLE_API_KEY",),
    "openrouter": ("OR_API_KEY",),
}
_OPENAI_HEADERS = {
    "OPENAI_ORGANIZATION": "openai-organization",  # litellm's name for the next
    "OPENAI_ORG_ID": "openai-organization",
    "OPENAI_PROJECT_ID": "openai-project",
}
ANTHROPIC_HEADERS = "ANTHROPIC_CUSTOM_HEADERS"

NO_MODEL = (
    "No model is set, and no provider key was found. Use /setup in `tandem chat`, or set one of "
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


def is_openai_model(model: str) -> bool:
    """Whether OpenAI made it, whoever serves it. The prefix `openai/` alone does not say so."""
    return bool(re.search(r"(^|[/:]|openai\.)(gpt-|o\d+(-|$)|codex-)", model.lower()))


def is_claude(model: str) -> bool:
    return "claude" in model.lower()


def is_mistral_model(model: str) -> bool:
    """Whether Mistral made it, whoever serves it. Its names all end alike."""
    return bool(re.search(r"[sx]tral(?![a-z])", model.lower()))


def key_variables(provider: str) -> tuple[str, ...]:
    """Where the provider's key is looked for, in order."""
    if not provider:
        return ()
    return (f"{provider.upper()}_API_KEY", *_OTHER_KEY_VARIABLES.get(provider, ()))


def key_variable_in_use(provider: str, environ: Mapping[str, str]) -> str | None:
    return next((name for name in key_variables(provider) if environ.get(name)), None)


def headers_in(provider: str, environ: Mapping[str, str]) -> dict[str, str]:
    """Those that the provider's own library takes from the environment. Raises `ModelError`."""
    if provider == "openai":
        values = {name: environ.get(name, "").strip() for name in _OPENAI_HEADERS}
        return {_OPENAI_HEADERS[name]: value for name, value in values.items() if value}
    lines = environ.get(ANTHROPIC_HEADERS, "").splitlines() if provider == "anthropic" else []
    headers: dict[str, str] = {}
    for line in filter(None, map(str.strip, lines)):
        if not (found := re.fullmatch(r"([\w-]+) *: *([ -~]*)", line, re.ASCII)):
            raise ModelError(f"Each line of {ANTHROPIC_HEADERS} must have the form `Name: value`.")
        headers[found[1].lower()] = found[2]
    return headers


def address_in(provider: str, environ: Mapping[str, str]) -> str | None:
    """The server that the environment puts in place of the provider's own."""
    return (variable := address_variable(provider, environ)) and environ[variable]


def address_variable(provider: str, environ: Mapping[str, str]) -> str | None:
    names = (f"{provider.upper()}_{end}" for end in ("BASE_URL", "API_BASE"))
    return next(filter(environ.get, names), None)


def missing_key(model: str, api_base: str | None, environ: Mapping[str, str]) -> str | None:
    """The variable to set, if it is surely needed and absent."""
    provider = provider_of(model)
    return None if api_base or address_in(provider, environ) else unset_key(provider, environ)


def unset_key(provider: str, environ: Mapping[str, str]) -> str | None:
    """The provider's usual variable, if it always wants a key and none is set."""
    if provider in _ALWAYS_WANT_A_KEY and not key_variable_in_use(provider, environ):
        return key_variables(provider)[0]
    return None


class Login(Frozen):
    """A provider that takes a device log-in in place of a key, and where litellm keeps it."""

    provider: str
    folder_variable: str
    file_variable: str
    usual_file: str

    def token_file(self, environ: Mapping[str, str]) -> Path:
        usual_folder = os.path.expanduser(f"~/.config/litellm/{self.provider}")
        folder = environ.get(self.folder_variable, usual_folder)
        return Path(folder, environ.get(self.file_variable, self.usual_file))


LOGINS = {
    login.provider: login
    for login in (
        Login(
            "github_copilot",
            "GITHUB_COPILOT_TOKEN_DIR",
            "GITHUB_COPILOT_ACCESS_TOKEN_FILE",
            "access-token",
        ),
        Login("chatgpt", "CHATGPT_TOKEN_DIR", "CHATGPT_AUTH_FILE", "auth.json"),
    )
}
