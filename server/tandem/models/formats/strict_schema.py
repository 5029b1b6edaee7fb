"""Schemas for providers that enforce them. These take only a part of JSON Schema, and only
objects whose properties are all listed and all required."""

from typing import Any

from .json_values import Json, as_list, as_object, compact

_ENFORCED = {"type", "description", "title", "enum", "const", "$ref"}
_BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minItems", "maxItems"}
_LEFT_TO_VALIDATION = {*_BOUNDS, "minLength", "maxLength", "pattern", "format", "$schema"}
_SCALARS = ("string", "integer", "number", "boolean")


class _Unenforceable(Exception):
    pass


def strict_output(schema: Json) -> Json | None:
    """A strict schema for the same objects, if there is one."""
    try:
        return _strict(schema) if schema.get("type") == "object" else None
    except _Unenforceable:
        return None


def strict_arguments(schema: Json) -> Json | None:
    """Like `strict_output`, but null stands for an argument that is left out."""
    required = as_list(schema.get("required"))
    properties = {
        name: field if name in required else _nullable(as_object(field))
        for name, field in as_object(schema.get("properties")).items()
    }
    return strict_output(schema | {"properties": properties, "required": list(properties)})


def _nullable(field: Json) -> Json:
    inner = {key: value for key, value in field.items() if key not in ("description", "default")}
    default = f"Default: {compact(field['default'])}" if "default" in field else ""
    description = ". ".join(filter(None, [str(field.get("description", "")).rstrip("."), default]))
    nullable: Json = {"anyOf": [inner, {"type": "null"}]}
    if inner.get("type") in _SCALARS and not {"enum", "const"} & inner.keys():
        nullable = inner | {"type": [inner["type"], "null"]}  # the same, in fewer tokens
    return nullable | {"description": description} if description else nullable


def _strict(value: Any) -> Json:
    schema = as_object(value)
    strict: Json = {}
    for key, item in schema.items():
        if key in ("properties", "$defs"):
            strict[key] = {name: _strict(part) for name, part in as_object(item).items()}
        elif key == "anyOf":
            strict[key] = [_strict(part) for part in as_list(item)]
        elif key == "items":
            strict[key] = _strict(item)
        elif key in _ENFORCED or key == "required":
            strict[key] = item
        elif key not in _LEFT_TO_VALIDATION and (key, item) != ("additionalProperties", False):
            raise _Unenforceable
    # An object that lists no properties usually takes any, and would be forced to be empty.
    takes_any = schema.get("properties") == {} and "additionalProperties" not in schema
    if takes_any or not _is_fully_described(strict):
        raise _Unenforceable
    return strict | {"additionalProperties": False} if "properties" in strict else strict


def _is_fully_described(schema: Json) -> bool:
    kinds = as_list(schema.get("type")) or [schema.get("type")]
    if "$ref" in schema:
        return len(schema) == 1
    if "object" in kinds:
        required = as_list(schema.get("required"))
        return "properties" in schema and sorted(schema["properties"]) == sorted(required)
    if "array" in kinds:
        return "items" in schema
    return "type" in schema or "anyOf" in schema
