"""The direct transport. Connections stay open from one request to the next."""

import asyncio
import os
import ssl
from collections.abc import AsyncGenerator, Callable
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING

from .failure import Failed, Failure, failure_of_response, unreachable
from .formats.assembly import sse_events
from .formats.json_values import Json, parse_object
from .providers import key_variable_in_use
from .routes import Post, Route, Stream

if TYPE_CHECKING:
    import httpx2

_CONNECT_SECONDS = 20
_IDLE_SECONDS = 90
_ASIDE_SECONDS = 2
_ERROR_BYTES = 64_000


class HttpTransport:
    def __init__(self) -> None:
        self._clients: dict[tuple[bool, bool, bool], httpx2.AsyncClient] = {}
        self._lock = asyncio.Lock()
        self._warming: asyncio.Task[None] | None = None

    def warm(self, route: Route) -> None:
        """Load the library while the run waits for the sandbox's probe and for git."""

        async def load() -> None:
            with suppress(Failed):  # the first request reports it
                await self._client_for(route)
            import anyio

            anyio.Event()  # the first loads anyio's back end, which the library uses

        self._warming = self._warming or asyncio.create_task(load())

    @asynccontextmanager
    async def open(self, post: Post, sending: Callable[[], None]) -> AsyncGenerator[Stream]:
        client = await self._client_for(post.route)
        import httpx2

        sending()
        route, headers = post.route, _headers(post)
        try:
            request = client.stream("POST", route.url, content=post.body, headers=headers)
            async with request as response:
                if not response.is_success:
                    raise Failed(await _refusal(response))
                yield Stream(sse_events(response.aiter_bytes()), response.headers.get("server", ""))
        except httpx2.ConnectTimeout:
            why = f"no connection in {_CONNECT_SECONDS} seconds"
            raise Failed(unreachable(route.host, why)) from None
        except (httpx2.ConnectError, httpx2.ProxyError) as error:
            raise Failed(unreachable(route.host, str(error) or type(error).__name__)) from None
        except (httpx2.HTTPError, ssl.SSLError) as error:
            why = str(error) or type(error).__name__
            raise Failed(Failure(f"The connection to {route.host} broke: {why}")) from None
        except httpx2.InvalidURL as error:
            message = f"api_base is not a valid address: {error}"
            raise Failed(Failure(message, should_retry=False)) from None

    async def get(self, post: Post, url: str) -> Json:
        """Ask the server of `post` something else. Empty if it does not answer at once."""
        client = await self._client_for(post.route, aside=True)
        import httpx2

        with suppress(httpx2.HTTPError, ssl.SSLError, TimeoutError):
            async with asyncio.timeout(_ASIDE_SECONDS):
                return parse_object((await client.get(url, headers=_headers(post))).text)
        return {}

    async def close(self) -> None:
        if self._warming:
            await self._warming
        while self._clients:
            await self._clients.popitem()[1].aclose()

    async def _client_for(self, route: Route, *, aside: bool = False) -> "httpx2.AsyncClient":
        """A question aside has its own, since a refusal often closes the connection."""
        kind = route.is_loopback, route.url.startswith("https:"), aside
        async with self._lock:
            if kind not in self._clients:
                try:
                    self._clients[kind] = await asyncio.to_thread(_new_client, *kind[:2])
                except (OSError, ValueError, ImportError) as error:
                    advice = "Check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE."
                    failure = Failure(
                        f"HTTP cannot be set up: {error}. {advice}", should_retry=False
                    )
                    raise Failed(failure) from None
        return self._clients[kind]


def _new_client(loopback: bool, encrypted: bool) -> "httpx2.AsyncClient":
    """Slow: it imports the library, and loads the system's certificates."""
    import httpx2

    needs_certificates = encrypted or not loopback  # a proxy may use TLS where the server does not
    trusts_nobody = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return httpx2.AsyncClient(
        verify=httpx2.create_ssl_context() if needs_certificates else trusts_nobody,
        trust_env=not loopback,  # a proxy cannot reach this machine's own servers
        timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
        limits=httpx2.Limits(keepalive_expiry=_IDLE_SECONDS),
    )


def _headers(post: Post) -> dict[str, str]:
    route = post.route
    headers = {"content-type": "application/json", "user-agent": "tandem"}
    variable = key_variable_in_use(route.provider, os.environ)
    key = post.command_key or (variable and os.environ[variable].strip())
    if key and not (key.isascii() and key.isprintable()):
        raise Failed(Failure("The key has a character that no key can have.", 401))
    if route.format == "messages":
        headers["anthropic-version"] = "2023-06-01"
        is_token = variable == "ANTHROPIC_AUTH_TOKEN" and not post.command_key
        if key and not is_token:
            headers["x-api-key"] = key
        # Gateways differ in where they look for a key that is not Anthropic's.
        for_gateway = route.provider != "anthropic" or (
            post.command_key and not route.is_providers_own
        )
        if key and (is_token or for_gateway):
            headers["authorization"] = f"Bearer {key}"
    elif key:
        headers["authorization"] = f"Bearer {key}"
    return headers | {name.lower(): value for name, value in post.headers.items()}


async def _refusal(response: "httpx2.Response") -> Failure:
    if response.has_redirect_location:  # following it could send the key to another host
        moved = f"The server redirects to {response.headers['location']}. Correct api_base."
        return Failure(moved, response.status_code)
    body = b""
    async for piece in response.aiter_bytes():
        body += piece
        if len(body) > _ERROR_BYTES:
            break
    text = body.decode(errors="replace")
    return failure_of_response(response.status_code, text, response.headers)
