"""The tools on offer in a run."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

from pydantic import AliasChoices, BaseModel, RootModel, ValidationError

from tandem.wording import listed
from tandem_tools.contract import Json, Tool, ToolError, Traits

from ..messages import ToolSpec
from .argument_types import converted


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


def as_meant(tool: Tool[Any], arguments: Json) -> Json:
    """The arguments under the tool's own names, and in the types of its schema."""
    return converted(tool.adapt(arguments), tool.schema())


def unknown_arguments(tool: Tool[Any], arguments: Json) -> str:
    """A note on those that the tool does not take, or nothing."""
    schema, fields = tool.schema(), tool.arguments.model_fields
    is_forwarded = issubclass(tool.arguments, RootModel)
    if schema.get("additionalProperties") or (is_forwarded and _is_open(schema)):
        return ""
    aliases = (field.validation_alias for field in fields.values())
    choices = [c for alias in aliases if isinstance(alias, AliasChoices) for c in alias.choices]
    taken: list[str] = list(schema.get("properties") or ())
    own = () if is_forwarded else (field.alias or name for name, field in fields.items())
    known = [*taken, *own, *choices, *tool.inert_arguments]
    unknown = [name for name, value in arguments.items() if name not in known and value is not None]
    if not unknown:
        return ""
    outcome = "may have had" if is_forwarded else "had"
    return (
        f"[{listed(unknown)} {outcome} no effect: {tool.name} takes only "
        f"{listed(taken) or 'an empty object'}.]"
    )


def _is_open(schema: Json) -> bool:
    """Whether `properties` may not be all that another program's tool takes."""
    others = {"allOf", "anyOf", "oneOf", "$ref", "patternProperties", "if"} & schema.keys()
    return (
        bool(others) or not isinstance(schema.get("properties"), dict) or not schema["properties"]
    )


def validate(tool: Tool[Any], arguments: Json) -> BaseModel:
    # A field can take null and still have another default, which a strict schema's null means.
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
        unknown = unknown_arguments(tool, arguments)
        raise ToolError(
            f"Invalid arguments for {tool.name}: {problems} {unknown}".strip()
        ) from None
