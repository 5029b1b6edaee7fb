"""The installed wheel on Windows's Python. `.ci/windows` sets up Wine and runs this."""

import os
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pytest

from kit.editor import Editor
from kit.model import Call
from kit.world import bash, edit, read, write

TEXT = "\ufeffname = 'café'\r\ncount = 1\r\n"


def windows_path(path):
    return PureWindowsPath(f"Z:{path}")


@pytest.fixture
def world(world):
    world.program = ["wine", os.environ["WINDOWS_PYTHON"], "-m", "tandem"]
    world.env |= {name: value for name, value in os.environ.items() if name.startswith("WINE")}
    # Wine keeps the XDG variables from its programs, unless they have this prefix.
    for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME"):
        world.env[f"WINE{name}"] = world.env[name] = str(windows_path(world.env[name]))
    world.configure(sandbox="auto")
    world.save("Src/App.py", TEXT)
    return world


def test_it_reads_searches_edits_applies_and_undoes(world):
    absolute = str(windows_path(world.root / "Src/App.py"))
    world.model.play(
        [read("Src\\App.py"), Call("Grep", pattern="caf."), Call("Glob", pattern="**/*.py")],
        [edit(absolute.lower(), "count = 1", "count = 2\nmore = '✓'"), write("new/Ü.bat", "ü\n")],
        Call("Grep", pattern="more", path="src"),
        "Fertig ✓",
    )
    done = world.cli("run", "Do it.")
    assert done.code == 0 and "Fertig ✓" in done.err and "✓ Edit" in done.err
    text, found, names = world.model.requests[1].results
    assert "café" in text and "Src/App.py" in found and "Src/App.py" in names
    assert "Src/App.py" in world.result(2)
    assert b"+++ b/Src/App.py\n" in done.out and b"+count = 2\r\n" in done.out
    assert world.text("Src/App.py") == TEXT

    assert world.cli("apply", "last", "src\\app.py").code == world.cli("apply").code == 0
    assert world.text("Src/App.py") == TEXT.replace("1", "2\r\nmore = '✓'")
    assert world.text("new/Ü.bat") == "ü\n"
    assert world.cli("undo").code == 0
    assert world.text("Src/App.py") == TEXT and not (world.root / "new").exists()


def test_no_spelling_of_a_path_gets_past_a_rule(world):
    world.save(".env", "swordfish\n")
    world.save("private/notes", "swordfish\n")
    world.configure(permissions={"deny": ["read(private/**)"]})
    secret = str(windows_path(world.root / ".env"))
    names = [".ENV", secret.upper(), f"\\\\?\\{secret}", "PRIVATE\\notes", "Src\\..\\private/NOTES"]
    world.model.play([*map(read, names), Call("Grep", pattern="sword")])
    assert world.cli("run", "Do it.").code == 0
    assert all("Denied" in result for result in world.model.requests[1].results[:-1])
    assert "swordfish" not in world.result(0)


def test_verify_sees_the_stage_and_commands_need_gits_bash(world):
    world.model.play([edit("Src/App.py", "count = 1", "count = 2"), bash("echo hello")])
    check = f'"{windows_path(os.environ["WINDOWS_PYTHON"])}" Src\\check.py'
    world.save("Src/check.py", "import App\nassert App.count == 2\n")
    ended = world.cli("run", "Do it.", "--json", "--verify", check).lines[-1]
    assert (ended["verified"], ended["changed"], ended["unstaged"]) == (True, ["Src/App.py"], [])
    assert "Bash" not in world.model.requests[0].tools and world.text("Src/App.py") == TEXT


async def test_it_serves_an_editor_that_spells_uris_its_own_way(world):
    folder = f"file:///z%3A{world.root}"  # as VS Code has it
    editor = Editor(world.program)
    await editor.start(world.env, [SimpleNamespace(as_uri=lambda: folder, name="project")])
    try:
        typed = TEXT.removeprefix("\ufeff") + "typed = True\r\n"
        buffer = editor.open(Path(), typed, uri=f"{folder}/src/app.py")
        world.model.play(read("Src/App.py"), edit("Src/App.py", "count = 1", "count = 2\nn = 3"))
        editor.on_prompt = lambda prompt: "Apply"
        ended = await editor.run()
        assert ended["applied"] and "typed = True" in world.result(0)
        assert buffer.text == typed.replace("1", "2\r\nn = 3") and world.text("Src/App.py") == TEXT
    finally:
        await editor.stop()
