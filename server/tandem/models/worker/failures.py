"""Digs the provider's own words out of an exception."""

import math
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from email.utils import parsedate_to_datetime

from ..protocol import Failed, Failure
from ..wire.errors import failure_in
from ..wire.values import as_object, mended, parse_object

_MESSAGE_LENGTH = 2_000
_WRAPPING = re.compile(
    r"\A(litellm\.\w+: |\w+Error: |\w+Exception( \w+)? ?[-:] |Error code: \d+ - )+"
)
_KEY_VARIABLE = re.compile(r"KEY|TOKEN|SECRET|PASSWORD")


def failure_of(error: Exception) -> Failure:
    failure = error.failure if isinstance(error, Failed) else _unwrapped(error)
    message = failure.message
    for name, value in os.environ.items():
        if len(value) >= 8 and _KEY_VARIABLE.search(name):
            message = message.replace(value, f"${name}")
    return replace(failure, message=mended(message.strip()[:_MESSAGE_LENGTH]))


def _unwrapped(error: Exception) -> Failure:
    causes = list(_causes(error))
    status = getattr(error, "status_code", None)
    bodies = (as_object(getattr(cause, "body", None)) or _json_in(str(cause)) for cause in causes)
    if body := next(filter(None, bodies), None):
        failure = failure_in(body)
    else:
        words = _WRAPPING.sub("", str(error)).partition("\nTraceback")[0]
        failure = Failure(words.strip() or type(causes[-1]).__name__)
    headers: Mapping[str, str] = getattr(error, "litellm_response_headers", None) or {}
    status = status if isinstance(status, int) else failure.status
    return replace(failure, status=status, retry_after=_retry_after(headers))


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(10):  # a chain can be a loop
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__


def _json_in(text: str) -> dict[str, object]:
    return parse_object(text[max(text.find("{"), 0) : text.rfind("}") + 1])


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        seconds = float(value)
        return seconds if 0 <= seconds < math.inf else None
    with suppress(ValueError):
        return max(math.ceil(parsedate_to_datetime(value).timestamp() - time.time()), 0)
    return None
