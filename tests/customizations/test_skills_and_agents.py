import pytest

from kit.model import Call
from kit.world import bash, read, write


async def test_my_skill_brings_its_files_but_no_secret(world, sandboxed, mine, agent):
    about = "For releases: " * 80 + "never for hotfixes."
    folder = mine(".agents/skills/ship/SKILL.md", f"---\ndescription: {about}\n---\nTag it.").parent
    mine(folder / "scripts/check.sh", "echo checked-$((6*7))")
    mine(folder / ".env", "swordfish")
    await agent.run(
        Call("Skill", name="ship"),
        read(f"{folder}/scripts/check.sh"),
        bash(f"sh {folder}/scripts/check.sh; cat {folder}/.env"),
        [read(f"{folder}/.env"), write(f"{folder}/SKILL.md", "Changed.")],
    )
    first, *_, last = world.model.requests
    assert about in first.text and "Tag it." not in first.text
    assert "Tag it." in world.result(0) and str(folder) in world.result(0)
    assert "6*7" in world.result(1) and "checked-42" in world.result(2)
    assert "swordfish" not in last.text and "Tag it." in (folder / "SKILL.md").read_text()


async def test_a_skill_can_be_kept_from_the_model_or_the_user(world, claude, project, told):
    claude(deny=["Skill(denied)"])
    fields = {
        "mine": "disable-model-invocation: true",
        "its": "user-invocable: false",
        "denied": "",
    }
    for name, field in fields.items():
        world.save(f".claude/skills/{name}/SKILL.md", f"---\n{field}\n---\nAbout {name}.")
    text = await told()
    assert [name for name in fields if f"About {name}." in text] == ["its"]
    assert [command.name for command in project.commands()] == ["denied", "mine"]


async def test_a_broken_skill_is_named_and_the_rest_work(world, told, notices):
    world.save(".claude/skills/bad/SKILL.md", "---\nname: a\nuser-invocable: maybe\n---\n")
    world.save(".claude/skills/good/SKILL.md", "Works.")
    assert "good: Works." in await told()
    assert ".claude/skills/bad/SKILL.md: not loaded: line 3" in notices()


@pytest.mark.parametrize(
    ("fields", "has", "lacks"),
    [
        ("tools: Read, LS", {"Read", "Glob"}, {"Write", "Bash", "Grep"}),
        ("tools: Read, Bash(git *)", {"Read"}, {"Write", "Bash"}),
        ("tools: []", set(), {"Read", "Write", "Bash"}),
        ("disallowedTools: Write, Edit", {"Read", "Bash"}, {"Write", "Edit", "Delete", "Move"}),
    ],
)
async def test_an_agent_has_its_prompt_and_no_more_than_its_tools(world, agent, fields, has, lacks):
    world.save(".claude/skills/style/SKILL.md", "---\ndescription: Style\n---\nNo tabs.")
    head = f"name: critic\ndescription: Reviews.\nskills: style\n{fields}"
    world.save(".claude/agents/team/any.md", f"---\n{head}\n---\nBe harsh.")
    ended = await agent.run(
        Call("Delegate", prompt="Go.", agent="critic"), write("a", "x"), "Poor."
    )
    parent, child, *_ = world.model.requests
    assert "critic: Reviews." in str(parent.body["tools"]) and "Be harsh." not in parent.text
    assert "Be harsh." in child.text and "No tabs." in child.text
    assert has <= set(child.tools) and not lacks & set(child.tools)
    assert not ended.changed


async def test_an_agent_that_is_denied_is_not_offered(world, claude, agent):
    claude(deny=["Agent(critic)"])
    for name in ("critic", "helper"):
        world.save(f".claude/agents/{name}.md", f"---\ndescription: Helps.\n---\nBe a {name}.")
    await agent.run(Call("Delegate", prompt="Go.", agent="critic"))
    assert len(world.model.requests) == 2 and "helper" in world.result(0)
