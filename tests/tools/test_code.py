import asyncio
import json

import pytest

from kit.processes import running_children
from kit.toolbox import PlainContext
from kit.world import eventually
from tandem.workspace.buffers import Buffers
from tandem.workspace.stage import Stage
from tandem.workspace.view import ProjectView
from tandem_tools.code import interpreter
from tandem_tools.code.tool import Code
from tandem_tools.contract import Result
from tandem_tools.external import ExternalTool
from tandem_tools.read import Read

PAIR = {"properties": {"left": {}, "right": {}}, "required": ["left"]}


def tool(name, call):
    return ExternalTool(name, "", PAIR, call)


async def echo(arguments):
    return Result(json.dumps(arguments))


async def run(source, *tools, view=None):
    context = PlainContext(tool("Echo", echo), *tools, view=view)
    return await Code().run(Code.arguments(source=source), context)


@pytest.fixture(autouse=True)
def no_process_is_left():
    before = running_children()
    yield
    # Monty ends an interrupted interpreter from a thread of its own.
    eventually(lambda: running_children() <= before, seconds=10)


@pytest.mark.parametrize(
    ("source", "printed"),
    [
        ("print(Echo(left=1))", '{"left": 1}'),
        ("print(Echo('a', (1, 2)))", '{"left": "a", "right": [1, 2]}'),
        ("from pathlib import Path\nprint(Echo(Path('a/b')))", '{"left": "a/b"}'),
        ("for f in [Echo]:\n    print(f(1))", '{"left": 1}'),
        ("import json, re\nprint([json.loads(Echo(n))['left'] for n in range(2)])", "[0, 1]"),
        ("print(mcp__my_zoo__echo(1))", '{"left": 1}'),
        ("import time\ntime.sleep(0.01)\nprint('awake')", "awake"),
        ("Echo(1)", "The script printed nothing."),
    ],
)
async def test_tools_are_functions(source, printed):
    assert await run(source, tool("mcp__my-zoo__echo", echo)) == Result(printed)


@pytest.mark.parametrize(
    "text", ["", "\n", "a\n\nb\n", "a\nb", "x" * 5_000 + "\n" * 2_500], ids=len
)
async def test_read_gives_the_plain_text(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    view = ProjectView(tmp_path, Buffers(), Stage())
    assert (await run("print(repr(Read('a.txt')))", Read(), view=view)).text == repr(text)


async def test_a_failed_call_can_be_caught():
    result = await run("try:\n    Echo()\nexcept RuntimeError as error:\n    print('Got', error)")
    assert result.ok and result.text.startswith("Got") and "'left' is a required" in result.text


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("1 / 0", "line 2"),
        ("Echo()", "'left' is a required"),
        ("Echo(1, 2, 3)", "it takes (left, right)"),
        ("Echo(1, left=2)", "two values for left"),
        ("Echo(print)", "TypeError"),
        ("Missing()", "NameError"),
        ("x = 'a' * 10**10", "MemoryError"),
        ("def f(): f()\nf()", "RecursionError"),
        ("import os\nprint(os.getenv('PATH'))", "not supported"),
        ("import socket", "ModuleNotFoundError"),
        ("import subprocess", "ModuleNotFoundError"),
    ],
)
async def test_an_error_follows_what_was_printed(source, words):
    result = await run(f"print('before')\n{source}")
    assert not result.ok and result.text.startswith("before\n") and words in result.text


async def test_a_syntax_error_is_a_result():
    result = await run("def f(:")
    assert not result.ok and "SyntaxError" in result.text


async def test_files_are_out_of_reach(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("private")
    for attempt in ("print(open(P).read())", "open(P, 'w').write('')", "Path(P).unlink()"):
        result = await run(f"from pathlib import Path\nP = {str(path)!r}\n{attempt}")
        assert "PermissionError" in result.text and "private" not in result.text
    assert path.read_text() == "private"


async def test_notes_on_calls_reach_the_model_once():
    async def noting(arguments):
        return Result("Done.").noting("A hook says hello.")

    result = await run("print(Note(1), Note(2))", tool("Note", noting))
    assert result == Result("Done. Done.", notes=("Note: A hook says hello.",))


def forever(statement):
    return f"while True:\n    try:\n        {statement}\n    except BaseException:\n        pass"


async def test_the_limit_on_calls_cannot_be_caught():
    result = await run(forever("print(Echo(1))"))
    assert not result.ok and result.text.count("left") == 50 and "50 tool calls" in result.text


async def test_the_limit_on_output_cannot_be_caught():
    result = await run(forever("print('é' * 999)"))
    assert not result.ok and "print at most" in result.text
    assert 49_000 < len(result.text.encode()) < 50_100


@pytest.mark.parametrize("statement", ["pass", "Hang(1)"])
async def test_time_runs_out(monkeypatch, statement):
    monkeypatch.setattr(interpreter, "SECONDS", 1)
    hang = tool("Hang", lambda _: asyncio.Event().wait())
    result = await run(f"print('before')\nEcho(1)\n{forever(statement)}", hang)
    assert result == Result("before\nStopped: a script may take at most 1 s.", ok=False)


async def test_cancel_stops_a_busy_script():
    started = asyncio.Event()

    async def start(arguments):
        started.set()
        return Result("")

    running = asyncio.create_task(run(f"Start(1)\n{forever('pass')}", tool("Start", start)))
    await started.wait()
    await asyncio.sleep(0.05)
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running


@pytest.mark.parametrize("kind", [RuntimeError, TimeoutError, ValueError])
async def test_what_ends_the_run_is_not_given_to_the_script(kind):
    async def stop(arguments):
        raise kind("The journal is full.")

    with pytest.raises(kind, match="journal is full"):
        await run(forever("Stop(1)"), tool("Stop", stop))
