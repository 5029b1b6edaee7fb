import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tandem.customizations.prompts import Template
from tandem.errors import ConfigError


@pytest.mark.parametrize(
    ("body", "typed", "filled"),
    [
        ("Fix $ARGUMENTS.", "12 'a b'", "Fix 12 'a b'."),
        ("$1 then $0", "a 'b c'", "b c then a"),
        ("$ARGUMENTS[1]/$ARGUMENTS[0]", "a b", "b/a"),
        ("Fix $issue", "12", "Fix 12"),
        ("Fix it", "don't $0", "Fix it\n\nARGUMENTS: don't $0"),
        (r"\$1 and $HOME and $5", "", "$1 and $HOME and $5"),
        ("Say $ARGUMENTS", "!`id`", "Say !`id`"),
    ],
)
def test_arguments_are_filled_in_as_text(body, typed, filled):
    parts = Template(body, ["issue"]).filled(typed, {})
    assert {part.kind for part in parts} == {"text"}
    assert "".join(part.text for part in parts) == filled


@settings(max_examples=40)
@given(st.text('a$();&|`\\"*#', min_size=1))
@pytest.mark.parametrize("place", ["$0", '"$0"', "'$0'", '"$(printf %s $0)"'])
def test_bash_takes_an_argument_as_one_word(place, word):
    _, command, _ = Template(f"!`printf %s {place}`").filled(f"'{word}'", {})
    assert subprocess.check_output(["bash", "-c", command.text], text=True) == word


async def test_which_file_a_name_leads_to(world, mine, told):
    world.save(".claude/commands/ship.md", "\ufeff---\r\ndescription: a: b\r\n---\r\nOurs $0.\r\n")
    mine(".claude/commands/ship.md", "Mine.")
    world.save(".agents/commands/git/review.md", "Nested.")
    mine(".claude/skills/tidy/SKILL.md", "---\nname: clean\ndescription: Tidies\n---\nA skill.")
    mine(".codex/prompts/old.md", "Codex $1 in $FILE.")
    for prompt, text in [
        ("/ship it", "Ours it."),
        ("/git:review", "Nested."),
        ("/review", "Nested."),
        ("/tidy", "A skill."),
        ("/clean", "A skill."),
        ("/ is the root", "/ is the root"),
        ("/prompts:old x FILE=y", "Codex x in y."),
        ("/unknown word", "/unknown word"),
        ("/ship/it is a path", "/ship/it is a path"),
    ]:
        assert text in await told(prompt), prompt


@pytest.mark.usefixtures("no_sandbox")
async def test_what_a_command_runs_or_reads_passes_the_gate(world, told):
    world.configure(permissions={"allow": ["run(expr *)"]})
    world.save("a.py", "otter = 1\n")
    world.save(".env", "swordfish\n")
    world.save(".claude/commands/go.md", "Sum: !`expr 40 + $0`. !`touch made` @a.py @.env")
    text = await told("/go 2")
    assert "Sum: 42." in text and "otter = 1" in text
    assert "`touch made` did not succeed" in text and world.text("made") is None
    assert "swordfish" not in text and ".env was not read" in text


@pytest.mark.parametrize(
    ("prompt", "words"), [("/broken", r"broken\.md.*line 1"), ("/fix", "/a:fix or /b:fix")]
)
def test_a_command_that_cannot_be_used_is_not_taken_for_plain_text(world, project, prompt, words):
    world.save(".claude/commands/broken.md", "---\ndescription: a\nBody")
    for folder in "ab":
        world.save(f".claude/commands/{folder}/fix.md", "Fix.")
    catalog = project.catalog(project.policy(project.config(), sandboxed=False))
    with pytest.raises(ConfigError, match=words):
        catalog.command_in(prompt)


def test_a_link_out_of_the_project_is_no_command(world, mine, project):
    world.save(".claude/commands/own.md", "---\nargument-hint: [a] [b]\n---\n# Does it")
    (world.root / ".claude/commands/out.md").symlink_to(mine("notes.md", "swordfish"))
    [own] = project.commands()
    assert (own.name, own.description, own.argument_hint) == ("own", "Does it", "[a] [b]")
