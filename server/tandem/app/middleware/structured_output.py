"""Structured output: the answer must be JSON that fits a schema."""

import json
import re
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any

from tandem.core.middleware import Middleware
from tandem.core.ports import Ending, Stop
from tandem.errors import ConfigError
from tandem_tools.contract import Json, clip

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

TRIES = 3


def validator_of(schema: Json) -> "Validator":
    """Raises `ConfigError` for a schema that could not judge an answer."""
    from jsonschema import SchemaError
    from jsonschema.validators import Draft202012Validator, validator_for
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    dialect = validator_for(schema, default=Draft202012Validator)
    registry = Registry[Any]()  # an empty one, so that no $ref is downloaded
    try:
        dialect.check_schema(schema)
        resolver = registry.resolver_with_root(DRAFT202012.create_resource(schema))
        for reference in re.findall(r'"\$ref": ("(?:#/|\w+:)[^"]*")', json.dumps(schema)):
            resolver.lookup(json.loads(reference))
    except SchemaError as error:
        raise ConfigError(f"The schema is not valid: {error.message}") from error
    except Unresolvable as error:
        raise ConfigError(f"The schema refers to {error.ref}, which is not in it.") from error
    return dialect(schema, registry=registry)


class StructuredOutput(Middleware):
    def __init__(self, schema: Json) -> None:
        self._schema = schema
        self._validator = validator_of(schema)
        self._misses = 0

    @property
    def instruction(self) -> str:
        return f"[Your final answer must be only JSON that fits: {json.dumps(self._schema)}]"

    async def on_answer(self, answer: str) -> str | None:
        try:
            self._parse(answer)
        except ValueError as error:
            self._misses += 1
            if self._misses >= TRIES:
                raise Stop("error", f"The answer does not fit the schema: {error}") from None
            return f"[That does not fit the schema: {error}. Reply with only the corrected JSON.]"
        return None

    async def after_run(self, ending: Ending) -> Ending:
        if ending.reason != "done":
            return ending
        try:
            return replace(ending, output=self._parse(ending.text))
        except ValueError as error:  # a middleware gave the answer
            return Ending("error", f"The answer does not fit the schema: {error}")

    def _parse(self, answer: str) -> Any:
        value = _json_in(answer)
        errors = islice(self._validator.iter_errors(value), 5)
        if faults := [clip(f"{error.json_path}: {error.message}", 300) for error in errors]:
            raise ValueError("; ".join(faults))
        return value


def _json_in(answer: str) -> Any:
    """The whole answer, or else what it has in a code fence or between its outermost braces."""
    fenced = re.findall(r"```(?:json)?\s*\n(.*?)```", answer, re.DOTALL)
    for candidate in (answer, *reversed(fenced), answer[answer.find("{") : answer.rfind("}") + 1]):
        try:
            return json.loads(candidate, parse_constant=_refuse)
        except (ValueError, RecursionError):
            continue
    raise ValueError("it is not JSON")


def _refuse(constant: str) -> None:
    raise ValueError(constant)
