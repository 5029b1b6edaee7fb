"""JSON from providers and models, in which any value may be missing, null or of the wrong type."""

import json
from typing import Any, TypeVar, cast

from tandem.wording import well_formed

Json = dict[str, Any]
_T = TypeVar("_T")
_LENIENT = json.JSONDecoder(strict=False)


def as_object(value: Any) -> Json:
    return cast(Json, value) if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return cast(list[Any], value) if isinstance(value, list) else []


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def as_count(value: Any) -> int:
    return value if isinstance(value, int) and value > 0 else 0


def parse_object(text: str) -> Json:
    """Empty unless `text` is a JSON object. Raw line breaks in its strings are tolerated."""
    try:
        return as_object(_LENIENT.decode(text))
    except (ValueError, RecursionError):
        return {}


def is_whole(arguments: str) -> bool:
    return bool(parse_object(arguments)) or "".join(arguments.split()) == "{}"


def compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def mended(value: _T) -> _T:
    """`value` with halves of surrogate pairs joined, and lone ones replaced: UTF-8 has neither."""
    if isinstance(value, str):
        return cast(_T, well_formed(value))
    if isinstance(value, dict):
        return cast(_T, {mended(key): mended(item) for key, item in as_object(value).items()})
    if isinstance(value, list):
        return cast(_T, [mended(item) for item in as_list(value)])
    return value
