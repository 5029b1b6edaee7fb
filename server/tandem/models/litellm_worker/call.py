"""The worker's side: it carries out the server's commands through litellm's public API."""

import asyncio
import json
import logging
import os
import pickle
import re
import sys
from ast import literal_eval
from collections.abc import AsyncGenerator, Generator, Iterator, Mapping
from contextlib import aclosing, contextmanager, suppress
from contextvars import ContextVar
from typing import IO, Any, cast
from urllib.parse import urlsplit

import litellm

from ..failure import Failed, Failure, failure_in, failure_of_response, unreachable
from ..formats.assembly import is_known_failure, sse_events
from ..formats.chat import SIGNED_FIELDS
from ..formats.json_values import Json, as_object, as_text
from ..providers import is_claude, unset_key
from ..routes import Post, Route
from .environment import bypass_proxy
from .process import Accepted, Command, End, Finished, Report, Start

_litellm = cast(Any, litellm)  # its annotations are not complete
_litellm.suppress_debug_info = True
_litellm.disable_token_counter = True  # or every call's logging loads 110 MB of vocabularies
_litellm.REPEATED_STREAMING_CHUNK_LIMIT = sys.maxsize  # a rule of dashes is no endless loop

# The client has its own retries, and a deadline that keep-alives do not put off.
_NO_RETRY_OR_TIMEOUT: Json = {"max_retries": 0, "timeout": 24 * 3600}

_WRAPPING = re.compile(
    r"\A(litellm\.\w+: |\w+Error: |\w+Exception( \w+)? ?[-:] |Error code: \d+( - |$))+"
    r"|\. Handle with `litellm.*|\nTraceback.*| ssl:(<[^>]*>|\w+)",
    re.DOTALL,
)
_OLLAMAS_EVENT = re.compile(r"Ollama(?::| Error -) (\{'error': .*})")
_NO_CONNECTION = "could not reach the provider: "  # from the client that litellm has in Rust

_reasons = ContextVar[list[str]]("unmapped_reasons")


class Jobs:
    """Carries out the server's commands: a task for each request."""

    def __init__(self, sink: IO[bytes]) -> None:
        self._sink = sink
        self._tasks: dict[int, asyncio.Task[None]] = {}

    async def serve(self, commands: asyncio.Queue[Command]) -> None:
        while True:
            match await commands.get():
                case Start(job, post):
                    self._tasks[job] = asyncio.create_task(self._run(job, post))
                case End(job):
                    if task := self._tasks.pop(job, None):
                        task.cancel()

    async def _run(self, job: int, post: Post) -> None:
        self._report(job, Accepted())
        try:
            async with aclosing(events_of(post)) as events:
                async for event in events:
                    self._report(job, event)
        except Exception as error:
            self._report(job, failure_of(error, post.route))
        else:
            self._report(job, Finished())

    def _report(self, job: int, report: Report) -> None:
        self._sink.write(pickle.dumps((job, report)))
        self._sink.flush()


async def events_of(post: Post) -> AsyncGenerator[Json]:
    """One request through litellm's public API."""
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
        async for event in sse_events(body):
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


def failure_of(error: BaseException, route: Route) -> Failure:
    """Extracts the provider's own error from litellm's exceptions."""
    if isinstance(error, Failed):
        return error.failure
    causes = list(_causes(error))
    for cause in reversed(causes):
        with suppress(Exception):  # most have no response; one that litellm made up is empty
            response: Any = vars(cause)["response"]
            is_real = response.text or (response.headers and cause is causes[-1])
            if response.status_code >= 400 and is_real:
                return failure_of_response(response.status_code, response.text, response.headers)
    if missing := [cause for cause in causes if isinstance(cause, ImportError)]:
        return _missing_package(missing[-1], route)
    error = getattr(error, "original_exception", None) or error  # wrapped, if in mid-stream
    status = getattr(error, "status_code", None)
    status = status if isinstance(status, int) else None
    words = _WRAPPING.sub("", str(error))
    if event := _error_event([*reversed(causes), error], words):
        return failure_in(event)
    if isinstance(causes[-1], OSError) and (status or 500) >= 500:
        return unreachable(route.host or route.provider, str(causes[-1]))
    if words.startswith(_NO_CONNECTION):
        return unreachable(route.host or route.provider, words.removeprefix(_NO_CONNECTION))
    headers: Mapping[str, str] = getattr(error, "litellm_response_headers", None) or {}
    return failure_of_response(status, words or ("" if status else type(error).__name__), headers)


def _missing_package(error: ImportError, route: Route) -> Failure:
    wanted = "litellm[google]" if route.provider.startswith("vertex_ai") else "it"
    advice = f"Install {wanted} in the environment of {sys.executable}."
    message = f"litellm lacks a package for {route.provider}: {error}. {advice}"
    return Failure(message, should_retry=False)


def _error_event(errors: list[BaseException], words: str) -> Json:
    """The error that the provider sent in its stream. Its status is better than litellm's guess."""
    if quoted := _OLLAMAS_EVENT.search(words):
        with suppress(ValueError, SyntaxError):
            return as_object(literal_eval(quoted[1]))
    bodies = (as_object(getattr(each, "body", None)) for each in errors)
    return next(filter(None, bodies), Json())


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(10):  # a chain can be a loop
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__


@contextmanager
def unmapped_reasons() -> Generator[list[str]]:
    """A list that fills with the stop reasons of the current task's request that litellm lacks.

    For many providers it turns such a reason into "stop", and has the original only in its log.
    """
    reasons: list[str] = []
    _reasons.set(reasons)

    def note(record: logging.LogRecord) -> bool:
        message = record.getMessage()
        if _reasons.get(None) is reasons and message.startswith("Unmapped finish_reason '"):
            reasons.append(message.split("'")[1])
        return True

    logger = logging.getLogger("LiteLLM")
    logger.setLevel(min(logger.getEffectiveLevel(), logging.WARNING))
    logger.addFilter(note)
    try:
        yield reasons
    finally:
        logger.removeFilter(note)
