"""Calls that a model prints as text, in the form it was trained on, where a server parses none."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any
from uuid import uuid4

from tandem.core.messages import Call, ToolSpec

from .formats.json_values import Json, as_object, as_text, compact

_DECODER = json.JSONDecoder(strict=False)
_TAG = r"<tool_call>|<\|python_tag\|>|\[TOOL_CALLS\]"
_NEXT = re.compile(
    r"^[ \t]*(?P<fence>```|~~~)"
    rf"|^[ \t]*(?:{_TAG})?\s*<function=(?P<function>[\w.-]+)>(?P<body>.*?)</function>"
    rf"|(?:^[ \t]*(?:{_TAG})|\[TOOL_CALLS\])(?P<named>[\w.-]+)\[ARGS\]"
    rf"|^[ \t]*(?:{_TAG})\s*(?=[{{\[])|(?P<bare>\A)(?=[{{\[])",
    re.MULTILINE | re.DOTALL,
)
_PARAMETER = re.compile(r"<parameter=([\w.-]+)>\n?(.*?)\n?</parameter>", re.DOTALL)


def new_call(tool: str, arguments: Any) -> Call:
    arguments = arguments if isinstance(arguments, str) else compact(arguments)
    return Call(f"call_{uuid4().hex[:12]}", tool, arguments)


def printed_calls(text: str, tools: Sequence[ToolSpec]) -> tuple[str, tuple[Call, ...]]:
    """The words before the first call, and the calls. What follows may be an invented result.

    A call begins a line. One in a code fence or within a sentence is only being talked about.
    """
    text, schemas = text.strip(), {tool.name: tool.schema for tool in tools}
    found = [*_calls(text, schemas)]
    return (text[: found[0][0]].strip(), tuple(call for _, call in found)) if found else ("", ())


def _calls(text: str, schemas: dict[str, Json]) -> Iterator[tuple[int, Call]]:
    position, fence = 0, None
    while match := _NEXT.search(text, position):
        position = max(match.end(), position + 1)
        if match["fence"] or fence:
            fence = None if match["fence"] == fence else fence or match["fence"]
        elif name := match["function"]:
            yield match.start(), new_call(name, _parameters(match["body"], schemas.get(name, {})))
        else:
            try:
                value, position = _DECODER.raw_decode(text, match.end())
            except (ValueError, RecursionError):
                return  # a later call may depend on this one
            for name, arguments in [(match["named"], value)] if match["named"] else _named(value):
                if match["bare"] is None or name in schemas:
                    yield match.start(), new_call(name, arguments)


def _named(value: Any) -> Iterator[tuple[str, Any]]:
    entries: list[Any] = value if isinstance(value, list) else [value]  # pyright: ignore[reportUnknownVariableType]
    for entry in map(as_object, entries):
        fields = as_object(entry.get("function")) or entry
        name = as_text(fields.get("name") or fields.get("tool"))
        key = next((key for key in ("arguments", "parameters", "args") if key in fields), None)
        if name and key:
            yield name, fields[key]


def _parameters(body: str, schema: Json) -> Json:
    """Every value is written as text, so only the schema tells `3` from `"3"`."""
    arguments: Json = dict(_PARAMETER.findall(body))
    for name, text in arguments.items():
        if '"string"' not in compact(_types(as_object(schema.get("properties")).get(name))):
            with suppress(ValueError, RecursionError):
                arguments[name] = json.loads(text)
    return arguments


def _types(schema: Any) -> list[Any]:
    fields = as_object(schema)
    return [each.get("type") for each in map(as_object, [fields, *fields.get("anyOf", [])])]
