"""Says what to change when a model's name, key or address is wrong."""

import os
import re
from difflib import get_close_matches

from .catalog import Catalog
from .failure import NOT_A_REPLY, STALLED, UNREACHABLE, Failure
from .listing import listed_for
from .logins import LOGINS
from .options import ModelOptions
from .providers import key_variable_in_use, key_variables
from .routes import Route

_WRONG_KEY = re.compile(r"(invalid|incorrect|missing).{0,15}api.?key|api.?key.{0,15}(not |in)valid")
_WRONG_NAME = re.compile(
    r"(unknown|invalid|no such|not a valid) model|model.{0,80}(not.found|not exist)|^model: "
)
_BY_CODE = {
    UNREACHABLE: "Check api_base, and that the server is running.",
    NOT_A_REPLY: "Check api_base, which usually ends in /v1.",
    STALLED: "If the model is just slow, raise limits.stall_seconds.",
}


def with_advice(failure: Failure, options: ModelOptions, route: Route) -> str:
    words = failure.message.lower()
    if failure.status == 401 or _WRONG_KEY.search(words):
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
