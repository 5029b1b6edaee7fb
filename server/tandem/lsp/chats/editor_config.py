"""What the editor brings to a run: its settings and its own tools."""

from functools import partial
from pathlib import Path
from typing import Any, cast

from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from pygls.exceptions import JsonRpcException

from tandem.config.settings import SettingsSource
from tandem.errors import ConfigError
from tandem_tools.contract import Json, Result, ToolError
from tandem_tools.external import ExternalTool

from ..client import Client

_EXTRAS = ("events", "keep_running", "own_ui", "state", "tools")


class _Declared(BaseModel, defer_build=True):
    name: str
    description: str = ""
    input_schema: Json = Field(default={}, alias="inputSchema")


async def settings_of(client: Client, root: Path) -> list[SettingsSource]:
    options = {key: value for key, value in client.options.items() if key not in _EXTRAS}
    section: object = await client.settings(root) or {}
    if not isinstance(section, dict):
        raise ConfigError("the editor's `tandem` settings: should be an object")
    return [
        SettingsSource("the editor's initialization options", _set_only(options)),
        SettingsSource("the editor's `tandem` settings", _set_only(cast(Json, section))),
    ]


def tools_of(client: Client) -> list[ExternalTool]:
    if not (declared := client.options.get("tools")):
        return []
    try:
        tools = TypeAdapter(list[_Declared]).validate_python(declared)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, ["tools", *problem["loc"]]))
        raise ConfigError(f"the editor's initialization options: {key}: {problem['msg']}") from None
    return [
        ExternalTool(
            each.name, each.description, each.input_schema, partial(_call, client, each.name)
        )
        for each in tools
    ]


async def _call(client: Client, name: str, arguments: Json) -> Result:
    try:
        answer = await client.request("tandem/callTool", {"name": name, "arguments": arguments})
    except JsonRpcException as error:
        raise ToolError(f"The editor could not run {name}: {error.message}") from error
    match answer:
        case {"text": str(text)}:
            return Result(text)
        case _:
            raise ToolError(f"The editor gave no text for {name}.")


def _set_only(values: Json) -> dict[str, Any]:
    """Editors send null for a setting that is not set."""
    return {key: value for key, value in values.items() if value is not None}
