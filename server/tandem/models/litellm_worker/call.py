"""One request through litellm's public API."""

import json
import os
import sys
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, cast
from urllib.parse import urlsplit

import litellm

from ..failure import Failed, Failure
from ..formats import sse
from ..formats.chat_reply import SIGNED_FIELDS
from ..formats.json_values import Json, as_object, as_text
from ..providers import unset_key
from ..transport import Post

_litellm = cast(Any, litellm)  # its annotations are not complete
_litellm.suppress_debug_info = True
_litellm.disable_token_counter = True  # or every call's logging loads 110 MB of vocabularies
_litellm.REPEATED_STREAMING_CHUNK_LIMIT = sys.maxsize  # a rule of dashes is no endless loop

# The client has its own retries, and a deadline that keep-alives do not put off.
_ONE_PATIENT_TRY: Json = {"max_retries": 0, "timeout": 24 * 3600}


async def events_of(post: Post) -> AsyncGenerator[Json]:
    request = as_object(json.loads(post.body))
    provider, name = _split(post.route.provider, request["model"])
    request |= {"model": f"{provider}/{name}", **_address(post, provider), **_ONE_PATIENT_TRY}
    if post.route.is_loopback:
        _bypass_proxy(urlsplit(post.route.url).hostname or "")
    events = _messages(request) if post.route.format == "messages" else _chat(request)
    async with aclosing(events):
        async for event in events:
            yield event


def _split(provider: str, name: str) -> tuple[str, str]:
    if provider in _litellm.provider_list:
        return provider, name
    model = f"{provider}/{name}" if provider else name
    try:
        name, provider, *_ = _litellm.get_llm_provider(model)
    except Exception:
        advice = f'For a server that speaks OpenAI\'s API, write "openai/{model}".'
        raise Failed(Failure(f"{model} names no known provider. {advice}", 400)) from None
    return provider, name


def _address(post: Post, provider: str) -> Json:
    address: Json = {"extra_headers": dict(post.headers)} if post.headers else {}
    if base := post.route.base:
        is_messages = post.route.format == "messages"  # litellm adds /v1/messages
        address["api_base"] = base.rstrip("/").removesuffix("/v1" if is_messages else "")
    if post.minted_key:
        address["api_key"] = post.minted_key
    elif unset_key(provider, os.environ):
        address["api_key"] = "none"  # a local server needs no key, but litellm does
    return address


def _bypass_proxy(host: str) -> None:
    listed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    if listed != "*" and host not in listed.split(","):
        os.environ.update(dict.fromkeys(("no_proxy", "NO_PROXY"), f"{listed},{host}".lstrip(",")))


async def _messages(request: Json) -> AsyncGenerator[Json]:
    body = await _litellm.anthropic.messages.acreate(**request)
    try:
        async for event in sse.events(body):
            yield event
    finally:
        await body.aclose()


async def _chat(request: Json) -> AsyncGenerator[Json]:
    if "reasoning_effort" in request:
        provider, _, name = request["model"].partition("/")
        taken = _litellm.get_supported_openai_params(name, provider) or ()
        if "reasoning_effort" not in taken:  # it would be dropped, and nobody told
            raise Failed(Failure("litellm passes no reasoning_effort to this model.", 400))
    wrapper = await _litellm.acompletion(
        **request,
        drop_params=True,
        # Or they would be dropped in silence wherever litellm doubts that the model takes them.
        allowed_openai_params=["tools"] if "tools" in request else None,
    )
    chunks: list[Any] = []
    try:
        async for chunk in wrapper:
            chunks.append(chunk)
            yield _as_received(chunk.model_dump(exclude_none=True), wrapper)
    finally:
        await wrapper.aclose()
    # Signed reasoning comes in pieces, which litellm knows how to join.
    deltas = (choice.delta for chunk in chunks for choice in chunk.choices)
    if any(getattr(delta, name, None) for delta in deltas for name in SIGNED_FIELDS):
        message = _litellm.stream_chunk_builder(chunks).choices[0].message
        whole = message.model_dump(exclude_none=True)
        yield {"choices": [{"delta": {name: whole.get(name) for name in SIGNED_FIELDS}}]}


def _as_received(event: Json, wrapper: Any) -> Json:
    """litellm says "stop" for a reason that it does not know, and for a stream that just ends."""
    received = wrapper.received_finish_reason or wrapper.intermittent_finish_reason
    if not received:
        event.pop("usage", None)
    for choice in map(as_object, event["choices"]):
        fields = as_object(choice.get("provider_specific_fields"))
        if not received:
            choice.pop("finish_reason", None)
        elif choice.get("finish_reason") in ("stop", "tool_calls"):
            choice["finish_reason"] = as_text(fields.get("native_finish_reason")) or received
    return event
