"""Extracts the provider's own error from litellm's exceptions."""

import re
import sys
from ast import literal_eval
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ..failure import Failed, Failure, unreachable
from ..formats.error_bodies import failure_in, failure_of_response
from ..formats.json_values import Json, as_object
from ..routes import Route

_WRAPPING = re.compile(
    r"\A(litellm\.\w+: |\w+Error: |\w+Exception( \w+)? ?[-:] |Error code: \d+( - |$))+"
    r"|\. Handle with `litellm.*|\nTraceback.*| ssl:(<[^>]*>|\w+)",
    re.DOTALL,
)
_OLLAMAS_EVENT = re.compile(r"Ollama(?::| Error -) (\{'error': .*})")
_NO_CONNECTION = "could not reach the provider: "  # from the client that litellm has in Rust


def failure_of(error: BaseException, route: Route) -> Failure:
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
