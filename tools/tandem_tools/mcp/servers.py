"""Tools from MCP servers."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from ..external import ExternalTool, keep_apart
from ..lazy_import import preload

if TYPE_CHECKING:
    from .connection import Connection

START_SECONDS = 20.0


@dataclass(frozen=True)
class McpServer:
    """A program to start and talk to on stdio, or else the URL of a server."""

    name: str
    command: str | None = None
    args: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict[str, str], repr=False)
    url: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict[str, str], repr=False)
    type: str | None = None
    """For a URL: "http" or "sse". If it is not known, they are tried in that order."""
    cwd: str = "."
    timeout: float | None = None
    """For a call, in seconds, if not the usual limit. If it is longer, for the start too."""
    client_id: str | None = None
    callback_port: int | None = None
    scopes: str = ""


class McpServers:
    """One chat's servers. They keep running between its runs, so their state lasts."""

    def __init__(
        self,
        cwd: Path,
        environ: Mapping[str, str],
        logins: Path,
        start_seconds: float = START_SECONDS,
    ) -> None:
        """`logins` is the folder for OAuth tokens."""
        self._logins = logins
        self._cwd, self._environ, self._start_seconds = cwd, environ, start_seconds
        self._connections: list[Connection] = []

    @property
    def in_use(self) -> bool:
        return bool(self._connections)

    @property
    def instructions(self) -> dict[str, str]:
        """By server, in order of name. `tools` must have been called."""
        ordered = sorted(self._connections, key=lambda each: each.server.name)
        return {each.server.name: each.instructions for each in ordered if each.instructions}

    async def tools(
        self, servers: Sequence[McpServer], warn: Callable[[str], None]
    ) -> list[ExternalTool]:
        """The tools of `servers`, sorted by name. A server that fails only warns.

        One that has died, or whose settings have changed, is started again.
        """
        working = await asyncio.gather(*(each.still_works() for each in self._connections))
        reused = [
            connection
            for connection, works in zip(self._connections, working, strict=True)
            if works and connection.server in servers
        ]
        await self._close_all_but(reused)
        if missing := [
            each for each in servers if all(each != connection.server for connection in reused)
        ]:
            await preload("tandem_tools.mcp.connection")
            from .connection import Connection

            new = [
                Connection(
                    server, self._cwd, self._environ, self._logins, self._start_seconds, warn
                )
                for server in missing
            ]
            self._connections += new
            await asyncio.gather(*(each.open() for each in new))
        return self._offered()

    async def tools_if_changed(self) -> list[ExternalTool] | None:
        """All the tools, if a server has said since the last call that its own have changed."""
        changed = [each for each in self._connections if each.has_changed]
        if changed and any(await asyncio.gather(*(each.still_works() for each in changed))):
            return self._offered()
        return None

    def _offered(self) -> list[ExternalTool]:
        offered = (tool for connection in self._connections for tool in connection.tools())
        tools = sorted(offered, key=lambda tool: tool.name)
        keep_apart(tools)
        return tools

    async def close(self) -> None:
        await self._close_all_but([])

    async def _close_all_but(self, reused: "list[Connection]") -> None:
        ending = [each for each in self._connections if each not in reused]
        self._connections = [*reused]
        if ending:  # shielded, since a server is left running if its shutdown is interrupted
            await asyncio.shield(asyncio.gather(*(each.close() for each in ending)))
