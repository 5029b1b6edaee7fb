"""One request to a provider, and its reply."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from tandem.core.messages import Message, Reply, Usage

from ..formats.assembly import Metered
from ..formats.chat_reply import ChatAssembly
from ..formats.chat_request import chat_request
from ..formats.json_values import Json, compact
from ..formats.messages_reply import MessagesAssembly
from ..formats.messages_request import messages_request
from . import llama_server
from .catalog import Entry, look_up
from .protocol import Failed, Failure, Progress, Query, Window
from .streams import open_chat, open_messages

_CHARACTERS_PER_TOKEN = 3.5
_DRAIN_SECONDS = 0.2


async def exchange(
    query: Query, history: Sequence[Message], report: Callable[[Progress | Window], None]
) -> Reply:
    entry = look_up(query.model, query.api_base)
    if query.probe and entry.traits.window:
        report(Window(entry.traits.window))
    if entry.traits.provider == "anthropic":
        request = messages_request(query, history, entry.traits)
        opening, assembly = open_messages(entry, request), MessagesAssembly()
    else:
        request = chat_request(query, history, entry.traits)
        opening, assembly = open_chat(entry, request), ChatAssembly()

    async with opening as stream:
        if query.probe and query.api_base and stream.server == llama_server.NAME:
            properties = await llama_server.properties(query.api_base, entry.traits.provider)
            if properties.window:
                report(Window(properties.window))
            if query.tools and not properties.takes_tools:
                raise Failed(Failure("The model's chat template does not support tools.", 400))
        async for event in stream.events:
            if progress := assembly.add(event):
                report(progress)
            if assembly.ended:
                await _drain(stream.events)
                break
    reply = assembly.reply(query.model)
    return replace(reply, usage=_usage(entry, assembly.metered, request, reply))


async def _drain(events: AsyncIterator[Json]) -> None:
    """Only a response that is read to its end leaves the connection fit for the next request."""
    with suppress(Exception):
        async with asyncio.timeout(_DRAIN_SECONDS):
            async for _ in events:
                pass


def _usage(entry: Entry, metered: Metered, request: Json, reply: Reply) -> Usage:
    """What the provider leaves out is estimated, so that budgets still hold."""
    if not metered.input:
        metered = replace(metered, input=_estimate(request))
    if not metered.output:
        written = [reply.text, [call.arguments for call in reply.calls]]
        metered = replace(metered, output=_estimate([written, reply.native and reply.native.data]))
    cost = entry.price(metered) if metered.cost is None else metered.cost
    return Usage(metered.input, metered.output, metered.cache_read, cost)


def _estimate(value: object) -> int:
    return round(len(compact(value)) / _CHARACTERS_PER_TOKEN)
