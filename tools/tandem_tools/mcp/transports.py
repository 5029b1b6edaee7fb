"""The three ways to reach a server."""

import asyncio
import os
import signal
import sys
import uuid
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

import httpx2
import psutil
from mcp import StdioServerParameters, stdio_client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from .._support.http_client import new_client
from .servers import McpServer

# Not `TANDEM_…`: a Tandem that the server starts would read that as a setting.
_MARK = "MCP_CONNECTION_OF_TANDEM"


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
