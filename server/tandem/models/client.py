"""A model for one run: retries, and fallback models."""

import asyncio
import os
import random
from dataclasses import replace

from tandem.core.events import Emit, ModelSwitched, Retrying
from tandem.core.messages import Reply, Request
from tandem.core.ports import ContextOverflow, ModelError
from tandem.key_redaction import header_secrets, redact, values_like_keys
from tandem.wording import single_spaced, well_formed
from tandem_tools.contract import OUTPUT_BYTES

from . import json_tool_calls
from .connections import Connections, ModelOptions
from .failure import Failed, Failure
from .failure_causes import Cause, diagnose, with_advice
from .model_in_run import Target

_LONGEST_RETRY_AFTER = 120
_MESSAGE_LENGTH = 2_000
_SHORTEST_ECHO = 4


class ModelClient:
    """Implements `core.ports.Model`. A run's child runs use it too, concurrently."""

    def __init__(self, connections: Connections, options: ModelOptions) -> None:
        self._connections = connections
        self._options = options
        each_model = [options, *map(options.for_fallback, options.fallback_models)]
        self._targets = [Target(connections, each) for each in each_model]
        connections.keep_secret(header_secrets(options.headers))
        connections.prepare(options)

    @property
    def window(self) -> int | None:
        return self._targets[0].window

    @property
    def result_bytes(self) -> int:
        return json_tool_calls.RESULT_BYTES if self._targets[0].adjustments.style else OUTPUT_BYTES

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
        emit(ModelSwitched(self._targets[0].options.model, why))
        return True

    async def _with_retries(self, target: Target, request: Request, emit: Emit) -> Reply:
        """Ask one model until it replies, or until that is hopeless."""
        retries, key_command = 0, target.options.key_command
        while True:
            adjustments, key = target.adjustments, await target.key()
            try:
                return await target.attempt(request, key, emit)
            except Failed as failed:
                failure = self._presentable(failed.failure, key)
            cause = diagnose(failure)
            if cause is Cause.OVERFLOW:
                raise ContextOverflow(failure.message)
            if failure.status == 401 and key_command and key:
                self._connections.forget_key(key_command, key)
                key_command = None  # if a fresh key is refused too, another will not help
                emit(Retrying(failure.message, retries + 1, 0))
            elif adjustments != target.adjustments or target.adapt(request, failure, cause, emit):
                pass  # this request or a child run's has found what to change
            elif cause is Cause.TRANSIENT and retries < len(self._options.retry_seconds):
                seconds = _pause(failure, self._options.retry_seconds[retries])
                emit(Retrying(failure.message, retries := retries + 1, seconds))
                await asyncio.sleep(seconds)
            else:
                raise ModelError(with_advice(failure, target.options, target.route))

    def _presentable(self, failure: Failure, key: str | None) -> Failure:
        """On one line, and without whatever the server has echoed of the request's headers."""
        sent = [key or "", *self._options.headers.values()]
        echoes = [value for value in sent if len(value) >= _SHORTEST_ECHO]
        secrets = [*self._connections.secrets, *values_like_keys(os.environ), *echoes]
        message = single_spaced(redact(failure.message, secrets))[:_MESSAGE_LENGTH]
        return replace(failure, message=well_formed(message))


def _pause(failure: Failure, usual: float) -> float:
    if failure.retry_after is None:
        return round(usual * random.uniform(0.8, 1.2), 2)  # so that runs do not return together
    if failure.retry_after > _LONGEST_RETRY_AFTER:
        wait = f"{failure.retry_after:,.0f} seconds"
        raise ModelError(f"{failure.message} (The provider asks for too long a wait: {wait}.)")
    return failure.retry_after
