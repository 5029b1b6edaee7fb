"""Extracts the provider's own error from litellm's exceptions."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ..failure import Failed, Failure, unreachable
from ..formats.error_bodies import failure_of_response
from ..routes import Route

_WRAPPING = re.compile(
    r"\A(litellm\.\w+: |\w+Error: |\w+Exception( \w+)? ?[-:] |Error code: \d+( - |$))+"
    r"|\. Handle with `litellm.*|\nTraceback.*| ssl:(<[^>]*>|\w+)",
    re.DOTALL,
)
_NO_CONNECTION = "could not reach the provider: "  # from the client that litellm has in Rust


def failure_of(error: Exception, route: Route) -> Failure:
    if isinstance(error, Failed):
        return error.failure
    causes = list(_causes(error))
    for cause in reversed(causes):
        with suppress(Exception):  # most have no response, or one that litellm made up
            response: Any = vars(cause)["response"]
            if response.status_code >= 400 and (response.text or cause is causes[-1]):
                return failure_of_response(response.status_code, response.text, response.headers)
    status = getattr(error, "status_code", None)
    status = status if isinstance(status, int) else None
    words = _WRAPPING.sub("", str(error))
    if isinstance(causes[-1], OSError) and (status or 500) >= 500:
        return unreachable(route.host or route.provider, str(causes[-1]))
    if words.startswith(_NO_CONNECTION):
        return unreachable(route.host or route.provider, words.removeprefix(_NO_CONNECTION))
    headers: Mapping[str, str] = getattr(error, "litellm_response_headers", None) or {}
    return failure_of_response(status, words or ("" if status else type(error).__name__), headers)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(10):  # a chain can be a loop
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__
