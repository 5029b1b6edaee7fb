"""Delegate: hand part of the task to a child run."""

from collections.abc import Mapping, Sequence

from pydantic import AliasChoices, Field

from .contract import (
    Arguments,
    Context,
    Delegates,
    Effect,
    Json,
    Result,
    Role,
    Tool,
    ToolError,
    Traits,
    View,
)

_UNNAMED = ("", "general-purpose")
"""The second is Claude Code's name for it, which commands written for Claude Code use."""


class DelegateArguments(Arguments):
    prompt: str = Field(pattern=r"\S")
    agent: str = Field(default="", validation_alias=AliasChoices("agent", "subagent_type"))


class Delegate(Tool[DelegateArguments]):
    """The child has the same rules and budget. It cannot delegate, ask or keep to-dos. `agent`
    picks one of your named agents.
    """

    name = "Delegate"
    description = (
        "Hand a self-contained task to a helper that shares your stage but sees only this prompt. "
        "Returns its answer. Up to 3 run at once; give them different files."
    )
    arguments = DelegateArguments
    traits = Traits(own_timeout=True, for_children=False, for_programs=False, per_step=3)

    def __init__(self, agents: Mapping[str, Role] | None = None, listing: str = "") -> None:
        """`listing` tells the model what each of the `agents` is for."""
        self._agents = agents or {}
        if agents:
            self.description += f" Set agent if one of these fits the task:\n{listing}"

    def schema(self) -> Json:
        schema = super().schema()
        if not self._agents:
            del schema["properties"]["agent"]
        return schema

    def title(self, args: DelegateArguments) -> str:
        return f"{args.agent}: {args.prompt}" if args.agent else args.prompt

    def effects(self, args: DelegateArguments, view: View) -> Sequence[Effect]:
        return [Delegates()]

    async def run(self, args: DelegateArguments, context: Context) -> Result:
        if role := self._agents.get(args.agent):
            return await context.delegate(args.prompt, role)
        if args.agent not in _UNNAMED:
            known = f", or choose from: {', '.join(self._agents)}" if self._agents else ""
            raise ToolError(f"There is no agent {args.agent}. Leave agent out{known}.")
        return await context.delegate(args.prompt)
