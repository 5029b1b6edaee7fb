"""Tools that another program runs: the editor, or an MCP server."""

import hashlib
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import Self

from pydantic import RootModel, model_validator

from .contract import Context, Effect, Json, Result, Tool, Uses, View, clip

NAME_LENGTH = 64
DESCRIPTION_BYTES = 2_000
MAX_FAULTS = 5


class ExternalTool(Tool[RootModel[Json]]):
    def __init__(
        self, name: str, description: str, schema: Json, call: Callable[[Json], Awaitable[Result]]
    ) -> None:
        self.name = _valid_name(name)
        self.description = clip(description, DESCRIPTION_BYTES)
        # Providers refuse a whole request if one tool's schema lacks these keys.
        self._schema: Json = {"properties": {}, **schema, "type": "object"}
        self.arguments = _arguments_fitting(self._schema)
        self._call = call

    def schema(self) -> Json:
        return self._schema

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
    suffix = "_" + hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
    return plain[: NAME_LENGTH - len(suffix)] + suffix


def _arguments_fitting(schema: Json) -> type[RootModel[Json]]:
    class ExternalArguments(RootModel[Json], defer_build=True):
        @model_validator(mode="after")
        def _fit(self) -> Self:
            if faults := _faults(self.root, schema):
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
