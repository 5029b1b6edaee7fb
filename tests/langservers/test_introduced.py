import asyncio
from pathlib import Path

from tandem.langservers import client, new_errors
from tandem.langservers.new_errors import newcomers
from tandem_tools.lsp import Place, Problem

SHAPES = "def area(side: int) -> int:\n    return side * side\n"
MAIN = "from geometry import area\n\nprint(area(2))\nprint(old_mistake)\n"


async def test_a_staged_edit_that_breaks_a_caller_is_reported(project):
    package = {"geometry/shapes.py": SHAPES, "geometry/__init__.py": "from .shapes import area\n"}
    p = project("pyright", package | {"main.py": MAIN})

    broken = SHAPES.replace("side: int", "side: int, unit: str")
    [_, error] = (await p.edit("geometry/shapes.py", broken)).splitlines()
    assert error.startswith("main.py:3: error:") and "unit" in error
    assert (p.root / "geometry/shapes.py").read_text() == SHAPES

    assert await p.edit("main.py", "\n\n" + MAIN) == "", "errors that only moved are not new"
    assert await p.edit("geometry/shapes.py", SHAPES) == ""
    assert "geometry/__init__.py:1: error" in await p.edit("geometry/shapes.py", None)
    assert not p.warnings


async def test_a_module_that_is_only_staged_is_not_called_missing(project):
    p = project("pyright", {"main.py": ""})
    assert await p.edit("shapes.py", SHAPES) == ""
    [_, error] = (await p.edit("main.py", "import shapes\nimport absent\n")).splitlines()
    assert "absent" in error


async def test_edits_side_by_side_report_each_error_once(project):
    p = project("pylsp", {"a.py": "print(old)\n", "b.py": "import a\n"})
    notes = await asyncio.gather(
        p.edit("a.py", "print(first)\nprint(old)\n"), p.edit("b.py", "import a\na.f(second)\n")
    )
    assert sorted(line for note in notes for line in note.splitlines()[1:]) == [
        "a.py:1: error: undefined name 'first'",
        "b.py:2: error: undefined name 'second'",
    ]


async def test_no_server_starts_for_other_files(project):
    p = project(["no-such-program"], {})
    assert await p.edit("notes.md", "text") == await p.edit("secret.py", "text") == ""
    assert not p.warnings


async def test_a_missing_server_warns_once(project):
    p = project(["no-such-program"], {})
    assert "not checked" in await p.edit("a.py", "1") and await p.edit("a.py", "2") == ""
    [warning] = p.warnings
    assert "'checker' could not start" in warning and "no-such-program" in warning


async def test_a_server_that_dies_warns_once(project):
    p = project("quirky", {"a.py": ""})
    assert (await p.edit("a.py", "broken")).endswith("\na.py:1: error: Broken.")
    assert "not checked" in await p.edit("a.py", "crash") and await p.edit("a.py", "fine") == ""
    assert p.warnings == [
        "Language server 'checker' stopped: it exited (it printed: Out of memory.)"
    ]


async def test_a_deleted_file_has_no_errors_though_the_server_sees_it_as_empty(project):
    p = project("quirky", {"never_empty.py": "package a"})
    assert await p.edit("never_empty.py", None) == ""
    assert "Broken." in await p.edit("other.py", "broken")


async def test_silence_is_no_all_clear(project, monkeypatch):
    monkeypatch.setattr(client, "UNCHANGED_REPORT_SECONDS", 0.1)
    p = project("quirky", {"a.py": ""})
    assert "has not reported" in await p.edit("a.py", "mute") and not p.warnings


async def test_a_mute_server_is_given_up_on(project, monkeypatch):
    monkeypatch.setattr(new_errors, "FIRST_SECONDS", 0.1)
    monkeypatch.setattr(new_errors, "SECONDS", 0.1)
    p = project("quirky", {"a.py": "mute"})
    await p.lsp("hover", "a.py", symbol="mute")
    notes = [await p.edit("a.py", f"mute {number}") for number in range(5)]
    assert "too slow" in notes[2] and "not checked" in notes[3] and not notes[4]
    first, last = p.warnings
    assert "too slow" in first and "no longer checked" in last


async def test_a_server_that_is_loading_is_waited_for_or_the_result_says_so(project, monkeypatch):
    p = project("pulled", {"a.py": "loading"})
    waiting = asyncio.create_task(p.lsp("diagnostics", "a.py"))
    assert not (await asyncio.wait([waiting], timeout=1))[0]
    waiting.cancel()
    monkeypatch.setattr(client, "LOADING_SECONDS", 0.1)
    result = await p.lsp("diagnostics", "a.py")
    assert "No problems" not in result.text and "still loading" in result.notes[0]
    assert "still loading" in await p.edit("a.py", "loading on")
    assert not (await p.lsp("rename", "a.py", symbol="loading", new_name="size")).ok
    await p.edit("a.py", "loaded")
    assert not (await p.lsp("diagnostics", "a.py")).notes and not p.warnings


def test_the_newcomer_is_told_from_its_older_twins():
    def undefined(line, text):
        return Problem(Place(Path("a.py"), line, text), "error", "undefined name 'x'")

    before = [undefined(1, "f(x)"), undefined(2, "g(x)")]
    assert newcomers(before, [undefined(1, "f(x, 1)"), undefined(5, "g(x)")]) == []
    after = [undefined(1, "new(x)"), undefined(2, "f(x)"), undefined(3, "g(x)")]
    assert newcomers(before, after) == after[:1]
