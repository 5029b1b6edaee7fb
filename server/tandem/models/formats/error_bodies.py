"""The error objects of providers."""

from ..litellm_worker.protocol import Failure
from .json_values import Json, as_object, as_text, compact, parse_object

# In mid-stream an error has a type, but often no status.
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
}


def failure_in(body: Json) -> Failure:
    error = as_object(body.get("error")) or body
    said = (as_text(error.get(field)) for field in ("message", "error", "detail"))
    message = next((words for words in said if words), compact(body))
    # OpenRouter says "Provider returned error", and keeps that provider's words here.
    if raw := as_text(as_object(error.get("metadata")).get("raw")):
        inner = parse_object(raw)
        message = f"{message}: {failure_in(inner).message if inner else raw}"
    kind = as_text(error.get("type"))
    numbers = (error.get(field) for field in ("status_code", "code", "status"))
    statuses = (number for number in numbers if isinstance(number, int) and 400 <= number < 600)
    status = next(statuses, _STATUS_OF_TYPE.get(kind))
    return Failure(message, status, as_text(error.get("code")) or kind)
