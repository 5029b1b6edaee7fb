"""Converts a call's values to the types in its JSON Schema, where that leaves no doubt.

A value that cannot be converted stays as it is, for validation to refuse.
"""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, cast

from tandem.wording import well_formed
from tandem_tools.contract import Json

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


def converted(arguments: Json, schema: Json) -> Json:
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
