"""The tools on offer in a run."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

from pydantic import BaseModel, ValidationError

from tandem_tools.contract import Json, Tool, ToolError, Traits

from ..messages import ToolSpec


class Toolbox:
    def __init__(self, tools: Iterable[Tool[Any]]) -> None:
        self._tools = {tool.name: tool for tool in tools}

    def __iter__(self) -> Iterator[Tool[Any]]:
        return iter(self._tools.values())

    @cached_property
    def specs(self) -> tuple[ToolSpec, ...]:
        """Built once and in a fixed order, so that providers can cache them."""
        listed = self.where(lambda traits: traits.listed)
        return tuple(ToolSpec(tool.name, tool.description, tool.schema()) for tool in listed)

    def where(self, wanted: Callable[[Traits], bool]) -> "Toolbox":
        return Toolbox(tool for tool in self if wanted(tool.traits))

    def named(self, wanted: Callable[[str], bool]) -> "Toolbox":
        unlisted = any(wanted(tool.name) and not tool.traits.listed for tool in self)
        return Toolbox(
            tool
            for tool in self
            if (unlisted if tool.traits.reaches_unlisted else wanted(tool.name))
        )

    def traits(self, name: str) -> Traits:
        tool = self._tools.get(name)
        return tool.traits if tool else Traits()

    def find(self, name: str) -> Tool[Any]:
        if name not in self._tools:
            names = ", ".join(spec.name for spec in self.specs)
            raise ToolError(f"There is no tool {name}. The tools are: {names}.")
        return self._tools[name]


def validate(tool: Tool[Any], arguments: Json) -> BaseModel:
    # Strict schemas make a model send null for what it would have left out.
    fields = tool.arguments.model_fields
    given = {
        name: value
        for name, value in arguments.items()
        if value is not None or name not in fields or fields[name].is_required()
    }
    try:
        return tool.arguments.model_validate(given)
    except ValidationError as error:
        problems = "; ".join(
            ": ".join(filter(None, [".".join(map(str, problem["loc"])), problem["msg"]]))
            for problem in error.errors()
        )
        raise ToolError(f"Invalid arguments for {tool.name}: {problems}") from None
