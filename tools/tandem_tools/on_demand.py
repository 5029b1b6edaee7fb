"""Many external tools, offered by name only.

The model looks one up with ToolSearch and calls it through CallTool. The list of tools is then the
same in every request, so using one costs the provider's cache nothing.
"""

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pydantic import Field, field_validator

from .contract import (
    OUTPUT_BYTES,
    Arguments,
    Context,
    Effect,
    Json,
    Nests,
    Result,
    Tool,
    ToolError,
    Traits,
    View,
)
from .external import ExternalTool

MOST_LISTED = 40
MOST_LISTED_BYTES = 20_000
NAMES_BYTES = 8_000
MOST_FOUND = 5


def within_budget(tools: Sequence[Tool[Any]]) -> list[Tool[Any]]:
    """`tools`, with the largest servers' tools unlisted until the rest are few and small."""
    servers: dict[str, list[ExternalTool]] = {}
    for tool in tools:
        if isinstance(tool, ExternalTool):
            servers.setdefault(tool.server, []).append(tool)
    count = size = 0
    unlisted: dict[str, Tool[Any]] = {}
    for own in sorted(servers.values(), key=_size):
        if count + len(own) <= MOST_LISTED and size + _size(own) <= MOST_LISTED_BYTES:
            count, size = count + len(own), size + _size(own)
        else:
            unlisted |= {tool.name: tool.unlisted() for tool in own}
    if not (unlisted or any(own[0].may_get_others for own in servers.values())):
        return [*tools]
    return [*(unlisted.get(t.name, t) for t in tools), ToolSearch(sorted(unlisted)), CallTool()]


def changes_for_model(before: Sequence[ExternalTool], now: Sequence[ExternalTool]) -> str:
    """A note on the tools that have come, changed or gone, or nothing."""
    old, new = ({t.name: (t.description, t.schema()) for t in each} for each in (before, now))
    fresh = [name for name in new if old.get(name) != new[name]]
    gone = [name for name in old if name not in new]
    kinds = {"New or changed tools, for ToolSearch and CallTool": fresh, "Tools now gone": gone}
    return "\n".join(f"[{kind}: {_listing(names)}]" for kind, names in kinds.items() if names)


def _size(tools: Sequence[Tool[Any]]) -> int:
    return sum(len(tool.name + tool.description + json.dumps(tool.schema())) for tool in tools)


class SearchArguments(Arguments):
    query: str = Field(pattern=r"\S", description="Tools' names, or words for what one does")


class ToolSearch(Tool[SearchArguments]):
    """Offered past 40 MCP tools or 20 KB of them, or if a server may add some. The largest servers'
    tools are then listed by name only.
    """

    name = "ToolSearch"
    description = "Get the description and schema of tools that you can then use with CallTool."
    arguments = SearchArguments
    traits = Traits(reaches_unlisted=True)

    def __init__(self, names: Sequence[str]) -> None:
        known = f"They are: {_listing(names)}" if names else "You are told when there are any."
        self.description = f"{self.description} {known}"

    def effects(self, args: SearchArguments, view: View) -> Sequence[Effect]:
        return ()

    async def run(self, args: SearchArguments, context: Context) -> Result:
        tools = [tool for tool in context.callable_tools if not tool.traits.listed]
        words = re.findall(r"[\w-]+", args.query.lower())
        named = [tool for tool in tools if tool.name.lower() in words]
        found = named or _ranked(tools, words)
        if not found:
            raise ToolError(f"None of the {len(tools)} tools has those words. Try others.")
        shown: list[str] = []
        room = (context.room or OUTPUT_BYTES) - 2_000  # for the names of the rest
        for tool in named or found[:MOST_FOUND]:
            text = (
                f"{tool.name}: {tool.description}\n{json.dumps(tool.schema(), ensure_ascii=False)}"
            )
            room -= len(text.encode(errors="replace"))
            if room < 0 and shown:
                break
            shown.append(text)
        rest = [tool.name for tool in found[len(shown) :]]
        return Result("\n\n".join(shown)).noting(f"Also: {_listing(rest, 1_500)}" if rest else "")


def _ranked(tools: Sequence[Tool[Any]], words: Sequence[str]) -> list[Tool[Any]]:
    def score(tool: Tool[Any]) -> int:
        name, description = tool.name.lower(), tool.description.lower()
        return sum(
            5 * name.endswith(f"__{word}") + 3 * (word in name) + (word in description)
            for word in words
        )

    return sorted(filter(score, tools), key=score, reverse=True)


def _listing(names: Sequence[str], room: int = NAMES_BYTES) -> str:
    """If they do not all fit, the rest are counted by server."""
    shown = 0
    while shown < len(names) and (room := room - len(names[shown]) - 2) >= 0:
        shown += 1
    rest = Counter(name.rpartition("__")[0] or "the editor" for name in names[shown:])
    counts = [f"{count} more of {server}" for server, count in rest.most_common(50)]
    return ", ".join([*names[:shown], *counts])


class CallArguments(Arguments):
    name: str
    arguments: Json = Field(default_factory=dict[str, Any])

    @field_validator("arguments", mode="before")
    @classmethod
    def _decoded(cls, arguments: object) -> object:
        with suppress(ValueError):  # some models can write an open object only as text
            return json.loads(arguments) if isinstance(arguments, str) else arguments
        return arguments


class CallTool(Tool[CallArguments]):
    """Rules and hooks see the tool by its own name."""

    name = "CallTool"
    description = "Call one of the tools that ToolSearch names, with arguments that fit its schema."
    arguments = CallArguments
    traits = Traits(own_timeout=True, for_programs=False, reaches_unlisted=True)

    def effects(self, args: CallArguments, view: View) -> Sequence[Effect]:
        return [Nests()]

    async def run(self, args: CallArguments, context: Context) -> Result:
        tools = {tool.name: tool for tool in context.callable_tools}
        if args.name not in tools:
            raise ToolError(f"There is no tool {args.name}. ToolSearch finds the right name.")
        if not isinstance(tools[args.name], ExternalTool):
            raise ToolError(f"Call {args.name} directly.")
        return await context.call(args.name, args.arguments)
