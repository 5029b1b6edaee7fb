"""Everything that a tool and the loop know about each other."""

from .effects import Connects, Delegates, Effect, Nests, Reads, Remembers, Runs, Uses, Writes
from .results import OUTPUT_BYTES, Excerpt, Result, ToolError, clip
from .shell import Completed, Shell
from .tool import Arguments, Call, Context, Json, PathName, Role, Seen, Tool, Traits
from .view import Match, Splice, View

__all__ = [
    "OUTPUT_BYTES",
    "Arguments",
    "Call",
    "Completed",
    "Connects",
    "Context",
    "Delegates",
    "Effect",
    "Excerpt",
    "Json",
    "Match",
    "Nests",
    "PathName",
    "Reads",
    "Remembers",
    "Result",
    "Role",
    "Runs",
    "Seen",
    "Shell",
    "Splice",
    "Tool",
    "ToolError",
    "Traits",
    "Uses",
    "View",
    "Writes",
    "clip",
]
