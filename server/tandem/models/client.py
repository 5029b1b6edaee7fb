"""A model for one run: retries, other ways of calling tools, and fallback models."""

import asyncio
import os
import random
from dataclasses import dataclass, replace
from typing import Literal

from tandem.core.events import Emit, ModelSwitched, Notice, Retrying, Text, TextWithdrawn
from tandem.core.messages import Reply, Request
from tandem.core.ports import ContextOverflow, ModelError
from tandem_tools.contract import OUTPUT_BYTES

from . import json_tool_calls
from .errors import Cause, diagnose
from .litellm_worker.process import Worker
from .litellm_worker.protocol import Failed, Failure, Progress, Query, Window
from .providers import missing_key, provider_of

_LONGEST_RETRY_AFTER = 120


@dataclass(frozen=True)
class ModelOptions:
    model: str
    api_base: str | None = None
    """For `model`, and for the fallbacks that have its provider."""
    fallback_models: tuple[str, ...] = ()
    context_window: int | None = None
    """Of `model` alone."""
    tool_calling: Literal["auto", "native", "json", "plan"] = "auto"
    stall_seconds: float = 120
    retry_seconds: tuple[float, ...] = (0.5, 2, 4, 8)
    """About how long to wait before each retry, unless the provider says."""


@dataclass
class _Target:
    """A model, and what this run has learned about it."""

    model: str
    api_base: str | None
    style: json_tool_calls.Style | None
    """None while it calls tools natively."""
    configured_window: int | None = None
    reported_window: int | None = None
    strict: bool = True
    has_replied: bool = False


class ModelClient:
    """Implements `core.ports.Model`. A run's child runs use it too, concurrently."""

    def __init__(self, worker: Worker, options: ModelOptions) -> None:
        self._worker = worker
        self._options = options
        style = options.tool_calling if options.tool_calling in ("json", "plan") else None
        self._targets = [_Target(options.model, options.api_base, style, options.context_window)]
        for model in options.fallback_models:
            same_provider = provider_of(model) == provider_of(options.model)
            self._targets.append(_Target(model, options.api_base if same_provider else None, style))

    @property
    def window(self) -> int | None:
        return self._targets[0].configured_window or self._targets[0].reported_window

    @property
    def result_bytes(self) -> int:
        return json_tool_calls.RESULT_BYTES if self._targets[0].style else OUTPUT_BYTES

    async def complete(self, request: Request, emit: Emit) -> Reply:
        while True:
            target = self._targets[0]
            try:
                return await self._with_retries(target, request, emit)
            except ContextOverflow:
                raise
            except ModelError as error:
                # A child run may have moved on from this model already.
                if target is self._targets[0] and not self.fall_back(str(error), emit):
                    raise

    def fall_back(self, why: str, emit: Emit) -> bool:
        if len(self._targets) == 1:
            return False
        del self._targets[0]
        emit(ModelSwitched(self._targets[0].model, why))
        return True

    def close(self) -> None:
        """Let the worker forget this run's conversations."""
        self._worker.forget(self)

    async def _with_retries(self, target: _Target, request: Request, emit: Emit) -> Reply:
        """Ask one model until it replies, or until that is hopeless."""
        if variable := missing_key(target.model, target.api_base, os.environ):
            raise ModelError(f"{target.model} needs a key: set {variable}.")
        retries = 0
        while True:
            tried = replace(target)
            try:
                return await self._attempt(target, request, emit)
            except Failed as failed:
                failure = failed.failure
            cause = diagnose(failure)
            if cause is Cause.OVERFLOW:
                raise ContextOverflow(failure.message)
            if cause is Cause.NO_TOOLS and not tried.style and self._options.tool_calling == "auto":
                target.style = "json"
                emit(Notice(f"{target.model} takes no tools, so it is asked for JSON.", "info"))
                emit(Retrying(failure.message, retries + 1, 0))
            elif cause is Cause.NO_SCHEMAS and tried.strict:
                target.strict = False
                emit(Retrying(failure.message, retries + 1, 0))
            elif cause is Cause.TRANSIENT and retries < len(self._options.retry_seconds):
                seconds = _pause(failure, self._options.retry_seconds[retries])
                retries += 1
                emit(Retrying(failure.message, retries, seconds))
                await asyncio.sleep(seconds)
            else:
                raise ModelError(failure.message)

    async def _attempt(self, target: _Target, request: Request, emit: Emit) -> Reply:
        style, messages, shown = target.style, request.messages, False
        query = Query(
            target.model,
            target.api_base,
            strict=target.strict,
            allowance=request.allowance,
            probe=not target.has_replied,
        )
        if style:
            messages = json_tool_calls.history(request, style)
            query = replace(query, reply_schema=json_tool_calls.reply_schema(request, style))
        else:
            query = replace(query, tools=request.tools, output_schema=request.output_schema)

        def notify(report: Progress | Window) -> None:
            nonlocal shown
            if isinstance(report, Window):
                target.reported_window = report.tokens
            elif report.text and not style:
                shown = True
                emit(Text(report.text))

        stall_seconds = self._options.stall_seconds
        try:
            reply = await self._worker.ask(self, query, messages, stall_seconds, notify)
        except Failed:
            if shown:
                emit(TextWithdrawn())
            raise
        target.has_replied = True
        if style:
            reply = json_tool_calls.interpret(reply, request, style)
            if reply.text and reply.finish == "stop" and not reply.fault:
                emit(Text(reply.text))
        return reply


def _pause(failure: Failure, usual: float) -> float:
    if failure.retry_after is None:
        return round(usual * random.uniform(0.8, 1.2), 2)  # so that runs do not return together
    if failure.retry_after > _LONGEST_RETRY_AFTER:
        wait = f"{failure.retry_after:,.0f} seconds"
        raise ModelError(f"{failure.message} (The provider asks for too long a wait: {wait}.)")
    return failure.retry_after
