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
from ..formats.stop_reasons import is_known_failure
from ..providers import is_claude, unset_key
from ..transport import Post
from .environment import bypass_proxy
from .unmapped_reasons import unmapped_reasons

_litellm = cast(Any, litellm)  # its annotations are not complete
_litellm.suppress_debug_info = True
_litellm.disable_token_counter = True  # or every call's logging loads 110 MB of vocabularies
_litellm.REPEATED_STREAMING_CHUNK_LIMIT = sys.maxsize  # a rule of dashes is no endless loop

# The client has its own retries, and a deadline that keep-alives do not put off.
_NO_RETRY_OR_TIMEOUT: Json = {"max_retries": 0, "timeout": 24 * 3600}


async def events_of(post: Post) -> AsyncGenerator[Json]:
    request = as_object(json.loads(post.body))
    provider, name = _split(post.route.provider, request["model"])
    request |= {"model": f"{provider}/{name}", **_address(post, provider), **_NO_RETRY_OR_TIMEOUT}
    if post.route.is_loopback:
        bypass_proxy(urlsplit(post.route.url).hostname or "")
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
        raise Failed(
            Failure(f"{model} names no known provider. {advice}", should_retry=False)
        ) from None
    return provider, name


def _address(post: Post, provider: str) -> Json:
    address: Json = {"extra_headers": dict(post.headers)} if post.headers else {}
    if base := post.route.base:
        is_messages = post.route.format == "messages"  # litellm adds /v1/messages
        address["api_base"] = base.rstrip("/").removesuffix("/v1" if is_messages else "")
    if post.command_key:
        address["api_key"] = post.command_key
    elif unset_key(provider, os.environ):
        address["api_key"] = "none"  # a local server needs no key, but litellm does
    return address


async def _messages(request: Json) -> AsyncGenerator[Json]:
    body = await _litellm.anthropic.messages.acreate(**request)
    try:
        async for event in sse.events(body):
            yield event
    finally:
        await body.aclose()


async def _chat(request: Json) -> AsyncGenerator[Json]:
    provider, _, name = request["model"].partition("/")
    known = set[str](_litellm.get_supported_openai_params(name, provider) or ())
    if provider == "github_copilot" and is_claude(name):
        known.discard("reasoning_effort")  # litellm lists it, and then drops it
    # These would be dropped in silence wherever litellm doubts that the model takes them.
    wanted = [*request.pop("allowed_openai_params", ()), "tools"]
    forced = [each for each in wanted if each in request and each not in known]
    wrapper = await _litellm.acompletion(**request, drop_params=True, allowed_openai_params=forced)
    chunks: list[Any] = []
    try:
        with unmapped_reasons() as unmapped:
            async for chunk in wrapper:
                chunks.append(chunk)
                received = wrapper.received_finish_reason or wrapper.intermittent_finish_reason
                reason = unmapped[0] if unmapped else received
                yield _as_received(chunk.model_dump(exclude_none=True), reason)
                if not chunk.choices and getattr(chunk, "usage", None):
                    break  # the last; reading on makes litellm prepare a log that nobody reads
    finally:
        await wrapper.aclose()
    # Signed reasoning comes in pieces, which litellm knows how to join.
    deltas = (choice.delta for chunk in chunks for choice in chunk.choices)
    if any(getattr(delta, name, None) for delta in deltas for name in SIGNED_FIELDS):
        message = _litellm.stream_chunk_builder(chunks).choices[0].message
        whole = message.model_dump(exclude_none=True)
        yield {"choices": [{"delta": {name: whole.get(name) for name in SIGNED_FIELDS}}]}


def _as_received(event: Json, received: str | None) -> Json:
    """litellm says "stop" for a reason that it does not know, and for a stream that just ends."""
    if not received:
        event.pop("usage", None)
    for choice in map(as_object, event["choices"]):
        fields = as_object(choice.get("provider_specific_fields"))
        if not received:
            choice.pop("finish_reason", None)
        elif finish := choice.get("finish_reason"):
            original = as_text(fields.get("native_finish_reason")) or received
            if finish in ("stop", "tool_calls") or is_known_failure(original):
                choice["finish_reason"] = original
    return event
