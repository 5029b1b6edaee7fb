import pytest

from kit.world import edit, read


async def test_the_first_of_my_own_files_is_read_before_the_projects(world, mine, told):
    world.save("CLAUDE.md", "From the project.")
    files = [".claude/CLAUDE.md", ".codex/AGENTS.md", "config/tandem/AGENTS.md"]
    for name in files:
        mine(name, f"From {name}!")
        text = await told()
        assert [each for each in files if f"From {each}!" in text] == [name]
        assert text.index(f"From {name}!") < text.index("From the project.")


async def test_imports_are_read_once_and_not_from_code(world, told):
    world.save(
        "AGENTS.md", "\ufeffSee @docs/a.md.\r\nNot `@docs/c.md`.\r\n```\r\n@docs/c.md\r\n```"
    )
    world.save("docs/a.md", "Rule A. (@b.md)")
    world.save("docs/b.md", "Rule B. @a.md @../AGENTS.md")
    world.save("docs/c.md", "Rule C.")
    text = await told()
    assert [text.count(f"Rule {name}.") for name in "ABC"] == [1, 1, 0]
    assert text.count("See @docs") == 1 and "\ufeff" not in text


@pytest.mark.parametrize("target", [".env", "~/notes.md", "../home/notes.md", "link.md", "vault/a"])
async def test_a_project_imports_only_what_the_model_may_read(
    world, mine, claude, told, notices, target
):
    claude(deny=["Read(./vault/**)"])
    for name in (".env", "vault/a"):
        world.save(name, "swordfish")
    (world.root / "link.md").symlink_to(mine("notes.md", "swordfish"))
    world.save("AGENTS.md", f"See @{target}")
    assert "swordfish" not in await told()
    assert "not loaded" in notices()


async def test_my_own_imports_lead_anywhere_but_to_a_secret(mine, told):
    mine(".claude/CLAUDE.md", "@~/notes.md @~/.ssh/id_rsa @~/config/tandem/config.toml")
    mine("notes.md", "I prefer otters.")
    mine(".ssh/id_rsa", "swordfish")
    text = await told()
    assert "I prefer otters." in text and "swordfish" not in text and "api_base" not in text


async def test_a_subfolders_file_and_a_rule_with_paths_come_once_the_run_works_there(world, agent):
    world.save("web/CLAUDE.md", "Use tabs.")
    world.save("api/AGENTS.md", "Use spaces.")
    world.save(".claude/rules/js.md", "---\npaths:\n  - **/*.js\n---\nNo semicolons.")
    world.save(".claude/rules/all.md", "Be brief.")
    world.save("web/a.js", "a\n")
    await agent.run(read("web/a.js"), edit("web/a.js", "a", "b"))
    rules = ["Be brief.", "Use tabs.", "No semicolons.", "Use spaces."]
    counts = [[request.text.count(rule) for rule in rules] for request in world.model.requests]
    assert counts == [[1, 0, 0, 0], [1, 1, 1, 0], [1, 1, 1, 0]]


async def test_a_long_file_is_whole_or_its_cut_is_told(world, told, notices):
    world.save("AGENTS.md", "An ordinary rule.\n" * 2_500 + "The last rule.")
    assert "The last rule." in await told() and "AGENTS.md" not in notices()
    text = await told(settings={"context_window": 32_000})
    assert "The last rule." not in text and "Cut in line" in text
    assert "AGENTS.md from line" in notices()


def test_a_run_that_starts_in_a_subfolder_has_its_instructions_at_once(world):
    world.save(".git/HEAD", "")
    world.save("web/AGENTS.md", "Use tabs.")
    world.root = world.save("web/src/a.js", "").parent
    world.cli("run", "Do it.")
    assert "Use tabs." in world.model.requests[0].text


async def test_cursors_and_copilots_rules_are_read_beside_claudes(world, agent):
    files = {
        "CLAUDE.md": "Run make check.",
        ".cursorrules": "Run make check.",
        ".github/copilot-instructions.md": "Be kind.",
        ".cursor/rules/always.mdc": "\ufeff---\r\nglobs:\r\nalwaysApply: true\r\n---\r\nOtters.",
        ".cursor/rules/python.mdc": "---\nglobs: *.py,*.pyi\nalwaysApply: false\n---\nType it.",
        ".cursor/rules/db.mdc": "---\ndescription: Migrations\n---\nNever drop a table.",
        ".cursor/rules/manual.mdc": "---\nalwaysApply: false\n---\nOnly if named.",
        ".github/instructions/web.instructions.md": '---\napplyTo: "web/**"\n---\nNo jQuery.',
        "web/.cursor/rules/css.mdc": "---\nalwaysApply: true\n---\nNo floats.",
        "web/a.py": "",
    }
    for name, text in files.items():
        world.save(name, text)
    await agent.run(read("web/a.py"), "Done.")
    first, second = (request.text for request in world.model.requests)
    assert first.count("Run make check.") == 1
    assert all(words in first for words in ("Be kind.", "Otters.", "db.mdc", "Migrations"))
    for words in ("Type it.", "No jQuery.", "No floats."):
        assert words not in first and words in second
    assert "Never drop" not in second and "Only if named" not in second
