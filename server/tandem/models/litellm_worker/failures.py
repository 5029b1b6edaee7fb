"""Extracts the provider's error message from an exception."""

import math
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from email.utils import parsedate_to_datetime

import httpx

from tandem.key_redaction import redact
from tandem.wording import single_spaced

from ..formats.error_bodies import failure_in
from ..formats.json_values import mended, parse_object
from .protocol import Failed, Failure

_MESSAGE_LENGTH = 2_000
_WRAPPING = re.compile(
    r"\A(litellm\.\w+: |\w+Error: |\w+Exception( \w+)? ?[-:] |Error code: \d+( - |$))+"
    r"|\. Handle with `litellm.*|\nTraceback.*| ssl:(<[^>]*>|\w+)",
    re.DOTALL,
)
_KEY_VARIABLE = re.compile(r"KEY|TOKEN|SECRET|PASSWORD")


def failure_of(error: Exception) -> Failure:
    failure = error.failure if isinstance(error, Failed) else _unwrapped(error)
    # Wider than `key_values`: litellm has providers whose variables Tandem does not know.
    keys = [v for name, v in os.environ.items() if len(v) >= 8 and _KEY_VARIABLE.search(name)]
    message = redact(failure.message, keys)
    return replace(failure, message=mended(message.strip()[:_MESSAGE_LENGTH]))


def _unwrapped(error: Exception) -> Failure:
    words = _words(error)
    body = parse_object(words[max(words.find("{"), 0) : words.rfind("}") + 1])
    failure = failure_in(body) if body else Failure(_without_markup(words))
    status = getattr(error, "status_code", None)
    status = status if isinstance(status, int) else failure.status
    message = failure.message or (f"HTTP status {status}" if status else type(error).__name__)
    headers: Mapping[str, str] = getattr(error, "litellm_response_headers", None) or {}
    return Failure(message, status, failure.code, _retry_after(headers))


def _words(error: Exception) -> str:
    """The body of the response if there was one, else the most telling of the wrapped errors."""
    for cause in _causes(error):
        if isinstance(cause, httpx.HTTPStatusError):
            with suppress(httpx.ResponseNotRead):
                return cause.response.text
        if isinstance(cause, httpx.TransportError) and str(cause):
            return _WRAPPING.sub("", str(cause))
    return _WRAPPING.sub("", str(error))


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(10):  # a chain can be a loop
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__


def _without_markup(words: str) -> str:
    """A proxy in front of the provider may answer with a web page."""
    if not words.lstrip().startswith("<"):
        return words.strip()
    return single_spaced(re.sub(r"(?s)<(style|script).*?</\1>|<[^>]*>", " ", words))


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        seconds = float(value)
        return seconds if 0 <= seconds < math.inf else None
    with suppress(ValueError):
        return max(math.ceil(parsedate_to_datetime(value).timestamp() - time.time()), 0)
    return None
