"""A request that brought no reply, and the error responses of providers."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from tandem.frozen import Frozen

from .formats.json_values import Json, as_list, as_object, as_text, compact, parse_object

# In mid-stream an error has a type, but often no status.
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
}
# The codes of a failed response that say what is wrong with the request. A retry would not help.
_BAD_REQUEST = re.compile(r"^invalid_prompt$|image|_policy(_violation)?$|^data_residency")
_WAIT = re.compile(r"(?i)(?:try again|retry) (?:in|after) ((?:\d+(?:\.\d+)? ?[a-z]+)+)")
_SECONDS_IN = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600}


class Failure(Frozen):
    message: str
    """In the provider's own words, where it had any."""
    status: int | None = None
    """As in HTTP. None if the connection, the stream or the worker broke."""
    code: str = ""
    retry_after: float | None = None
    should_retry: bool | None = None
    """Where this is known, it overrides what the status suggests."""


class Failed(Exception):
    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


# Tandem's own codes.
UNREACHABLE = "unreachable"
NOT_A_REPLY = "not_a_reply"
STALLED = "stalled"


def unreachable(host: str, why: str) -> Failure:
    if "certificate" in why.lower():
        advice = "Add its authority to the system's store, or name it in SSL_CERT_FILE."
        message = f"The certificate of {host} is not trusted: {why}. {advice}"
        return Failure(message, should_retry=False)
    return Failure(f"{host} cannot be reached: {why}", code=UNREACHABLE)


def failure_in(body: Json) -> Failure:
    error = as_object(body.get("error")) or body
    said = (as_text(error.get(field)) for field in ("message", "error", "detail"))
    message = next((words for words in said if words), compact(body))
    # OpenAI names the parameter that it refuses here, and not always in the message.
    if (parameter := as_text(error.get("param"))) and parameter not in message:
        message = f"{message} [{parameter}]"
    # OpenRouter says "Provider returned error", and keeps that provider's words here.
    if raw := as_text(as_object(error.get("metadata")).get("raw")):
        inner = parse_object(raw)
        message = f"{message}: {failure_in(inner).message if inner else raw}"
    kind, code = as_text(error.get("type")), as_text(error.get("code"))
    numbers = (error.get(field) for field in ("status_code", "code", "status"))
    statuses = (number for number in numbers if isinstance(number, int) and 400 <= number < 600)
    status = next(statuses, _STATUS_OF_TYPE.get(kind) or _STATUS_OF_TYPE.get(code))
    if status is None and _BAD_REQUEST.search(code):
        status = 400
    return Failure(message, status, code or kind, _wait_in(error) or _wait_named(message))


def failure_of_response(status: int | None, body: str, headers: Mapping[str, str]) -> Failure:
    """`headers` has its names in lower case."""
    is_page = body.lstrip().startswith("<")  # from a proxy in front of the provider
    found = {} if is_page else parse_object(body[max(body.find("{"), 0) : body.rfind("}") + 1])
    text = _page_text(body) if is_page else body
    failure = failure_in(found) if found else Failure(text, retry_after=_wait_named(text))
    wait = _retry_after(headers)
    return replace(
        failure,
        message=failure.message.strip() or f"HTTP status {status}",
        status=status or failure.status,
        retry_after=failure.retry_after if wait is None else wait,
        should_retry={"true": True, "false": False}.get(headers.get("x-should-retry", "")),
    )


def _page_text(page: str) -> str:
    return re.sub(r"(?s)<(style|script).*?</\1>|<[^>]*>", " ", page)


def _wait_in(error: Json) -> float | None:
    """Google's APIs give it as a detail of the error."""
    delays = (as_text(as_object(each).get("retryDelay")) for each in as_list(error.get("details")))
    return next(filter(None, map(_seconds, delays)), None)


def _wait_named(message: str) -> float | None:
    found = _WAIT.search(message)
    return _seconds(found[1]) if found else None


def _seconds(duration: str) -> float | None:
    """From a text such as `1m4.5s` or `20 seconds`."""
    parts = re.findall(rf"(\d+(?:\.\d+)?) ?({'|'.join(_SECONDS_IN)})", duration.lower())
    return sum(float(amount) * _SECONDS_IN[unit] for amount, unit in parts) or None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    from email.utils import parsedate_to_datetime

    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(ValueError):
            if 0 <= (seconds := float(headers.get(name, "")) / per_second) < math.inf:
                return seconds
    with suppress(ValueError):
        until = parsedate_to_datetime(headers.get("retry-after", "")).timestamp()
        return max(math.ceil(until - time.time()), 0)
    return None
