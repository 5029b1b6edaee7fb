"""Why talking to a server failed, in one line."""

import shlex
from typing import cast

from mcp.client.oauth import AuthorizationRequiredError

from ..contract import clip


def innermost(error: BaseException) -> BaseException:
    if isinstance(error, BaseExceptionGroup):
        return innermost(cast(BaseExceptionGroup[BaseException], error).exceptions[0])
    return error


def cause(error: BaseException, server: str = "") -> str:
    error = innermost(error)
    if server and isinstance(error, AuthorizationRequiredError):
        return f"it needs a log-in: run `tandem mcp login {shlex.quote(server)}`"
    return clip(" ".join(str(error).split()) or type(error).__name__, 1_000)
