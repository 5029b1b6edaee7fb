"""Opens a reply's stream through litellm.

Where the provider speaks one of the two wire formats, its bytes are read here. litellm's own
reading costs more than the rest of a call, drops reasoning, and makes up finish reasons.
"""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any, cast

import httpx
import litellm

from ..formats import sse
from ..formats.chat_reply import SIGNED_FIELDS
from ..formats.json_values import Json
from .catalog import Entry, look_up

litellm.suppress_debug_info = True
litellm.disable_token_counter = True  # or every call's logging loads 110 MB of vocabularies


def _do_nothing(*_: object, **__: object) -> None:
    pass


_litellm = cast(Any, litellm)  # its annotations are not complete
# litellm rebuilds and prices each reply for its callbacks, of which there are none here. That is
# up to half of a call, and has no switch. If these methods are renamed, calls are only slower.
_litellm.Logging.claim_stream_success = _do_nothing
_litellm.Logging.response_cost_calculator = _do_nothing

_CHAT_READERS = {"OpenAIChatCompletionStreamingHandler", "OpenRouterChatCompletionStreamingHandler"}
# The client has its own retries, and a deadline that keep-alives do not put off.
_ONE_PATIENT_TRY: Json = {"stream": True, "max_retries": 0, "timeout": 24 * 3600}


@dataclass(frozen=True)
class Stream:
    events: AsyncIterator[Json]
    server: str = ""
    """The response's Server header."""


async def rehearse() -> None:
    """Have litellm do the work that it puts off until its first call. Nothing is sent."""
    request: Json = {"messages": [{"role": "user", "content": "."}], "mock_response": "."}
    with suppress(Exception):
        async with open_chat(look_up("openai/rehearsal", "http://127.0.0.1:0"), request):
            pass


@asynccontextmanager
async def open_messages(entry: Entry, request: Json) -> AsyncGenerator[Stream]:
    body = await _litellm.anthropic.messages.acreate(**entry.address, **_ONE_PATIENT_TRY, **request)
    try:
        headers = getattr(body, "hidden_params", {}).get("additional_headers", {})
        yield Stream(sse.events(body), headers.get("llm_provider-server", ""))
    finally:
        await body.aclose()


@asynccontextmanager
async def open_chat(entry: Entry, request: Json) -> AsyncGenerator[Stream]:
    wrapper = await _litellm.acompletion(
        **entry.address,
        **_ONE_PATIENT_TRY,
        **request,
        stream_options={"include_usage": True},
        drop_params=True,
        # Or they would be dropped in silence wherever litellm doubts that the model takes them.
        allowed_openai_params=["tools"] if "tools" in request else None,
    )
    try:
        if response := _chat_response(wrapper.completion_stream):
            yield Stream(sse.events(response.aiter_bytes()), response.headers.get("server", ""))
        else:
            yield Stream(_translated(wrapper))
    finally:
        await wrapper.aclose()


def _chat_response(reader: Any) -> httpx.Response | None:
    """The HTTP response under litellm's reader, if it is in the format of chat completions."""
    # By name, so that a litellm that has moved these classes is slower here, but still works.
    kind: type = reader.__class__
    if any(base.__name__ in _CHAT_READERS for base in kind.__mro__):
        return getattr(reader, "http_response", None)
    return reader.response if kind.__module__.partition(".")[0] == "openai" else None


async def _translated(wrapper: Any) -> AsyncIterator[Json]:
    """Any other format, as litellm turns it into chat completions."""
    chunks: list[Any] = []
    async for chunk in wrapper:
        chunks.append(chunk)
        event = chunk.model_dump(exclude_none=True)
        if not (wrapper.received_finish_reason or wrapper.intermittent_finish_reason):
            event.pop("usage", None)  # both are made up when a stream just ends
            for choice in event["choices"]:
                choice.pop("finish_reason", None)
        yield event
    if whole := _litellm.stream_chunk_builder(chunks):
        message = whole.choices[0].message.model_dump(exclude_none=True)
        yield {"choices": [{"delta": {name: message.get(name) for name in SIGNED_FIELDS}}]}
