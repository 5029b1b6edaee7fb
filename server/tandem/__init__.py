"""Tandem: a coding agent that is a language server.

The names below and `tandem_tools.contract` are the public Python API; everything else is
private. They load on first use, so that `tandem serve` does not pay for them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tandem.core.ports import Ending, Stop
    from tandem_tools.contract import Tool

    from .api import arun, run
    from .core.events import Event, RunEnded
    from .core.messages import Reply, Request
    from .core.middleware import Middleware
    from .core.ports import Proposal
    from .errors import Refused
    from .policy.hooks.guards import Decision

__version__ = "0.1.0"

__all__ = [
    "Decision",
    "Ending",
    "Event",
    "Middleware",
    "Proposal",
    "Refused",
    "Reply",
    "Request",
    "RunEnded",
    "Stop",
    "Tool",
    "arun",
    "run",
]

_HOMES = {
    "Decision": ".policy.hooks.guards",
    "Ending": ".core.ports",
    "Event": ".core.events",
    "Middleware": ".core.middleware",
    "Proposal": ".core.ports",
    "Refused": ".errors",
    "Reply": ".core.messages",
    "Request": ".core.messages",
    "RunEnded": ".core.events",
    "Stop": ".core.ports",
    "Tool": "tandem_tools.contract",
    "arun": ".api",
    "run": ".api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
