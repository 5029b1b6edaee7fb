"""JSON Schemas without the parts that cost tokens and tell a model nothing."""

import json
from functools import lru_cache
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema


class _Compact(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        # llama.cpp makes a grammar of the schema, and refuses most patterns and long bounds.
        return {"type": "string"}

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        generated = super().default_schema(schema)
        if generated.get("default") in (None, []) or generated["default"] is False:
            generated.pop("default", None)
        return generated

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        generated = super().model_schema(schema)
        generated.pop("title", None)
        generated.pop("description", None)
        return generated


def compact_schema(model: type[BaseModel]) -> dict[str, Any]:
    """A copy that the caller may change."""
    return json.loads(_generated(model))


@lru_cache(maxsize=256)
def _generated(model: type[BaseModel]) -> str:
    return json.dumps(model.model_json_schema(schema_generator=_Compact))
