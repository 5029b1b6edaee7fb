"""The manual says what the product does, and leaves nothing out."""

import re
import shlex
import subprocess
import sys
import tomllib
from dataclasses import fields
from pathlib import Path
from typing import get_args

import pytest

import tandem
from kit.model import Call
from kit.world import read
from tandem.app import events as chat_events
from tandem.app.chat_state import ChatState, Item
from tandem.cli.main import parse, parser
from tandem.config.settings import Limits, Settings
from tandem.core import events
from tandem.lsp.chats.commands import reference

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "client-vscode/README.md"]


def page(name):
    return (ROOT / "docs" / name).read_text()


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def row(text, name):
    """The cells of the table row whose first cell names `name`."""
    found = re.search(rf"^\| [^|]*`{re.escape(name)}[`( ].*", text, re.MULTILINE)
    assert found, f"{name} is not documented"
    return [cell.strip() for cell in found[0].split("|")[1:]]


def named(cell):
    return set(re.findall(r"`(\w+)`", cell))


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


def test_every_setting_is_documented_with_its_default():
    text = page("configuration.md")
    for model in (Settings, Limits):
        for name, field in model.model_fields.items():
            stated = row(text, name)[1].strip("`")
            if isinstance(field.default, str | int | float):
                assert tomllib.loads(f"v = {stated}")["v"] == field.default, name


def test_every_command_and_flag_is_documented():
    text = page("cli.md")
    [commands] = [action.choices for action in parser()._actions if action.choices]
    for name, command in commands.items():
        assert f"tandem {name}" in text
        flags = {flag for action in command._actions for flag in action.option_strings}
        assert all(flag in text for flag in flags - {"-h", "--help", "--stdio"}), name


def test_the_table_of_commands_is_current():
    assert reference() in page("protocol.md"), "paste in what `reference()` gives"


def test_every_event_is_documented_with_its_fields():
    text = page("protocol.md").partition("## Events")[2]
    kinds = [*vars(events).values(), *vars(chat_events).values()]
    for event in {each for each in kinds if hasattr(each, "to_json") and hasattr(each, "type")} - {
        chat_events.Reopened  # it never leaves the server
    }:
        names = {field.name for field in fields(event)} - {"parent", "of_attempt"}
        assert named(row(text, event.type)[1]) == names, event.type


def test_every_field_of_a_chats_state_is_documented():
    text = page("protocol.md").partition("## State")[2].partition("\n## ")[0]
    for kind in (ChatState, *get_args(Item)):
        assert {field.name for field in fields(kind)} <= named(text), kind


async def test_every_tool_is_documented_with_its_arguments(world, agent):
    world.save(".agents/skills/a/SKILL.md", "A skill.")
    world.configure(search_url=world.model.url, lsp={"a": {"command": ["a"], "files": ["*.a"]}})
    await agent.run()
    for tool in (each["function"] for each in world.model.requests[0].body["tools"]):
        signature = row(page("tools.md"), tool["name"])[0]
        assert set(tool["parameters"]["properties"]) <= set(re.findall(r"-?\w+", signature))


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
