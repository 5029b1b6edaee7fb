"""An MCP server with a tool for each thing that can go wrong. With `http`, it prints its port."""

import asyncio
import os
import socket
import subprocess
import sys

import uvicorn
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

NAMES = ["spawn", "echo", "fail", "refuse", "picture", "table", "hang", "die", "whoami", "a.b"]
PAGE = 3
DOT = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}


async def list_tools(context, params):
    start = int(params.cursor) if params and params.cursor else 0
    end = start + PAGE
    return types.ListToolsResult(
        tools=[types.Tool(name=name, input_schema=SCHEMA) for name in NAMES[start:end]],
        next_cursor=str(end) if end < len(NAMES) else None,
    )


def saying(text, **fields):
    return types.CallToolResult(content=[types.TextContent(text=text)], **fields)


async def call_tool(context, params):
    match params.name:
        case "fail":
            return saying("No such ticket.", is_error=True)
        case "refuse":
            raise MCPError(types.INVALID_PARAMS, "Not today.")
        case "picture":
            image = types.ImageContent(data="AAAA", mime_type="image/png")
            dot = types.ImageContent(data=DOT, mime_type="image/png")
            caption = types.TextResourceContents(uri="note://1", text="An otter.")
            return types.CallToolResult(
                content=[image, dot, types.EmbeddedResource(resource=caption)]
            )
        case "table":
            return types.CallToolResult(content=[], structured_content={"rows": 2})
        case "hang":
            await asyncio.Event().wait()
        case "die":
            os._exit(1)
        case "spawn":
            sleeper = [sys.executable, "-c", "import time; time.sleep(60)"]
            return saying(str(subprocess.Popen(sleeper, stdout=subprocess.DEVNULL).pid))
        case "whoami" if context.request:
            return saying(context.request.headers["X-Team"])
        case "whoami":
            print("Noise on stderr.", file=sys.stderr, flush=True)
            return saying(" ".join([os.getcwd(), *(os.getenv(name, "-") for name in "ABC")]))
    return saying(f"{params.name}: {params.arguments['text']}")


async def main():
    server = Server(
        "fixture",
        instructions="Feed the otters first.",
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    if "http" in sys.argv:
        listener = socket.create_server(("127.0.0.1", 0))
        print(listener.getsockname()[1], flush=True)
        config = uvicorn.Config(server.streamable_http_app(), log_level="critical")
        await uvicorn.Server(config).serve([listener])
    else:
        async with stdio_server() as streams:
            await server.run(*streams, server.create_initialization_options())


asyncio.run(main())
