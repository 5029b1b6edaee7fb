"""The three ways to reach a server, and logging in to one.

The SDK does the OAuth, and its tokens are in a private file. Only `log_in` opens a browser.
"""

import asyncio
import os
import shlex
import signal
import sys
import uuid
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TextIO, cast

import httpx2
import psutil
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.oauth import (
    AuthContext,
    AuthorizationHandler,
    AuthorizationRequiredError,
    Challenge,
    FileOAuthStore,
    OAuthApp,
    OAuthError,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    UserAuth,
    authorize_in_browser,
)
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from ..contract import ToolError, clip
from ..web.download import new_client
from .servers import McpServer

# Not `TANDEM_…`: a Tandem that the server starts would read that as a setting.
_MARK = "MCP_CONNECTION_OF_TANDEM"

_USER = "local"


def remote_transports(server: McpServer, auth: httpx2.Auth | None) -> Iterator[Any]:
    """To try in turn. A server that refuses streamable HTTP may speak the older SSE."""
    if server.type != "sse":
        yield _over_http(server, auth)
    if server.type != "http":
        yield _over_sse(server, auth)


async def _http_client(server: McpServer, auth: httpx2.Auth | None) -> httpx2.AsyncClient:
    # The callers limit the time.
    return await asyncio.to_thread(new_client, headers=server.headers, auth=auth, timeout=None)


@asynccontextmanager
async def _over_sse(server: McpServer, auth: httpx2.Auth | None) -> AsyncGenerator[Any]:
    http = await _http_client(server, auth)

    def client(headers: object = None, timeout: object = None, auth: object = None) -> Any:
        return http

    async with sse_client(server.url or "", httpx_client_factory=client) as streams:
        yield streams


@asynccontextmanager
async def _over_http(server: McpServer, auth: httpx2.Auth | None) -> AsyncGenerator[Any]:
    url, http = server.url or "", await _http_client(server, auth)
    async with (
        http,
        streamable_http_client(url, http_client=http, keep_open_on_network_error=True) as streams,
    ):
        yield streams


@asynccontextmanager
async def over_stdio(
    server: McpServer, cwd: Path, environ: Mapping[str, str], stderr: TextIO
) -> AsyncGenerator[Any]:
    """Also ends what the server started, which the SDK does only if the server itself lingers."""
    mark = uuid.uuid4().hex
    parameters = StdioServerParameters(
        command=server.command or "",
        args=list(server.args),
        env={**environ, "CLAUDE_PROJECT_DIR": str(cwd), **server.env, _MARK: mark},
        cwd=cwd / server.cwd,
    )
    leader = None
    try:
        async with stdio_client(parameters, stderr) as streams:
            leader = await asyncio.to_thread(_child_marked, mark)
            yield streams
    finally:
        # The leader has exited by now, so any process with its pid is unrelated.
        if sys.platform != "win32" and leader and not psutil.pid_exists(leader):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(leader, signal.SIGKILL)


def _child_marked(mark: str) -> int | None:
    """The SDK does not tell which process it started."""
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if child.environ().get(_MARK) == mark:
                return child.pid
    return None


def auth_for(
    server: McpServer, logins: Path, handler: AuthorizationHandler | None
) -> UserAuth | None:
    """It sends and renews the stored tokens. With no `handler`, it never opens a browser."""
    url = server.url
    if url is None or "authorization" in map(str.lower, server.headers):
        return None
    store = FileOAuthStore(logins, encryption_key=None)
    app = partial(OAuthApp, "Tandem", store=store, http_client_factory=new_client)
    known: list[ServerSettings] = []

    async def settings(context: AuthContext) -> ServerSettings:
        if not known:
            client = None
            if server.client_id:
                found = await app().auth(url, user_id=_USER).discover()
                client = RegisteredClient(
                    issuer=found.authorization_server.issuer, client_id=server.client_id
                )
            known.append(_settings(server, client))
        return known[0]

    return app(authorization_handler=handler, server_settings=settings).auth(url, user_id=_USER)


def _settings(server: McpServer, client: RegisteredClient | None) -> ServerSettings:
    port = server.callback_port
    return ServerSettings(
        client=client,
        scopes=server.scopes.split() or None,
        # The address that such a client was registered with for Claude Code.
        redirect_uri=f"http://localhost:{port}/callback" if port else None,
        allow_fixed_redirect_uri=bool(port),
    )


async def log_in(server: McpServer, logins: Path) -> None:
    """Replaces any earlier log-in, once the new one has worked. Raises `ToolError`."""
    asked = False

    async def in_browser(auth: UserAuth, challenge: Challenge | None) -> None:
        nonlocal asked
        asked = True
        await authorize_in_browser(auth, challenge)

    auth = auth_for(server, logins, in_browser)
    if auth is None:
        how = "has its own Authorization header" if server.url else "is a local program"
        raise ToolError(f"The MCP server {server.name} {how}, so there is no log-in to do.")
    try:
        # Only the server's refusal may say where to log in, and for which scopes.
        await _connect(server, auth)
        if not asked:
            await auth.authorize()
    except Exception as error:
        why = cause(error)
        if isinstance(innermost(error), PreRegistrationRequiredError):
            why = "it takes only registered clients. Set oauth.client_id, or a token in headers"
        raise ToolError(f"The log-in to {server.name} failed: {why}") from error


async def _connect(server: McpServer, auth: UserAuth) -> None:
    failures: list[Exception] = []
    for transport in remote_transports(server, auth):
        try:
            async with Client(transport, cache=None):
                return
        except Exception as error:
            if isinstance(innermost(error), OAuthError):
                raise
            failures.append(error)
    raise failures[0]


def innermost(error: BaseException) -> BaseException:
    if isinstance(error, BaseExceptionGroup):
        return innermost(cast(BaseExceptionGroup[BaseException], error).exceptions[0])
    return error


def cause(error: BaseException, server: str = "") -> str:
    error = innermost(error)
    if server and isinstance(error, AuthorizationRequiredError):
        return f"it needs a log-in: run `tandem mcp login {shlex.quote(server)}`"
    return clip(" ".join(str(error).split()) or type(error).__name__, 1_000)
