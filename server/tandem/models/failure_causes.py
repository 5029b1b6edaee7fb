"""Classifies failures, and says what to change when a model's name, key or address is wrong.

Providers share no error codes, so their messages are matched too.
"""

import os
import re
from collections.abc import Callable
from difflib import get_close_matches
from enum import Enum, auto
from functools import partial

from .catalog import Catalog, listed_for
from .connections import ModelOptions
from .failure import NOT_A_REPLY, STALLED, UNREACHABLE, Failure
from .formats.query import Option
from .providers import ANTHROPIC_HEADERS, LOGINS, key_variable_in_use, key_variables
from .routes import Route

_WRONG_KEY = re.compile(r"(invalid|incorrect|missing).{0,15}api.?key|api.?key.{0,15}(not |in)valid")
_WRONG_NAME = re.compile(
    r"(unknown|invalid|no such|not a valid) model|model.{0,80}(not.found|not exist)|^model: "
)
_OVER_THE_PLAN = re.compile(r"(?i)request too large.*per min.*?\blimit:? (\d[\d,]*)")
_WORKSPACE = "anthropic-workspace-id"
_BY_CODE = {
    UNREACHABLE: "Check api_base, and that the server is running.",
    NOT_A_REPLY: "Check api_base, which usually ends in /v1.",
    STALLED: "If the model is just slow, raise limits.stall_seconds.",
}


class Cause(Enum):
    TRANSIENT = auto()
    OVERFLOW = auto()
    NO_TOOLS = auto()
    NEEDS_RESPONSES = auto()
    PERMANENT = auto()


def _any_of(*wordings: str) -> Callable[[str], object]:
    """Compiled on first use, since most runs have no failure."""
    return partial(re.search, "|".join(wordings), flags=re.IGNORECASE)


_says_overflow = _any_of(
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
    r"exceeds (the limit of \d+|the available context)|too large for model with \d+",
    r"range of input length|`inputs` tokens \+ `max_new_tokens`|context (the )?overflow",
)
# These sound like an overflow, but waiting cures them.
_says_throttled = _any_of(r"rate.?limit|throttl|please wait|per min")
_says_no_tools = _any_of(
    r"(not|n't) support (tool|function)(s\b|[ _-](call|use))",
    r"(tools?|functions?)['\"`]?([ _-](use|call(s|ing)?))?( is| are)? (not |un)(currently )?"
    r"(supported|enabled|available)",
    r"(unsupported|unknown|unrecognized) (param(eter)?|field|request arg)[\w ]{0,15}\W+tools\b",
    r"no endpoints found that support tool",
    r"enable-auto-tool-choice|tools param requires --jinja",
)
_says_use_responses = _any_of(
    r"(use|in|with|via|to) (the )?(/?v1/responses|responses (api|endpoint))"
)
# In the order in which they are given up, where a message names several.
_REFUSALS = {
    Option.ANY_ORDER: _any_of(r"roles must alternate|expected last role|role .user. after role"),
    Option.EARLIER_REASONING: _any_of(
        r"signature|bound to a different|encrypted.content|type .reasoning. was provided",
        r"thinking.{0,60}cannot be modified|item with id .rs_",
    ),
    Option.REASONING_REPLAY: _any_of(r"reasoning_(content|details)|messages.{0,60}\breasoning\b"),
    Option.REASONING_SUMMARY: _any_of(r"reasoning.summar|\bsummary\b|\bdisplay\b"),
    Option.REASONING: _any_of(r"reasoning|thinking|\beffort\b|budget_tokens|\[include]"),
    Option.IMAGES: _any_of(r"image|vision|multi.?modal|content.{0,20}must be a string"),
    Option.SCHEMAS: _any_of(
        r"response.format|json.schema|(output|text).(format|config)|structured output|grammar",
        r"\bstrict\b|invalid schema|schema is too complex",
    ),
    Option.LONG_CACHING: _any_of(r"\bttl\b"),
    Option.CACHING: _any_of(r"cache.?(control|point)|prompt.cach"),
    Option.VERBOSITY: _any_of(r"verbosity"),
    Option.FREE_TEXT: _any_of(r"\bcustom(\b|_tool)"),
    Option.STORE: _any_of(r"\bstore\b"),
    Option.STREAM_USAGE: _any_of(r"stream_options|include_usage"),
    Option.EAGER_ARGUMENTS: _any_of(r"eager_input_streaming"),
    Option.LARGE_OUTPUT: _any_of(r"max.?(completion|output|new)?.?tokens.*\d{4}"),
    Option.OUTPUT_LIMIT: _any_of(r"max.?(completion|output|new)?.?tokens"),
}
_says_unsupported = _any_of(r"(not |un)support|grammar|schema|must alternate")
_says_policy = _any_of(r"^invalid_prompt|^\w*_policy|usage polic|content.(filter|polic)|flagged")
_says_no_access = _any_of(
    r"insufficient.quota|credit balance|insufficient (balance|credits)|missing credentials"
)


def diagnose(failure: Failure) -> Cause:
    if failure.should_retry:
        return Cause.TRANSIENT
    cause = _by_status_and_words(failure)
    return Cause.PERMANENT if cause is Cause.TRANSIENT and failure.should_retry is False else cause


def refused_options(failure: Failure) -> list[Option]:
    """The optional parts of a request that the provider may be objecting to."""
    # llama.cpp answers 500 to what it does not support. Elsewhere a 500 is the server's trouble.
    unsupported = failure.status == 500 and _says_unsupported(failure.message)
    if failure.status == 402 and "max_tokens" in failure.message:
        return [Option.LARGE_OUTPUT]  # OpenRouter wants credit for all the output that is allowed
    if not (failure.status in (400, 404, 415, 422, 501) or unsupported):
        return []
    words = re.sub(r"https?://\S+", "", f"{failure.code} {failure.message}")
    if _says_policy(words):
        return []
    return [option for option, is_named in _REFUSALS.items() if is_named(words)]


def plan_limit(failure: Failure) -> int | None:
    """The tokens a minute of the user's plan, if this one request was more. No wait cures that."""
    found = _OVER_THE_PLAN.search(failure.message)
    return int(found[1].replace(",", "")) if found else None


def _by_status_and_words(failure: Failure) -> Cause:
    words, status = f"{failure.code} {failure.message}", failure.status
    if status in (401, 402, 403) or _says_no_access(words):
        return Cause.PERMANENT
    if status == 413 or plan_limit(failure):
        return Cause.OVERFLOW
    if status == 429 or _says_throttled(words):
        return Cause.TRANSIENT
    if _says_overflow(words):
        return Cause.OVERFLOW
    if status in (400, 404) and _says_use_responses(words):
        return Cause.NEEDS_RESPONSES
    if _says_no_tools(words):
        return Cause.NO_TOOLS
    if failure.code == "tool_use_failed":  # Groq refused the model's own call; the next may do
        return Cause.TRANSIENT
    if status is None or status in (408, 409, 425) or (status >= 500 and status != 501):
        return Cause.TRANSIENT
    return Cause.PERMANENT


def with_advice(failure: Failure, options: ModelOptions, route: Route) -> str:
    words = failure.message.lower()
    if _WORKSPACE in words:
        advice = (
            f'Put headers = {{ {_WORKSPACE} = "wrkspc_…" }} in config.toml, or that header in '
            f"{ANTHROPIC_HEADERS}. Anthropic's console has the id, under Workspaces."
        )
    elif failure.status == 401 or _WRONG_KEY.search(words):
        if route.provider in LOGINS:  # litellm's own advice is for its proxy
            return login_needed(options.model, route.provider)
        advice = _about_the_key(options, route)
    elif _WRONG_NAME.search(words):
        advice = _about_the_name(options.model, route)
    elif failure.status in (404, 405) and not route.is_providers_own:
        advice = f"Check api_base, which usually ends in /v1, and the name {options.model}."
    elif failure.status == 404:
        advice = _about_the_name(options.model, route)
    elif failure.code == UNREACHABLE and route.is_providers_own and not route.is_loopback:
        advice = "Check the network, and HTTPS_PROXY if you need a proxy."
    elif failure.code in _BY_CODE:
        advice = _BY_CODE[failure.code]
    else:
        return failure.message
    return f"{failure.message} ({advice})"


def login_needed(model: str, provider: str) -> str:
    return f"{model} needs a log-in: run `tandem login {provider}`."


def _about_the_key(options: ModelOptions, route: Route) -> str:
    if options.key_command:
        return "Check the key that key_command prints."
    if variable := key_variable_in_use(route.provider, os.environ):
        return f"Check the key in {variable}."
    if options.missing_key:
        return "Store another key, with /setup in `tandem chat`."
    if route.via_litellm or not route.provider:
        return "Check the provider's credentials, or set key_command."
    return f"Set {key_variables(route.provider)[0]}, or key_command."


def _about_the_name(model: str, route: Route) -> str:
    if not route.is_providers_own:
        return f"Check that the server has the model {model}."
    known = [each.name for each in listed_for(Catalog(), {route.provider})]
    if model not in known and (close := get_close_matches(model, known, 1, 0.8)):
        return f"Did you mean {close[0]}? `tandem models` lists the names."
    return f"Check the name {model}: `tandem models` lists the names."
