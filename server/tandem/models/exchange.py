"""One request and its reply, the same on either transport."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

from tandem.core.messages import Reply, Usage

from .failure import STALLED, Failed, Failure
from .formats.assembly import Metered, Progress
from .formats.encoded_conversation import Conversation, Draft
from .formats.json_values import Json, compact
from .formats.think_tags import ThinkTags
from .prices import cost_of
from .transport import Post, Stream, Transport

_CHARACTERS_PER_TOKEN = 3.5
_DRAIN_SECONDS = 0.2


async def exchange(
    transport: Transport,
    post: Post,
    conversation: Conversation,
    draft: Draft,
    *,
    stall_seconds: float,
    opened: Callable[[Stream], Awaitable[None]],
    report: Callable[[Progress], None],
) -> Reply:
    """Raises `Failed`."""
    assembly, think_tags = conversation.new_assembly(), ThinkTags()
    clock, now = asyncio.timeout(None), asyncio.get_running_loop().time

    def alive() -> None:
        if not clock.expired():
            clock.reschedule(now() + stall_seconds)

    try:
        async with clock, transport.open(post, alive) as stream:
            await opened(stream)
            async for event in stream.events:
                if progress := assembly.add(event):
                    alive()
                    report(think_tags.sort(progress))
                if assembly.ended:
                    alive()
                    await _drain(stream.events)
                    break
    except TimeoutError:
        message = f"The reply stalled for {stall_seconds:g} seconds."
        raise Failed(Failure(message, code=STALLED)) from None
    query = conversation.query
    written = assembly.reply(query.model)
    if written.finish == "stop" and assembly.metered.output == draft.output_limit:
        written = replace(written, finish="length")  # llama.cpp's Responses calls this complete
    reply, last = think_tags.finish(written)
    report(last)
    conversation.measured(draft, assembly.metered.input)
    usage = _usage(assembly.metered, draft, written, query.info.prices)
    return replace(draft.bind(reply), usage=usage)


async def _drain(events: AsyncIterator[Json]) -> None:
    """Only a response that is read to its end leaves the connection fit for the next request."""
    with suppress(Exception):
        async with asyncio.timeout(_DRAIN_SECONDS):
            async for _ in events:
                pass


def _usage(metered: Metered, draft: Draft, reply: Reply, prices: Json) -> Usage:
    """What the provider leaves out is estimated, so that budgets still hold."""
    if not metered.input:
        metered = replace(metered, input=round(draft.size / _CHARACTERS_PER_TOKEN))
    if not metered.output:
        arguments = [call.arguments for call in reply.calls]
        written = compact([reply.text, arguments, reply.native and reply.native.data])
        metered = replace(metered, output=round(len(written) / _CHARACTERS_PER_TOKEN))
    cost = cost_of(metered, prices) if metered.cost is None else metered.cost
    return Usage(metered.input, metered.output, metered.cache_read, cost)
