"""The MCP servers of the settings: starting them for a chat, trying them, and logging in."""

import os
from collections.abc import Sequence

from tandem.config.settings import Settings
from tandem.errors import ConfigError
from tandem.key_redaction import without_keys
from tandem.wording import counted, listed
from tandem_tools.mcp.servers import McpServer, McpServers

from .project import Project


def mcp_servers(project: Project) -> McpServers:
    return McpServers(project.root, without_keys(os.environ), project.user_paths.mcp_logins)


def enabled_servers(settings: Settings) -> list[McpServer]:
    return [
        McpServer(name, **each.model_dump(exclude={"disabled", "oauth"}), **each.oauth.model_dump())
        for name, each in settings.mcp.items()
        if not each.disabled
    ]


async def try_server(project: Project, server: McpServer) -> tuple[bool, str]:
    """Whether it works as it is set up, and what to tell the user."""
    return await _try(project, server, unused_keys([server]))


async def _try(project: Project, server: McpServer, known: Sequence[str] = ()) -> tuple[bool, str]:
    problems = [*known]
    servers = mcp_servers(project)
    try:
        tools = await servers.tools([server], problems.append)
    finally:
        await servers.close()
    if problems:
        return False, " ".join(problems)
    return True, f"MCP server {server.name!r} has {counted(len(tools), 'tool')}."


async def log_in(project: Project, name: str) -> tuple[bool, str]:
    """Opens the browser, and then tries the server."""
    from tandem_tools.mcp.transports import log_in

    config = project.config()
    servers = {server.name: server for server in enabled_servers(config.settings)}
    if name not in servers:
        known = f" The servers are: {listed([*servers])}." if servers else ""
        untrusted = {".mcp.json", "mcp"} & set(config.ignored)
        advice = " This project's own count once you run `tandem trust`." if untrusted else ""
        raise ConfigError(f"There is no enabled MCP server {name}.{known}{advice}")
    await log_in(servers[name], project.user_paths.mcp_logins)
    return await _try(project, servers[name])  # keys that have no effect do not make it a failure


def unused_keys(servers: Sequence[McpServer]) -> list[str]:
    return list(filter(None, map(_unused_keys, servers)))


def _unused_keys(server: McpServer) -> str:
    """A note on the keys of the other transport, if there are any."""
    if server.command:
        oauth = server.client_id or server.callback_port or server.scopes
        kind, others = "a command", {"headers": server.headers, "oauth": oauth}
    else:
        kind, others = "a url", {"args": server.args, "env": server.env, "cwd": server.cwd != "."}
    keys = listed([key for key, is_set in others.items() if is_set])
    return keys and f"MCP server {server.name!r} has {kind}, so these keys have no effect: {keys}."
