"""Tools that another program runs: the editor, or an MCP server.

Their schemas are rewritten, since one that is refused fails the whole request. Providers refuse a
union at the top, an array without `items`, odd names for arguments, references that they cannot
follow, older drafts, and many patterns. What is taken out is described in words, and calls are
checked against the original.
"""

import hashlib
import json
import math
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from itertools import islice
from typing import Any, Self, cast
from urllib.parse import unquote

from pydantic import RootModel, model_validator

from .contract import Context, Effect, Json, Result, Tool, Traits, Uses, View, clip

NAME_LENGTH = 64
SHORTENED_LENGTH = 55
DESCRIPTION_BYTES = 2_000
MAX_FAULTS = 5


MOST_DEPTH = 12
MOST_PARTS = 1_000
"""References are written out, so a small schema could otherwise grow without bound."""

_TYPES = ("string", "number", "integer", "boolean", "object", "array", "null")
_ARGUMENT_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_UNIONS = ("anyOf", "oneOf")
_IN_WORDS = ("pattern", "format", "not", "if", "then", "else", "dependentRequired")


class ExternalTool(Tool[RootModel[Json]]):
    def __init__(
        self,
        name: str,
        description: str,
        schema: Json,
        call: Callable[[Json], Awaitable[Result]],
        *,
        server: str = "",
        own_timeout: bool = False,
        may_get_others: bool = False,
    ) -> None:
        self.name = _valid_name(name)
        self.description = clip(description, DESCRIPTION_BYTES)
        self.server = server
        self.may_get_others = may_get_others
        """Its server may add tools during a run."""
        self.traits = Traits(own_timeout=own_timeout)
        self._written: Json = {**schema, "type": "object"}
        self._portable = portable_schema(schema)
        self.arguments = _arguments_fitting(self._written, self._portable, shows_schema=False)
        self._call = call

    def unlisted(self) -> Self:
        """The same tool, for a model that has not been shown its schema."""
        tool = copy(self)
        tool.traits = replace(self.traits, listed=False)
        tool.arguments = _arguments_fitting(self._written, self._portable, shows_schema=True)
        return tool

    def schema(self) -> Json:
        return self._portable

    def effects(self, args: RootModel[Json], view: View) -> Sequence[Effect]:
        return [Uses(self.name)]

    async def run(self, args: RootModel[Json], context: Context) -> Result:
        return await self._call(args.root)


def keep_apart(tools: Iterable[ExternalTool], taken: Iterable[str] = ()) -> None:
    """Rename each tool whose name is in `taken`, or belongs to an earlier one."""
    names = set(taken)
    for tool in tools:
        wanted, number = tool.name, 1
        while tool.name in names:
            number += 1
            tool.name = _valid_name(f"{wanted}_{number}")
        names.add(tool.name)


def _valid_name(name: str) -> str:
    """A name that providers take. If it must change, a digest keeps it unique."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if plain == name and 0 < len(name) <= NAME_LENGTH:
        return name
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
    return f"{plain[:SHORTENED_LENGTH]}_{digest}"


def without_digest(name: str) -> str:
    return re.sub(r"_[0-9a-f]{8}$", "", name)


def _arguments_fitting(
    written: Json, portable: Json, *, shows_schema: bool
) -> type[RootModel[Json]]:
    class ExternalArguments(RootModel[Json], defer_build=True):
        @model_validator(mode="after")
        def _fit(self) -> Self:
            self.root = without_optional_nulls(self.root, portable)
            if faults := _faults(self.root, written):
                if shows_schema:
                    faults.append(f"its schema is {json.dumps(portable, ensure_ascii=False)}")
                raise ValueError("; ".join(faults))
            return self

    return ExternalArguments


def _faults(arguments: Json, schema: Json) -> list[str]:
    from jsonschema.validators import Draft202012Validator, validator_for
    from referencing import Registry

    faults: list[str] = []
    # If the schema is broken or refers to another document, the tool's owner has to validate.
    with suppress(Exception):
        dialect = validator_for(schema, default=Draft202012Validator)
        validator = dialect(schema, registry=Registry())  # The default one would download a $ref.
        for error in islice(validator.iter_errors(arguments), MAX_FAULTS):
            place = ".".join(map(str, error.absolute_path))
            faults.append(clip(f"{place}: {error.message}" if place else error.message, 300))
    return faults


def _is_number(value: object) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def _is_count(value: object) -> bool:
    return type(value) is int and value >= 0


def _is_json(value: object) -> bool:
    try:
        return bool(json.dumps(value, allow_nan=False))
    except ValueError:
        return False


def _list(value: object) -> list[Any]:
    return [*cast(list[Any], value)] if isinstance(value, list) else []


_KEPT: dict[str, Callable[[Any], bool]] = {
    "description": lambda value: isinstance(value, str),
    "default": _is_json,
    "enum": lambda value: bool(_list(value)) and _is_json(value),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), _is_number),
    **dict.fromkeys(("minLength", "maxLength", "minItems", "maxItems"), _is_count),
}


def portable_schema(schema: Json) -> Json:
    """An object with `properties`. A union at the top becomes the properties of all its choices."""
    top = _Rewriter(schema).rewrite(schema, ("#",), 0)
    properties, required = _object(top.get("properties")), _list(top.get("required"))
    remarks = [top.get("description", "")]
    if choices := top.get("anyOf"):
        properties = _of_any(choices) | {k: v for k, v in properties.items() if v}
        needs = [_list(choice.get("required")) for choice in choices]
        required += [name for name in needs[0] if all(name in need for need in needs)]
        if all(needs):
            remarks.append(f"Give {', or '.join(dict.fromkeys(map(' and '.join, needs)))}.")
    odd = {name: part for name, part in properties.items() if not _ARGUMENT_NAME.fullmatch(name)}
    if odd:
        remarks.append(f"It also takes: {json.dumps(odd, ensure_ascii=False)}")
    properties = {name: part for name, part in properties.items() if name not in odd}
    portable: Json = {"type": "object", "properties": properties}
    if required := [name for name in dict.fromkeys(required) if name in properties]:
        portable["required"] = required
    if odd or ("additionalProperties" in top and not choices):
        portable["additionalProperties"] = bool(odd) or top["additionalProperties"]
    if description := " ".join(filter(None, remarks)):
        portable["description"] = description
    return portable


class _Rewriter:
    def __init__(self, document: Json) -> None:
        self._document = document
        self._parts = 0

    def rewrite(self, value: object, within: tuple[str, ...], depth: int) -> Json:
        """`within` are the references that are being written out."""
        schema = _object(value)
        self._parts += 1
        if depth > MOST_DEPTH or self._parts > MOST_PARTS:
            return {}
        part = _own_keywords(schema)
        part |= self._children(schema, within, depth + 1)
        for each in _list(schema.get("allOf")):
            part = _both(part, self.rewrite(each, within, depth + 1))
        if isinstance(reference := schema.get("$ref"), str):
            target = self._target(reference)
            if reference in within:
                target = {"type": _object(target).get("type")}
            part = _both(part, self.rewrite(target, (*within, reference), depth + 1))
        if "array" in (_list(part.get("type")) or [part.get("type")]):
            part.setdefault("items", {})
        return part

    def _children(self, schema: Json, within: tuple[str, ...], depth: int) -> Json:
        def inner(value: object) -> Json:
            return self.rewrite(value, within, depth)

        children: Json = {}
        if isinstance(schema.get("properties"), dict):
            children["properties"] = {k: inner(v) for k, v in schema["properties"].items()}
        if by_place := _list(schema.get("prefixItems")) or _list(schema.get("items")):
            children["items"] = {"anyOf": [*map(inner, by_place)]}
        elif isinstance(schema.get("items"), dict):
            children["items"] = inner(schema["items"])
        more: Any = schema.get("additionalProperties")
        if isinstance(more, bool | dict) and "patternProperties" not in schema:
            children["additionalProperties"] = (
                more if isinstance(more, bool) else inner(schema["additionalProperties"])
            )
        if choices := [each for key in _UNIONS for each in _list(schema.get(key))]:
            children["anyOf"] = [*map(inner, choices)]
        return children

    def _target(self, reference: str) -> object:
        """None for one that leads nowhere, or to another document."""
        start, *steps = unquote(reference).split("/")
        target: object = self._document if start == "#" else None
        for step in steps:
            holder = _object(target) or {str(n): item for n, item in enumerate(_list(target))}
            target = holder.get(step.replace("~1", "/").replace("~0", "~"))
        return target


def _own_keywords(schema: Json) -> Json:
    part = {key: value for key, value in schema.items() if key in _KEPT and _KEPT[key](value)}
    written = _list(schema.get("type")) or [schema.get("type")]
    if all(kind in _TYPES for kind in written):
        kinds = [*dict.fromkeys([*written, *(["null"] if schema.get("nullable") is True else [])])]
        part["type"] = kinds if len(kinds) > 1 else kinds[0]
    if "const" in schema and _is_json(schema["const"]):
        part["enum"] = [schema["const"]]
    if required := [name for name in _list(schema.get("required")) if isinstance(name, str)]:
        part["required"] = [*dict.fromkeys(required)]
    if limits := {key: schema[key] for key in _IN_WORDS if key in schema}:
        words = json.dumps(limits, ensure_ascii=False)
        part["description"] = f"{part.get('description', '')} {words}".strip()
    return part


def _both(first: Json, second: Json) -> Json:
    """Takes at least what fits both."""
    both = second | first
    if "properties" in first and "properties" in second:
        both["properties"] = second["properties"] | first["properties"]
        both.pop("additionalProperties", None)
    if "required" in both:
        both["required"] = [
            *dict.fromkeys([*first.get("required", ()), *second.get("required", ())])
        ]
    return both


def _of_any(choices: list[Json]) -> Json:
    """The properties of all the choices. One that differs between them becomes a union."""
    variants: dict[str, list[Json]] = {}
    for choice in choices:
        nested = _of_any(choice["anyOf"]) if "anyOf" in choice else {}
        for name, part in (nested | choice.get("properties", {})).items():
            if part not in variants.setdefault(name, []):
                variants[name].append(part)
    return {name: one[0] if len(one) == 1 else {"anyOf": one} for name, one in variants.items()}


def without_optional_nulls(value: Any, schema: Json, *, top: bool = True) -> Any:
    """Models send null for what they would leave out. `schema` is a portable one.

    Below the top, where providers do not force them to, null stays if the schema allows it.
    """
    shapes = [schema, *schema.get("anyOf", ())]
    if isinstance(value, list):
        items = _object(next((shape["items"] for shape in shapes if "items" in shape), None))
        return [without_optional_nulls(each, items, top=False) for each in cast(list[Any], value)]
    if not isinstance(value, dict):
        return value
    properties = _of_any([schema])
    required = {name for shape in shapes for name in shape.get("required", ())}

    def is_left_out(name: str) -> bool:
        is_optional = name in properties and name not in required
        return is_optional and (top or not _takes_null(properties[name]))

    return {
        name: without_optional_nulls(each, properties.get(name, {}), top=False)
        for name, each in cast(Json, value).items()
        if each is not None or not is_left_out(name)
    }


def _takes_null(schema: Json) -> bool:
    if "anyOf" in schema:
        return any(map(_takes_null, schema["anyOf"]))
    return "null" in schema.get("type", "null")


def _object(value: object) -> Json:
    return cast(Json, value) if isinstance(value, dict) else {}
