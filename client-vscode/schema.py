"""Prints the JSON Schema of what the server takes and gives. `generate.ts` makes types of it."""

import json
from typing import Any, get_type_hints

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from tandem.app.chat_state import ChatState, StateChange
from tandem.app.commands.functions import JobOutput, SavedRules
from tandem.app.findings.tracking import OpenFinding
from tandem.app.rewind import Rewound
from tandem.lsp.chats.commands import Commands, shape_of
from tandem.lsp.command_names import wire_names

# The methods for these give JSON, which is made from these classes.
RESULTS = {"state": ChatState, "rewind": Rewound, "output": JobOutput, "rules": SavedRules}
RESULTS |= {"findings": list[OpenFinding]}


class Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def field_is_required(self, field: Any, total: bool) -> bool:
        """The server sends every field, whether or not it has a default."""
        return self.mode == "serialization" or super().field_is_required(field, total)


def result_of(name: str) -> Any:
    method = getattr(Commands, name, None)
    return RESULTS.get(name) or (get_type_hints(method)["return"] if method else Any)


def record(fields: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": fields, "required": [*fields]}


def schema() -> dict[str, Any]:
    inputs: list[Any] = [("changed", "serialization", TypeAdapter(StateChange))]
    for wire, name in wire_names().items():
        inputs.append((wire, "validation", TypeAdapter(shape_of(name))))
        inputs.append((wire, "serialization", TypeAdapter(result_of(name))))
    found, definitions = TypeAdapter.json_schemas(inputs, schema_generator=Generator)

    def calls(prefix: str) -> dict[str, Any]:
        named = {name: wire for wire, name in wire_names().items() if wire.startswith(prefix)}
        return record(
            {
                name: record(
                    {"takes": found[wire, "validation"], "gives": found[wire, "serialization"]}
                )
                for name, wire in named.items()
            }
        )

    parts = {
        "commands": calls("tandem."),
        "requests": calls("tandem/"),
        "stateChanged": found["changed", "serialization"],
    }
    return record(parts) | definitions


print(json.dumps(schema()))
