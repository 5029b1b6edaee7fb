"""One server's connection, from its start to its end."""

import asyncio
import base64
import binascii
import json
import logging
import os
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TextIO, cast

import anyio
from mcp import Client, types
from mcp.client.oauth import OAuthError
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from ..contract import Image, Json, Result, ToolError, clip
from ..external import DESCRIPTION_BYTES, ExternalTool
from ..images import prepare_image
from .servers import McpServer
from .transports import auth_for, cause, innermost, over_stdio, remote_transports

MAX_PAGES = 100
CHECK_SECONDS = 10
STDERR_TAIL_BYTES = 300

# Without a handler, Python prints the SDK's tracebacks over Tandem's own output.
logging.getLogger("mcp").addHandler(logging.NullHandler())

MOST_IMAGES = 8
_RECONNECTED = "The server had to be connected again, so it may have lost its state."


class Connection:
    """Runs in its own task, since the SDK's cancel scopes cancel the task that entered them."""

    def __init__(
        self,
        server: McpServer,
        cwd: Path,
        environ: Mapping[str, str],
        logins: Path,
        start_seconds: float,
        warn: Callable[[str], None],
    ) -> None:
        self.server = server
        self.has_changed = False
        """Its tools may no longer be those that were listed."""
        self._start_seconds = max(start_seconds, server.timeout or 0)
        self._is_lost = False
        self._reopening = asyncio.Lock()
        self._cwd = cwd
        self._environ = environ
        self._logins = logins
        self._warn = warn
        self._warned = False
        self._client: Client | None = None
        self._listed: list[types.Tool] = []
        self._settled = asyncio.Event()
        # `Task.cancel` would cut the SDK's shutdown short; this kind of cancelling does not.
        self._scope = anyio.CancelScope()
        self._task: asyncio.Task[None] | None = None

    async def open(self) -> None:
        self._settled, self._scope = asyncio.Event(), anyio.CancelScope()
        self._client, self._task = None, asyncio.create_task(self._run())
        try:
            await asyncio.wait_for(self._settled.wait(), self._start_seconds)
        except TimeoutError:
            self._report(
                f"did not start within {self._start_seconds:g} s. Its `timeout` can give it longer."
            )
            self._scope.cancel()

    def tools(self) -> list[ExternalTool]:
        client = self._client
        return [self._offer(client, tool) for tool in self._listed] if client else []

    @property
    def instructions(self) -> str:
        """What the server says about using its tools."""
        text = self._client.instructions if self._client and self._listed else None
        return clip((text or "").strip(), DESCRIPTION_BYTES)

    async def still_works(self) -> bool:
        """Asks for the tools again, since they may have changed too."""
        if not (client := self._live_client()):
            return False
        self.has_changed = False
        try:
            self._listed = await asyncio.wait_for(_list_tools(client), CHECK_SECONDS)
        except Exception:
            return False
        return True

    async def close(self) -> None:
        self._scope.cancel()
        if self._task:
            await self._task

    def _live_client(self) -> Client | None:
        return self._client if self._task and not (self._task.done() or self._is_lost) else None

    async def _reopen(self, lost: Client | None) -> Client:
        async with self._reopening:
            now = self._live_client()
            if now is None or now is lost:  # else a call beside this one has done it
                await asyncio.shield(self.close())
                self._is_lost, self.has_changed = False, True
                await self.open()
        if not (client := self._live_client()):
            raise ConnectionError("the connection is lost, and cannot be made again")
        return client

    async def _run(self) -> None:
        try:
            with tempfile.TemporaryFile("w+", errors="replace") as stderr, self._scope:
                await self._serve(cast(TextIO, stderr))
        except Exception as error:
            self._report(f"is not available: {cause(error)}")
        finally:
            self._settled.set()

    async def _serve(self, stderr: TextIO) -> None:
        server = self.server
        if server.url and not server.command:
            transports = remote_transports(server, auth_for(server, self._logins, None))
        else:
            transports = [over_stdio(server, self._cwd, self._environ, stderr)]
        causes: list[str] = []
        for transport in transports:
            try:
                await self._stay_connected(transport)
            except Exception as error:
                causes.append(cause(error, server.name))
                if self._client or isinstance(innermost(error), OAuthError):
                    causes = causes[-1:]
                    break
        raise ConnectionError(f"{causes[0]}{_stderr_tail(stderr)}")

    async def _stay_connected(self, transport: Any) -> None:
        # Skip output schema checks: a failed check would only hide the result from the model.
        async with Client(
            transport,
            cache=None,
            validate_tool_results=False,
            list_roots_callback=self._roots,
            message_handler=self._notified,
        ) as client:
            self._listed = await _list_tools(client)
            self._client = client
            self._settled.set()
            if _announces_changes(client):
                with suppress(Exception):  # older versions of the protocol notify unasked
                    async with client.listen(tools_list_changed=True) as changes:
                        async for _ in changes:
                            self.has_changed = True
            await anyio.sleep_forever()

    async def _notified(self, message: object) -> None:
        self.has_changed |= isinstance(message, types.ToolListChangedNotification)

    async def _roots(self, context: object) -> types.ListRootsResult:
        """Servers that work on files ask which folder they may use."""
        return types.ListRootsResult.model_validate({"roots": [{"uri": self._cwd.as_uri()}]})

    def _offer(self, client: Client, tool: types.Tool) -> ExternalTool:
        return ExternalTool(
            f"mcp__{self.server.name}__{tool.name}",
            tool.description or "",
            tool.input_schema,
            partial(self._call, tool.name),
            server=self.server.name,
            own_timeout=self.server.timeout is not None,
            may_get_others=_announces_changes(client),
        )

    async def _call(self, tool: str, arguments: Json) -> Result:
        why = f"it gave no answer in {self.server.timeout or 0:g} s"
        try:
            with anyio.move_on_after(self.server.timeout):
                if client := self._live_client():
                    with suppress(SessionNotFoundError):  # it has not run, so it can be sent again
                        return await _result(client, tool, arguments)
                result = await _result(await self._reopen(client), tool, arguments)
                return result.noting(_RECONNECTED)
        except ConnectionClosedError as error:
            self._is_lost = True
            self._report(f"stopped answering: {cause(error)}")
            why = "the connection is lost, and the call's outcome is unknown"
        except Exception as error:
            why = cause(error, self.server.name)
            if isinstance(innermost(error), OAuthError):
                self._report(f"refused a call: {why}")
        raise ToolError(f"MCP server {self.server.name!r} failed: {why}")

    def _report(self, problem: str) -> None:
        if not self._warned:
            self._warned = True
            self._warn(f"MCP server {self.server.name!r} {problem}")


def _announces_changes(client: Client) -> bool:
    tools = client.server_capabilities.tools
    return bool(tools and tools.list_changed)


async def _result(client: Client, tool: str, arguments: Json) -> Result:
    return await asyncio.to_thread(result_of, await client.call_tool(tool, arguments))


async def _list_tools(client: Client) -> list[types.Tool]:
    if client.server_capabilities.tools is None:
        return []
    tools: dict[str, types.Tool] = {}
    cursor = None
    for _ in range(MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools |= {tool.name: tool for tool in page.tools}
        if not (cursor := page.next_cursor):
            return list(tools.values())
    raise ValueError(f"its list of tools did not end after {MAX_PAGES} pages")


def _stderr_tail(stderr: TextIO) -> str:
    size = stderr.buffer.seek(0, os.SEEK_END)
    stderr.buffer.seek(max(size - STDERR_TAIL_BYTES, 0))
    words = " ".join(stderr.buffer.read().decode(errors="replace").split())
    return f" (it printed: {words})" if words else ""


def result_of(reply: types.CallToolResult) -> Result:
    """Blocks while it checks the images, so it belongs in a thread."""
    images: list[Image] = []
    parts = [_take_image(block, images) or _text_of(block) for block in reply.content]
    data = reply.structured_content
    if data is not None and not _repeats(parts, data):
        parts.append(json.dumps(data, ensure_ascii=False))
    text = "\n".join(parts) or "The tool returned nothing."
    return Result(text, ok=not reply.is_error, images=tuple(images))


def _repeats(texts: list[str], data: object) -> bool:
    """Whether the texts hold the same data. SDKs wrap what is no object as {"result": …}."""
    values = [_decoded(text) for text in texts]
    wrapped = [{"result": each} for each in (*texts, *values, texts, values)]
    return data in values or data in wrapped


def _decoded(text: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text


def _take_image(block: types.ContentBlock, images: list[Image]) -> str | None:
    """If the block is an image, add it to `images`, and return the text that stands for it."""
    match block:
        case types.ImageContent():
            encoded = block.data
        case types.EmbeddedResource(resource=types.BlobResourceContents() as resource) if (
            resource.mime_type or ""
        ).startswith("image/"):
            encoded = resource.blob
        case _:
            return None
    if len(images) == MOST_IMAGES:
        return f"[image not shown: a result may have {MOST_IMAGES}]"
    try:
        image, size = prepare_image(base64.b64decode(encoded))
    except binascii.Error:
        return "[image not shown: it is not valid base64]"
    except ValueError as error:
        return f"[image not shown: it {error}]"
    images.append(image)
    return f"[image, {size}]"


def _text_of(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return f"[resource {resource.uri}]\n{resource.text}"
        case types.EmbeddedResource():
            return f"[binary resource {block.resource.uri}, not shown]"
        case types.ResourceLink():
            return f"[link to resource {block.uri}]"
        case _:
            return f"[{block.type} ({block.mime_type}), not shown]"
