"""An MCP server behind the SDK's own OAuth routes. It prints its port.

GET /expire ends the access tokens, and /revoke-all the refresh tokens too.
"""

import asyncio
import secrets
import socket
import sys
import time

import uvicorn
from mcp.server.auth import provider
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from starlette.responses import Response


class Provider:
    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        if "declines" in sys.argv:
            raise provider.AuthorizeError("access_denied", "The user said no.")
        code = secrets.token_hex()
        fields = params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = provider.AuthorizationCode(
            code=code, scopes=[], expires_at=time.time() + 600, client_id=client.client_id, **fields
        )
        back = str(params.redirect_uri)
        return provider.construct_redirect_uri(back, code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def load_refresh_token(self, client, token):
        return self.refresh.pop(token, None)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def exchange_authorization_code(self, client, *_):
        access, refresh = (f"{kind}-{secrets.token_hex()}" for kind in ("access", "refresh"))
        owner = {"client_id": client.client_id, "scopes": []}
        self.access[access] = provider.AccessToken(token=access, **owner)
        self.refresh[refresh] = provider.RefreshToken(token=refresh, **owner)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    exchange_refresh_token = exchange_authorization_code


async def main():
    listener, tokens = socket.create_server(("127.0.0.1", 0)), Provider()
    port = listener.getsockname()[1]
    path = "/sse" if "sse" in sys.argv else "/mcp"
    if "closed" in sys.argv:  # to new clients; the last argument is the known one's port
        tokens.clients["known"] = OAuthClientInformationFull(
            client_id="known",
            redirect_uris=[f"http://localhost:{sys.argv[-1]}/callback"],
            token_endpoint_auth_method="none",
        )
    auth = AuthSettings(
        issuer_url=f"http://127.0.0.1:{port}",
        resource_server_url=f"http://127.0.0.1:{port}{path}",
        client_registration_options=ClientRegistrationOptions(enabled="closed" not in sys.argv),
        validate_token_resource=False,
    )
    server = MCPServer("vault", auth=auth, auth_server_provider=tokens, log_level="CRITICAL")

    @server.tool()
    def whoami() -> str:
        return f"client {get_access_token().client_id}"

    @server.custom_route("/expire", ["GET"])
    @server.custom_route("/revoke-all", ["GET"])
    async def forget(request):
        tokens.access.clear()
        if request.url.path == "/revoke-all":
            tokens.refresh.clear()
        return Response()

    app = server.sse_app() if "sse" in sys.argv else server.streamable_http_app()
    print(port, flush=True)
    await uvicorn.Server(uvicorn.Config(app, log_level="critical")).serve([listener])


asyncio.run(main())
