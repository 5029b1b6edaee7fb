"""Tools from MCP servers."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from .._support.lazy_import import preload
from ..external import ExternalTool, keep_apart

START_SECONDS = 20.0


@dataclass(frozen=True)
class McpServer:
    """A program to start and talk to on stdio, or else the URL of a streamable HTTP server."""

    name: str
    command: str | None = None
    args: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict[str, str], repr=False)
    url: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict[str, str], repr=False)


@asynccontextmanager
async def connect(
    servers: Sequence[McpServer],
    *,
    cwd: Path,
    environ: Mapping[str, str],
    warn: Callable[[str], None],
    start_seconds: float = START_SECONDS,
) -> AsyncGenerator[list[ExternalTool]]:
    """The servers' tools, sorted by name, for one run. A server that fails only warns."""
    if not servers:
        yield []
        return
    await preload("tandem_tools.mcp.connection")
    from .connection import Connection

    connections = [Connection(server, cwd, environ, warn) for server in servers]
    try:
        offers = await asyncio.gather(*(each.open(start_seconds) for each in connections))
        tools = sorted((tool for offer in offers for tool in offer), key=lambda tool: tool.name)
        keep_apart(tools)
        yield tools
    finally:
        # Shielded, since a server is left running if its shutdown is interrupted.
        await asyncio.shield(asyncio.gather(*(each.close() for each in connections)))
