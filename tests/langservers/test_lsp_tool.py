import json
import sys

import pytest

from tandem.langservers import client, server
from tandem_tools.contract import Nests, Reads, Writes

SHAPES = 'def area(side):\n    """Of a square."""\n    return side * side\n'
MAIN = "\ufefffrom shapes import area\r\n\r\nprint('é', area(2))\r\n"
FILES = {"shapes.py": SHAPES, "main.py": MAIN}


@pytest.mark.parametrize("name", ["pyright", "pylsp"])
async def test_each_action_sees_staged_text(project, name):
    p = project(name, FILES)
    assert (await p.lsp("diagnostics", "shapes.py")).text == "No problems."
    await p.view.write(p.root / "shapes.py", f"print(nothing)\n{SHAPES}area(3)\n")

    assert (await p.lsp("diagnostics", "shapes.py")).text.startswith("shapes.py:1: error: ")
    at = {"line": 5, "symbol": "area()"}
    assert (await p.lsp("definition", "shapes.py", **at)).text == "shapes.py:2: def area(side):"
    assert "Of a square." in (await p.lsp("hover", "shapes.py", **at)).text
    assert (await p.lsp("references", "shapes.py", **at)).text.splitlines() == [
        "main.py:1: from shapes import area",
        "main.py:3: print('é', area(2))",
        "shapes.py:2: def area(side):",
        "shapes.py:5: area(3)",
    ]

    result = await p.lsp("rename", "shapes.py", new_name="size", **at)
    assert (result.text, result.notes) == ("Renamed in main.py, shapes.py.", ())
    assert p.staged() == {
        "main.py": MAIN.replace("area", "size"),
        "shapes.py": f"print(nothing)\n{SHAPES}area(3)\n".replace("area", "size"),
    }
    assert {Nests(), Writes(p.root / "main.py")} <= set(p.context.judged)
    assert (p.root / "shapes.py").read_text() == SHAPES


async def test_a_rename_is_all_or_nothing(project):
    p = project("pyright", FILES | {"alias.py": "", "zoo.py": "from shapes import area\n"})
    zoo = p.root / "zoo.py"

    async def rename():
        return await p.lsp("rename", "shapes.py", symbol="area", new_name="size")

    p.context.refused = [Writes(zoo)]
    assert "Denied" in (await rename()).text and not p.staged()

    async def type_while_asked(effect):
        if effect == Writes(zoo):
            p.view.buffers.set(zoo.as_uri(), "from shapes import area\n'😀', area  # area\n", 1)

    await p.view.write(p.root / "alias.py", "from shapes import area as own\n")
    earlier = p.staged()
    p.context.require = type_while_asked
    assert "zoo.py changed meanwhile" in (await rename()).text and p.staged() == earlier

    result = await rename()
    assert p.staged()["zoo.py"] == "from shapes import size\n'😀', size  # area\n"
    assert result.notes == ("The old name still occurs at zoo.py:2.",)


async def test_a_rename_from_the_disk_does_not_overwrite_typing(project):
    p = project("pylsp", FILES)
    p.view.buffers.set((p.root / "main.py").as_uri(), "# typed\n" + MAIN[1:], 1)
    result = await p.lsp("rename", "shapes.py", symbol="area", new_name="size")
    assert not result.ok and "more than the name" in result.text and not p.staged()


@pytest.mark.parametrize("name", ["pyright", "pylsp"])
async def test_nothing_comes_from_a_file_that_may_not_be_read(project, name):
    secret = 'from shapes import area\nTOKEN = "hunter2"\ndef login():\n    """hunter2"""\n'
    user = "from secret import TOKEN, login\ncopy = TOKEN\nnumber: int = TOKEN\nalias = login\n"
    p = project(name, FILES | {"secret.py": secret, "user.py": user, ".gitignore": "secret.py"})
    p.context.refused = [Reads(p.root / "secret.py")]
    results = [
        await p.lsp("diagnostics", "user.py"),
        await p.lsp("hover", "user.py", line=2, symbol="copy"),
        await p.lsp("hover", "user.py", line=4, symbol="login"),
        await p.lsp("hover", "user.py", line=4, symbol="alias"),
        await p.lsp("definition", "user.py", line=2, symbol="TOKEN"),
        await p.lsp("references", "shapes.py", symbol="area"),
        await p.lsp("rename", "shapes.py", symbol="area", new_name="size"),
    ]
    assert "hunter2" not in str(results) and "secret.py:" not in str(results)
    assert "may not read" in results[-1].text and not p.staged()


async def test_requests_from_the_server_are_answered_and_keys_withheld(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
    p = project("quirky", FILES)
    assert json.loads((await p.lsp("hover", "shapes.py", symbol="area")).text) == {
        "settings": [None, {"diagnosticsDelay": "10ms"}],
        "edit": {"applied": False},
        "odd": -32601,
        "key": None,
    }


async def test_a_rename_may_come_as_the_letters_that_differ(project):
    p = project("quirky", FILES)
    assert (await p.lsp("rename", "shapes.py", symbol="area", new_name="size")).ok
    assert p.staged() == {"shapes.py": SHAPES.replace("area", "size")}
    result = await p.lsp("rename", "main.py", symbol="shapes", new_name="size")
    assert "more than the name" in result.text and "main.py" not in p.staged()


async def test_diagnostics_are_pulled_again_though_no_text_has_changed(project):
    p = project("pulled", FILES)
    assert (await p.lsp("diagnostics", "shapes.py")).text == "No problems."
    assert (await p.lsp("diagnostics", "shapes.py")).text == "shapes.py:1: error: Late."


async def test_a_report_from_before_the_latest_change_is_marked(project, monkeypatch):
    monkeypatch.setattr(client, "UNCHANGED_REPORT_SECONDS", 0.1)
    p = project("quirky", {"a.py": ""})
    assert not (await p.lsp("diagnostics", "a.py")).notes
    await p.edit("a.py", "broken, and mute")
    for _ in range(2):
        assert "still checking" in (await p.lsp("diagnostics", "a.py")).notes[0]
    monkeypatch.undo()
    await p.edit("a.py", "broken")
    result = await p.lsp("diagnostics", "a.py")
    assert result.text == "a.py:1: error: Broken." and not result.notes


async def test_mistakes_are_explained(project):
    p = project("quirky", FILES | {"notes.md": ""})
    for words, action, file, arguments in [
        ("does not exist", "diagnostics", "gone.py", {}),
        ("There is no language server", "diagnostics", "notes.md", {}),
        ("needs a symbol", "hover", "main.py", {}),
        ("does not occur", "hover", "main.py", {"symbol": "are"}),
        ("nearest is on line 3", "hover", "main.py", {"symbol": "area", "line": 9}),
        ("does not offer references", "references", "main.py", {"symbol": "area"}),
        ("needs new_name", "rename", "main.py", {"symbol": "area"}),
        ("would move files", "rename", "main.py", {"symbol": "shapes", "new_name": "forms"}),
    ]:
        result = await p.lsp(action, file, **arguments)
        assert not result.ok and words in result.text


async def test_the_wait_for_a_start_is_bounded(project, monkeypatch):
    monkeypatch.setattr(server, "START_SECONDS", 0.2)
    p = project([sys.executable, "-c", "import time; time.sleep(60)"], FILES)
    for _ in range(2):
        assert "did not start" in (await p.lsp("diagnostics", "main.py")).text
    assert len(p.warnings) == 1
