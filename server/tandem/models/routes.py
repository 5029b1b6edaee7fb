"""How a model is reached: in which format, at which address, and whether through litellm."""

import ipaddress
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import field
from typing import Literal, Protocol
from urllib.parse import urlsplit

from tandem.core.ports import ModelError
from tandem.frozen import Frozen

from .formats.json_values import Json
from .providers import address_variable

Format = Literal["chat", "responses", "messages"]
Api = Literal["auto", "litellm"] | Format

_PATHS: dict[Format, str] = {
    "chat": "/chat/completions",
    "responses": "/responses",
    "messages": "/v1/messages",
}
# The providers that are spoken to directly. None: the user runs the server, and says where.
_ADDRESSES = {
    "anthropic": "https://api.anthropic.com",
    "cerebras": "https://api.cerebras.ai/v1",
    "deepseek": "https://api.deepseek.com",
    "groq": "https://api.groq.com/openai/v1",
    "hosted_vllm": None,
    "llamafile": "http://127.0.0.1:8080/v1",
    "lm_studio": None,
    "mistral": "https://api.mistral.ai/v1",
    "openai": "https://api.openai.com/v1",
    "openrouter": "https://openrouter.ai/api/v1",
    "xai": "https://api.x.ai/v1",
}
DIRECT_PROVIDERS = frozenset(_ADDRESSES)


class Route(Frozen):
    provider: str
    format: Format
    base: str | None
    """None only through litellm, which then knows the address."""
    via_litellm: bool = False

    @property
    def url(self) -> str:
        parts = urlsplit(self.base or "")
        path = parts.path.rstrip("/").removesuffix(_PATHS[self.format])
        if self.format == "messages":
            path = path.removesuffix("/v1")
        return parts._replace(path=path + _PATHS[self.format]).geturl()

    @property
    def host(self) -> str:
        """For messages: with the port, and without any password."""
        return urlsplit(self.base or "").netloc.rpartition("@")[2]

    @property
    def is_loopback(self) -> bool:
        name = (urlsplit(self.base or "").hostname or "").rstrip(".")
        try:
            address = ipaddress.ip_address(name)
        except ValueError:
            return name == "localhost" or name.endswith(".localhost")
        return address.is_loopback or address.is_unspecified

    @property
    def is_providers_own(self) -> bool:
        own = _ADDRESSES.get(self.provider)
        return self.base is None or (own is not None and urlsplit(own).netloc == self.host)


def choose_route(
    provider: str, api: Api, api_base: str | None, environ: Mapping[str, str]
) -> Route:
    if api_base:
        _check_address(api_base, "api_base")
    if api == "litellm" or (api == "auto" and provider not in _ADDRESSES):
        # litellm's chat format reorders Anthropic's blocks, which breaks their signatures.
        format = "messages" if provider == "anthropic" else "chat"
        return Route(provider, format, api_base, via_litellm=True)
    base = api_base or _ADDRESSES.get(provider)
    if not api_base and (variable := address_variable(provider, environ)):
        base = environ[variable]
        _check_address(base, variable)
    if base is None:
        raise ModelError("The address of this model's server is not known. Set api_base.")
    if api != "auto":
        return Route(provider, api, base)
    if provider == "anthropic":
        return Route(provider, "messages", base)
    chat = Route(provider, "chat", base)
    # These two hand their reasoning back only in Responses.
    if provider == "xai" or (provider == "openai" and chat.is_providers_own):
        return Route(provider, "responses", base)
    return chat


def _check_address(base: str, source: str) -> None:
    """No message quotes the address, which may hold a password."""
    if not base.lower().startswith(("http://", "https://")):
        raise ModelError(f"{source} must start with http:// or https://.")
    try:
        _ = urlsplit(base).port
    except ValueError as error:
        raise ModelError(f"{source} is not a valid address: {error}.") from None


class Post(Frozen):
    route: Route
    body: bytes
    """JSON, in the route's format."""
    headers: Mapping[str, str] = field(repr=False)
    """The user's and the format's. The transport adds the key."""
    command_key: str | None = field(default=None, repr=False)
    """From `key_command`. It takes the place of the key in the environment."""


class Stream(Frozen):
    events: AsyncIterator[Json]
    server: str = ""
    """The response's Server header, if the transport can tell."""


class Transport(Protocol):
    """What the two transports, direct HTTP and litellm's worker, have in common."""

    def open(self, post: Post, sending: Callable[[], None]) -> AbstractAsyncContextManager[Stream]:
        """Raises `Failed`, as the stream may. Leaving the context hangs up.

        `sending` is called once the transport has started up, so that this is not timed.
        """
        ...
