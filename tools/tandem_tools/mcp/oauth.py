"""Logging in to a server. The SDK does the OAuth; its tokens are in a private file."""

from functools import partial
from pathlib import Path

from mcp.client.oauth import (
    AuthContext,
    AuthorizationHandler,
    FileOAuthStore,
    OAuthApp,
    RegisteredClient,
    ServerSettings,
    UserAuth,
)

from .._support.http_client import new_client
from .servers import McpServer

_USER = "local"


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
