import json
import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kit.site import Site
from kit.toolbox import PlainContext
from tandem_tools.contract import Result, Uses
from tandem_tools.external import ExternalTool, keep_apart

SIZED = {"properties": {"size": {"type": "integer"}}, "required": ["size"]}


async def echo(arguments):
    return Result(json.dumps(arguments))


def tool(name="pick", schema=SIZED):
    return ExternalTool(name, "Picks.", schema, echo)


async def test_arguments_pass_through_exactly():
    arguments = {"size": 1, "_private": None, "model_dump": [{"a-b": 1.0}], "root": "2"}
    pick = tool()
    context = PlainContext(pick)
    assert (await context.call("pick", arguments)).text == json.dumps(arguments)
    assert pick.arguments.model_validate(arguments).model_dump() == arguments
    assert context.judged == [Uses("pick")]


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [({}, "'size' is a required"), ({"size": "1"}, "size: '1' is not of type 'integer'")],
)
async def test_arguments_must_fit_the_schema(arguments, fault):
    result = await PlainContext(tool()).call("pick", arguments)
    assert not result.ok and fault in result.text


async def test_a_local_ref_is_followed_and_a_remote_one_is_never_fetched():
    with Site() as site:
        schema = {
            "$defs": {"size": {"type": "integer"}},
            "properties": {
                "near": {"$ref": "#/$defs/size"},
                "far": {"$ref": site.page("/", b"{}")},
            },
        }
        context = PlainContext(tool(schema=schema))
        assert not (await context.call("pick", {"near": "big"})).ok
        assert (await context.call("pick", {"far": "big"})).ok
        assert not site.hits


@pytest.mark.parametrize("schema", [{"properties": {"a": {"type": "colour"}}}, {"$ref": "#"}])
async def test_a_broken_schema_leaves_the_check_to_the_owner(schema):
    assert (await PlainContext(tool(schema=schema)).call("pick", {"a": 1})).ok


def test_an_empty_schema_is_completed():
    assert tool(schema={}).schema() == {"type": "object", "properties": {}}


@given(st.lists(st.text() | st.sampled_from(["a.b", "a_b", "Read", "x" * 64, "x" * 65])))
def test_names_are_valid_and_distinct(names):
    tools = [tool(name) for name in names]
    keep_apart(tools, taken=["Read"])
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", each.name) for each in tools)
    assert len({each.name for each in tools} - {"Read"}) == len(names)


def test_a_valid_name_is_kept_and_no_repaired_name_takes_it():
    assert tool("a_b").name == "a_b"
    assert len({tool(name).name for name in ("a_b", "a.b", "a b")}) == 3


def test_importing_the_tools_loads_no_heavy_library():
    program = (
        "import sys\n"
        "import tandem.app.prompt.images, tandem.app.run.tools\n"
        "from tandem_tools import external, lsp\n"
        "from tandem_tools.code import tool\n"
        "from tandem_tools.mcp import servers\n"
        "from tandem_tools.web import fetch, search\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    heavy = {"PIL", "httpx2", "mcp", "markdownify", "jsonschema", "pydantic_monty"}
    assert not heavy & set(loaded)
