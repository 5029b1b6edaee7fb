"""Classifies failures. Providers share no error codes, so their messages are matched too."""

import re
from enum import Enum, auto

from .litellm_worker.protocol import Failure


class Cause(Enum):
    TRANSIENT = auto()
    OVERFLOW = auto()
    NO_TOOLS = auto()
    NO_SCHEMAS = auto()
    PERMANENT = auto()


def _any_of(*wordings: str) -> re.Pattern[str]:
    return re.compile("|".join(wordings), re.IGNORECASE)


_OVERFLOW = _any_of(
    r"context[ _](length|window|size|limit)[ _](has been |is |was )?exceed",
    r"exceed.{0,60}context[ _](length|window|size|limit)",
    r"(maximum|max) (context|prompt|input|model|sequence) (length|size|window)",
    r"(longer|larger|greater) than.{0,40}context",
    r"(prompt|input|request|messages|conversation)( is| was| are)? too (long|large)",
    r"request_too_large|entity too large|payload too large",
    r"(input|prompt|total) (tokens?|length|size).{0,60}exceed",
    r"exceeded (the )?(model.{0,3} )?(max(imum)? )?token limit",
    r"(prompt|input) exceeds|token limit exceeded|context( is)? too (long|large)",
    r"too many (input |total text )?(tokens|bytes)",
    r"reduce the length of (the|your) (messages|prompt|input)",
    r"range of input length|`inputs` tokens \+ `max_new_tokens`|context (the )?overflow",
)
# These sound like an overflow, but waiting cures them.
_THROTTLED = _any_of(r"rate.?limit|throttl|please wait|per min")
_NO_TOOLS = _any_of(
    r"(not|n't) support (tool|function)(s\b|[ _-](call|use))",
    r"(tools?|functions?)['\"`]?([ _-](use|call(s|ing)?))?( is| are)? (not |un)(currently )?"
    r"(supported|enabled|available)",
    r"(unsupported|unknown|unrecognized) (param(eter)?|field|request arg)[\w ]{0,15}\W+tools\b",
    r"no endpoints found that support tool",
    r"enable-auto-tool-choice|tools param requires --jinja",
)
_NO_SCHEMAS = _any_of(
    r"response.format|json.schema|output.(format|config)|structured output|grammar|\bstrict\b",
    r"invalid schema|schema is too complex",
)
_NO_CREDIT = _any_of(r"insufficient.quota|credit balance|insufficient (balance|credits)")


def diagnose(failure: Failure) -> Cause:
    words, status = f"{failure.code} {failure.message}", failure.status
    if status in (401, 402, 403) or _NO_CREDIT.search(words):
        return Cause.PERMANENT
    if status == 413:
        return Cause.OVERFLOW
    if status == 429 or _THROTTLED.search(words):
        return Cause.TRANSIENT
    if _OVERFLOW.search(words):
        return Cause.OVERFLOW
    if _NO_TOOLS.search(words):
        return Cause.NO_TOOLS
    if failure.code == "tool_use_failed":  # Groq refused the model's own call; the next may do
        return Cause.TRANSIENT
    if status is not None and _NO_SCHEMAS.search(words):
        return Cause.NO_SCHEMAS
    if status is None or status in (408, 409, 425) or (status >= 500 and status != 501):
        return Cause.TRANSIENT
    return Cause.PERMANENT
