"""No schema and no number of tools fails a request."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from kit.model import Call
from kit.toolbox import PlainContext
from tandem_tools.contract import Result
from tandem_tools.external import ExternalTool

NAMES = st.sampled_from("abc")
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | NAMES,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner),
    max_leaves=4,
)
SCHEMAS = st.recursive(
    st.sampled_from([{}, {"const": 1}, {"enum": ["a", 0]}, {"minimum": 1}, {"$ref": "#/$defs/n"}])
    | st.fixed_dictionaries({"type": st.sampled_from(["string", "array", "object", "null"])}),
    lambda inner: st.fixed_dictionaries(
        {},
        optional={
            "properties": st.dictionaries(NAMES, inner),
            "required": st.lists(NAMES, unique=True, max_size=1),
            "additionalProperties": st.booleans(),
            "items": inner,
            **dict.fromkeys(["anyOf", "oneOf", "allOf"], st.lists(inner, min_size=1, max_size=2)),
        },
    ),
    max_leaves=6,
)
DEFINITIONS = {"$defs": {"n": {"type": "object", "properties": {"a": {"$ref": "#/$defs/n"}}}}}


async def echo(arguments):
    return Result(json.dumps(arguments))


def tool(schema, name="pick", server=""):
    return ExternalTool(name, f"Does {name.rpartition('_')[2]}.", schema, echo, server=server)


@given(SCHEMAS)
def test_a_rewritten_schema_is_a_plain_object(schema):
    sent = tool(schema | DEFINITIONS).schema()
    Draft202012Validator.check_schema(sent)
    assert sent["type"] == "object" and not {"anyOf", "oneOf", "allOf"} & set(sent)
    assert "$ref" not in json.dumps(sent)


@given(SCHEMAS, st.lists(VALUES, min_size=5))
def test_a_rewritten_argument_takes_all_that_the_original_takes(schema, values):
    written = {"properties": {"a": schema}} | DEFINITIONS
    sent = Draft202012Validator(tool(written).schema())
    for arguments in filter(Draft202012Validator(written).is_valid, ({"a": v} for v in values)):
        sent.validate(arguments)


async def test_a_union_is_described_and_still_enforced():
    choices = [{"properties": {name: {"type": "string"}}, "required": [name]} for name in "ab"]
    either = tool({"oneOf": choices})
    assert [*either.schema()["properties"]] == ["a", "b"]
    assert either.schema()["description"] == "Give a, or b."
    context = PlainContext(either)
    assert await context.call("pick", {"a": "x", "b": None}) == Result('{"a": "x"}')
    assert not (await context.call("pick", {"a": "x", "b": "y"})).ok


@pytest.fixture
def zoo(world):
    world.configure(permissions={"allow": ["tool(*)"], "deny": ["tool(mcp__zoo__job9)"]})
    size = {"type": "integer", "description": "How large. " * 30}
    schema = {"properties": {"size": size}, "required": ["size"]}
    many = [tool(schema, f"mcp__zoo__job{n}", "zoo") for n in range(150)]
    return [*many, tool(schema, "mcp__small__one", "small")]


async def test_many_tools_are_listed_by_name_and_using_one_keeps_the_cache(world, agent, zoo):
    await agent.run(
        Call("ToolSearch", query="job77"),
        Call("CallTool", name="mcp__zoo__job77", arguments={"size": 1}),
        Call("mcp__zoo__job5", size=2),
        Call("mcp__zoo__job6"),
        Call("CallTool", name="mcp__zoo__job9", arguments={"size": 1}),
        tools=zoo,
    )
    first, *later = world.model.requests
    assert first.size < 15_000 and "mcp__small__one" in first.tools
    assert all(request.body["tools"] == first.body["tools"] for request in later)
    found, called, direct, wrong, denied = map(world.result, range(5))
    assert found.startswith("mcp__zoo__job77") and "How large." in found
    assert (called, direct) == ('{"size": 1}', '{"size": 2}')
    assert "How large." in wrong and "tool(mcp__zoo__job9)" in denied
