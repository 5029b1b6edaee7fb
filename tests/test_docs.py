"""The manual says what the product does."""

import re
import runpy
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import tandem
from kit.model import Call
from kit.world import read
from tandem.cli.main import parse
from tandem.config.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("[!.]*/README.md")]


def page(name):
    return (ROOT / "docs" / name).read_text()


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("file", PAGES, ids=lambda file: str(file.relative_to(ROOT)))
def test_links_settings_and_commands_are_real(file):
    text = file.read_text()
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        linked = file.parent / (target or file.name)
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [each.lower().replace(" ", "-") for each in headings]
    for block in blocks(text, "toml"):
        values = tomllib.loads(block)
        if not {"project", "language", "language-server", "editor", "keys"} & set(values):
            Settings.model_validate(values)
    for command in re.findall(r"(?:^|\| )tandem ([^>#\n]*)", "".join(blocks(text, "sh")), re.M):
        parse(shlex.split(command) or ["chat"])


def test_the_reference_is_current():
    pages = runpy.run_path(ROOT / "docs/reference/generate.py")["pages"]()
    stored = {path: path.read_text() for path in ROOT.glob("docs/reference/*.md")}
    assert stored == pages, "run `make reference`"


async def test_the_reference_has_each_tool_as_the_model_gets_it(world, agent):
    world.save(".agents/skills/a/SKILL.md", "A skill.")
    world.configure(search_url=world.model.url, lsp={"a": {"command": ["a"], "files": ["*.a"]}})
    await agent.run()
    signatures = dict(re.findall(r"^`(\w+)\((.*)\)`$", page("reference/tools.md"), re.MULTILINE))
    for tool in (each["function"] for each in world.model.requests[0].body["tools"]):
        assert set(tool["parameters"]["properties"]) <= set(signatures[tool["name"]].split(", "))


def test_the_written_pages_can_be_read_in_an_hour():
    assert sum(len(file.read_text().split()) for file in ROOT.glob("docs/*.md")) < 12_000


def test_the_api_examples_run(world):
    world.save("README.md", "Project Otter has five words.\n")
    count, delete = (Call(tool, file_path="README.md") for tool in ("CountWords", "Delete"))
    world.model.play(count, "Short.", delete, "No.", read("README.md"))
    program = "\n".join(blocks(page("extending.md"), "python"))
    output = subprocess.check_output([sys.executable, "-c", program], cwd=world.root, env=world.env)
    assert output == b"done Short.\n" and world.result(0) == "5 words"
    assert "not deleted here" in world.result(2) and "[name] has five" in world.result(4)


def test_the_public_api_is_whole_and_documented():
    for name in tandem.__all__:
        assert getattr(tandem, name).__name__ == name and name in page("extending.md")


async def test_a_tool_arrives_by_entry_point_and_a_broken_one_only_warns(world, agent, monkeypatch):
    example = blocks(page("extending.md"), "python")[0]
    (world.home / "my_package.py").write_text(example.partition("\nended =")[0])
    info = world.home / "my_package-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: my_package\nVersion: 1\n")
    points = "[tandem.tools]\ncount_words = my_package:CountWords\nbroken = my_package:Missing\n"
    (info / "entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(world.home)
    await agent.run()
    assert "CountWords" in world.model.requests[0].tools
    assert "broken" in agent.of_type("notice")[0].text


def test_the_files_that_the_architecture_names_exist():
    sources = [
        path.as_posix() for top in ("server", "tools") for path in ROOT.glob(f"{top}/**/*.py")
    ]
    for name in re.findall(r"`([\w/]+\.py)`", page("architecture.md")):
        assert any(source.endswith(f"/{name}") for source in sources), name
