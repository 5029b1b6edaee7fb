"""Tools that another program runs: the editor, or an MCP server."""

import hashlib
import json
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from itertools import islice
from typing import Self

from pydantic import RootModel, model_validator

from ._support.portable_schema import portable_schema, without_optional_nulls
from .contract import Context, Effect, Json, Result, Tool, Traits, Uses, View, clip

NAME_LENGTH = 64
SHORTENED_LENGTH = 55
DESCRIPTION_BYTES = 2_000
MAX_FAULTS = 5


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
    ) -> None:
        self.name = _valid_name(name)
        self.description = clip(description, DESCRIPTION_BYTES)
        self.server = server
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
