"""Tools take what models send, and say what they did not take."""

import pytest

from kit.model import Call
from kit.world import bash, numbered, read
from tandem.core.calls.toolbox import converted
from tandem.policy.hooks.guards import Decision
from tandem_tools.contract import Result
from tandem_tools.external import ExternalTool

WORDS = {"type": "array", "items": {"type": "string"}}
POINT = {"type": "object", "properties": {"x": {"type": "integer"}}}
NUMBER_OR_NULL = {"anyOf": [{"type": "integer"}, {"type": "null"}]}


@pytest.mark.parametrize(
    ("schema", "sent", "meant"),
    [
        ({"type": "integer"}, " 12", 12),
        ({"type": "integer"}, 12.0, 12),
        ({"type": "number"}, "1.5", 1.5),
        ({"type": "boolean"}, "False", False),
        ({"type": "boolean"}, 1, True),
        ({"type": "string"}, 7, "7"),
        ({"type": "string"}, ["a"], "a"),
        ({"type": "string", "enum": ["in_progress"]}, "In-Progress", "in_progress"),
        (WORDS, '["a", 1]', ["a", "1"]),
        (WORDS, "a b", ["a b"]),
        ({"type": "array", "items": {"$ref": "#/$defs/point"}}, ['{"x": "1"}'], [{"x": 1}]),
        (NUMBER_OR_NULL, "3", 3),
        (NUMBER_OR_NULL, None, None),
    ],
)
def test_a_near_type_is_converted(schema, sent, meant):
    whole = {"type": "object", "properties": {"v": schema}, "$defs": {"point": POINT}}
    assert repr(converted({"v": sent}, whole)) == repr({"v": meant})


@pytest.mark.parametrize(
    ("schema", "sent"),
    [
        ({"type": ["string", "integer"]}, "12"),
        ({}, "12"),
        ({"type": "integer"}, "1.5"),
        ({"type": "integer"}, True),
        ({"type": "number"}, "NaN"),
        ({"type": "string"}, 1.10),
        ({"type": "string"}, {"a": 1}),
        ({"type": "boolean"}, 2),
        (WORDS, "a, b"),
        (WORDS, "['a']"),
        ({"$ref": "#/nowhere"}, "1"),
        ({"$ref": "#/properties/v"}, "1"),
        ({"type": 5}, "1"),
        ({"type": "object"}, "[" * 100_000),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_doubtful_value_stays_as_it_is(schema, sent):
    whole = {"type": "object", "properties": {"v": schema}}
    assert repr(converted({"v": sent}, whole)) == repr({"v": sent})


async def test_another_programs_tool_gets_converted_values_and_strays_are_named(world, agent):
    async def echo(arguments):
        return Result(repr(arguments))

    schema = {"properties": {"n": {"type": "integer"}, "tags": WORDS}}
    call = Call("Echo", n="3", tags=None, colour="red")
    tools, rules = [ExternalTool("Echo", "", schema, echo)], {"allow": ["tool(Echo)"]}
    await agent.run(call, tools=tools, settings={"permissions": rules})
    assert world.result(0).startswith("{'n': 3, 'colour': 'red'}\n[colour may have had no effect")


async def test_an_unknown_argument_is_named_unless_it_would_change_nothing(world, agent):
    world.save("a.py", "")
    calls = [
        Call("Glob", pattern="*.py"),
        Call("Glob", pattern="*.py", exclude="a.py", description="Look"),
        Call("Move", source="a.py", target="b.py"),
    ]
    await agent.run(calls)
    plain, stray, invalid = world.model.requests[1].results
    assert plain == "a.py"
    assert stray == "a.py\n[exclude had no effect: Glob takes only pattern, path.]"
    assert "destination: Field required" in invalid and "target had no effect" in invalid


async def test_hooks_see_another_agents_names_as_tandems_own(world, agent):
    seen = []

    async def guard(call):
        seen.append(call.arguments)
        return Decision("deny")

    calls = [
        Call("Edit", path="a", old_str="x", new_str=1),
        Call("Bash", cmd=["bash", "-lc", "ls; pwd"], cwd="src"),
        bash(["grep", "a b"]),
    ]
    await agent.run(calls, guards=[guard])
    assert seen == [
        {"file_path": "a", "old_string": "x", "new_string": "1"},
        {"command": "ls; pwd", "workdir": "src"},
        {"command": "grep 'a b'"},
    ]


async def test_the_first_request_is_small_with_every_usual_tool(world, agent):
    await agent.run(settings={"model": "openai/gpt-5.5", "sandbox": "auto"})
    [request] = world.model.requests
    assert "apply_patch" in request.tools and request.size < 10_000


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        ({"start_line": 2, "end_line": 3}, "2-3"),
        ({"end_line": 2}, "1-2"),
        ({"view_range": [3, 4]}, "3-4"),
        ({"view_range": [3, -1]}, "3-9"),
        ({"offset": -2}, "8-9"),
        ({"offset": -20, "limit": 2}, "1-2"),
    ],
)
async def test_read_takes_other_ways_to_give_a_range(world, agent, arguments, shown):
    world.save("a.py", numbered(9))
    await agent.run(read("a.py", **arguments))
    assert f"lines {shown} of 9]" in world.result(0) and "no effect" not in world.result(0)


async def test_grep_takes_an_offset_and_a_glob_as_its_path(world, agent):
    for name in ("docs/a.md", "docs/b.md", "docs/c.txt", "docs/old/d.md", "e.md"):
        world.save(name, "otter\n")
    calls = [
        {"path": "docs/*.md"},
        {"path": "*/**/d.*"},
        {"offset": 1, "head_limit": 1},
        {"offset": 5},
        {"path": "e.md", "after": 1},
    ]
    names = {"pattern": "otter", "output_mode": "files_with_matches"}
    await agent.run([Call("Grep", **names, **each) for each in calls])
    flat, deep, second, past, stray = world.model.requests[1].results
    assert (flat, deep) == ("docs/a.md\ndocs/b.md", "docs/old/d.md")
    assert second.startswith("docs/b.md\nThese are only") and "no effect" not in second
    assert "end at 5" in past and "after had no effect" in stray


async def test_ask_takes_a_list_of_one_question(agent):
    options = [{"label": "a", "description": "short"}, {"label": "b"}]
    question = {"question": "Which?", "header": "Name", "options": options, "multiSelect": False}
    agent.attend()
    await agent.run(Call("Ask", questions=[question], wait=False))
    [asked] = agent.of_type("question")
    assert (asked.text, list(asked.options)) == ("Which?", ["a: short", "b"])


async def test_skills_scripts_and_lsp_take_other_agents_names_too(world, agent):
    seen = []

    async def guard(call):
        seen.append(call.arguments)
        return Decision("deny")

    world.save(".agents/skills/a/SKILL.md", "A skill.")
    world.configure(lsp={"a": {"command": ["a"], "files": ["*.a"]}})
    calls = [
        Call("Skill", skill="a"),
        Call("Code", code="print(1)"),
        Call("Lsp", action="diagnostics", filePath="x.a"),
    ]
    await agent.run(calls, guards=[guard])
    assert [arguments.popitem() for arguments in seen] == [
        ("name", "a"),
        ("source", "print(1)"),
        ("file_path", "x.a"),
    ]
