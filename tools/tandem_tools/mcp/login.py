"""`tandem mcp login`: the one place where a browser is opened."""

from pathlib import Path

from mcp import Client
from mcp.client.oauth import (
    Challenge,
    OAuthError,
    PreRegistrationRequiredError,
    UserAuth,
    authorize_in_browser,
)

from ..contract import ToolError
from .failures import cause, innermost
from .oauth import auth_for
from .servers import McpServer
from .transports import remote_transports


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
