"""The tools on offer in a run, and reading a call's arguments as they were meant."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import Any, cast

from pydantic import AliasChoices, BaseModel, RootModel, ValidationError

from tandem.wording import listed, well_formed
from tandem_tools.contract import Json, Tool, ToolError, Traits

from ..messages import ToolSpec

_DEEPEST = 20
_TYPE_NAMES: dict[type, str] = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}


class Toolbox:
    def __init__(self, tools: Iterable[Tool[Any]]) -> None:
        self._tools = {tool.name: tool for tool in tools}

    def __iter__(self) -> Iterator[Tool[Any]]:
        return iter(self._tools.values())

    @cached_property
    def specs(self) -> tuple[ToolSpec, ...]:
        """Built once and in a fixed order, so that providers can cache them."""
        listed = self.where(lambda traits: traits.listed)
        return tuple(
            ToolSpec(tool.name, tool.description, tool.schema(), tool.traits.free_text)
            for tool in listed
        )

    def add(self, tools: Iterable[Tool[Any]]) -> None:
        """They must be unlisted, since a change to `specs` would cost the provider's cache."""
        self._tools |= {tool.name: tool for tool in tools}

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


def converted(arguments: Json, schema: Json) -> Json:
    """Converts a call's values to the types in its JSON Schema, where that leaves no doubt.

    A value that cannot be converted stays as it is, for validation to refuse.
    """
    # Another program's schema can be malformed in any way, and is then that program's to apply.
    with suppress(TypeError, AttributeError, LookupError, RecursionError):
        return _Converter(schema).value(arguments, schema, 0)
    return arguments


class _Converter:
    def __init__(self, root: Json) -> None:
        self._root = root

    def value(self, value: Any, schema: Json, depth: int) -> Any:
        choices = list(self._choices(schema, ()))
        if depth > _DEEPEST or not all("type" in choice for choice in choices):
            return value
        for reading in chain([value], _other_readings(value)):
            fitting = [choice for choice in choices if _fits(reading, choice)]
            if fitting:
                return (
                    self._inside(reading, fitting[0], depth + 1) if len(fitting) == 1 else reading
                )
        return value

    def _inside(self, value: Any, schema: Json, depth: int) -> Any:
        if isinstance(value, list) and isinstance(schema.get("items"), dict):
            return [self.value(item, schema["items"], depth) for item in cast(list[Any], value)]
        if isinstance(value, dict):
            return dict(self._members(cast(Json, value), schema, depth))
        if isinstance(value, str) and value not in (options := schema.get("enum", [value])):
            alike = [each for each in options if _folded(str(each)) == _folded(value)]
            return alike[0] if len(alike) == 1 else value
        return cast(Any, value)

    def _members(self, members: Json, schema: Json, depth: int) -> Iterator[tuple[str, Any]]:
        for name, value in members.items():
            member = schema.get("properties", {}).get(name)
            if not isinstance(member, dict):
                yield name, value
            elif value is not None:
                yield name, self.value(value, cast(Json, member), depth)
            # Strict schemas make a model send null for what it would have left out.
            elif name in schema.get("required", ()) or self._takes_null(cast(Json, member)):
                yield name, None

    def _takes_null(self, schema: Json) -> bool:
        return any("type" not in each or _fits(None, each) for each in self._choices(schema, ()))

    def _choices(self, schema: Json, followed: tuple[str, ...]) -> Iterator[Json]:
        """The alternatives of a schema. One that allows any type has no `type`."""
        reference: str = schema.get("$ref", "")
        if reference.startswith("#/") and reference not in followed and len(followed) < 4:
            target: Any = self._root
            for key in reference[2:].split("/"):
                target = target[key]
            yield from self._choices(target, (*followed, reference))
        elif "type" not in schema and (branches := schema.get("anyOf") or schema.get("oneOf")):
            for branch in branches:
                yield from self._choices(branch, followed)
        else:
            yield schema


def _fits(value: object, schema: Json) -> bool:
    allowed = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
    kind = _TYPE_NAMES.get(type(value))
    return kind in allowed or (kind == "integer" and "number" in allowed)


def _other_readings(value: Any) -> Iterator[Any]:
    """What else a value can stand for, the likeliest first."""
    match value:
        case str():
            text = value.strip()
            with suppress(ValueError):
                decoded = json.loads(text.lower() if text.lower() in ("true", "false") else text)
                # Through text again, which refuses NaN and finds lone surrogates.
                yield json.loads(
                    well_formed(json.dumps(decoded, ensure_ascii=False, allow_nan=False))
                )
            if not re.search(r"^$|^\[|[,\n]", text):  # else it may stand for several items
                yield [value]
        case bool() | dict():
            yield [value]
        case int():
            yield from (str(value), *([bool(value)] if value in (0, 1) else ()), [value])
        case float():
            yield from (*([int(value)] if math.isfinite(value) and value % 1 == 0 else ()), [value])
        case [only]:
            yield only
        case _:
            pass


def _folded(word: str) -> str:
    return re.sub(r"[\s_-]", "", word).casefold()
