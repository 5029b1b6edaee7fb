import asyncio
import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from mcp import types

from kit.model import Call
from kit.processes import is_running
from kit.site import Site
from kit.toolbox import PlainContext
from tandem.config.settings import from_environment
from tandem_tools.contract import Result, Uses
from tandem_tools.mcp.connection import result_of
from tandem_tools.mcp.servers import McpServer, McpServers

PROGRAM = str(Path(__file__).parent / "programs" / "mcp_server.py")
CHANGING = str(Path(PROGRAM).with_name("mcp_changing_server.py"))
STDIO = McpServer("zoo", sys.executable, [PROGRAM], env={"B": "own"})
MUTE = McpServer("mute", sys.executable, ["-c", "import time; time.sleep(60)"])


@pytest.fixture(autouse=True)
def no_process_is_left():
    before = set(psutil.Process().children())
    yield
    assert set(psutil.Process().children()) <= before


@pytest.fixture
def http():
    with subprocess.Popen([sys.executable, PROGRAM, "http"], stdout=subprocess.PIPE) as process:
        url = f"http://127.0.0.1:{int(process.stdout.readline())}/mcp"
        yield McpServer("zoo", url=url, headers={"X-Team": "otters"})
        process.kill()


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def connected(tmp_path, warnings):
    @asynccontextmanager
    async def connected(*servers, **options):
        environ = {"PATH": os.environ["PATH"], "A": "given", "B": "given"}
        running = McpServers(tmp_path, environ, tmp_path / "logins", **options)
        try:
            yield PlainContext(*await running.tools(servers, warnings.append))
        finally:
            await running.close()

    return connected


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_a_server_from_start_to_sudden_death(transport, request, connected, warnings):
    server = STDIO if transport == "stdio" else request.getfixturevalue("http")
    async with connected(server) as context:

        async def call(name, **arguments):
            return await context.call(f"mcp__zoo__{name}", arguments)

        names = [tool.name for tool in context.callable_tools]
        assert len(names) == 10 and names == sorted(names)
        assert await call("echo", text="é") == Result("echo: é")
        assert context.judged == [Uses("mcp__zoo__echo")]
        assert await context.call(names[0], {"text": "dotted"}) == Result("a.b: dotted")
        assert "not of type" in (await call("echo", text=1)).text
        assert await call("fail") == Result("No such ticket.", ok=False)
        assert await call("refuse") == Result("MCP server 'zoo' failed: Not today.", ok=False)
        picture = await call("picture")
        assert picture.text.startswith("[image not shown: it is damaged")
        assert picture.text.endswith("\n[image, 1x1]\n[resource note://1]\nAn otter.")
        assert [image.media_type for image in picture.images] == ["image/gif"]
        assert await call("table") == Result('{"rows": 2}')
        if transport == "http":
            assert await call("whoami") == Result("otters")

        with pytest.raises(TimeoutError):
            await asyncio.wait_for(call("hang"), 0.2)
        assert (await call("echo", text="still here")).ok and not warnings

        assert "outcome is unknown" in (await call("die")).text
        after = await call("echo", text="anyone?")
        if transport == "stdio":
            assert after.text == "echo: anyone?" and "lost its state" in after.notes[0]
        else:
            assert not after.ok and "cannot be made again" in after.text
    [warning] = warnings
    assert "'zoo' stopped answering" in warning


async def test_a_program_gets_the_given_surroundings_and_leaves_nothing(
    connected, tmp_path, monkeypatch, capfd
):
    monkeypatch.setenv("C", "withheld")
    async with connected(STDIO) as context:
        assert (await context.call("mcp__zoo__whoami", {})).text == f"{tmp_path} given own -"
        sleeper = psutil.Process(int((await context.call("mcp__zoo__spawn", {})).text))
    async with asyncio.timeout(10):
        while is_running(sleeper):
            await asyncio.sleep(0.01)
    assert capfd.readouterr() == ("", "")


async def test_servers_that_fail_are_named_and_the_rest_work(connected, warnings):
    with Site() as site:
        failing = [
            McpServer("gone", "no-such-program"),
            McpServer("crash", sys.executable, ["-c", "print('hello'); exit('Set TOKEN.')"]),
            McpServer("wrong", url=site.url),
            McpServer("nonsense", url="nonsense"),
            McpServer("empty"),
        ]
        async with connected(*failing, STDIO) as context:
            assert (await context.call("mcp__zoo__echo", {"text": "hi"})).ok
    by_name = {warning.split("'")[1]: warning for warning in warnings}
    assert by_name.keys() == {server.name for server in failing}
    assert "no-such-program" in by_name["gone"] and "Set TOKEN." in by_name["crash"]


async def test_the_wait_for_a_mute_server_is_bounded(connected, warnings):
    async with connected(MUTE, start_seconds=0.3) as context:
        assert not context.callable_tools
    [warning] = warnings
    assert "'mute' did not start within 0.3 s" in warning and "`timeout`" in warning


async def test_a_long_timeout_gives_a_server_time_to_start(connected):
    async with connected(replace(STDIO, timeout=120), start_seconds=0.001) as context:
        assert context.callable_tools


@pytest.mark.parametrize(
    ("text", "data", "is_added"),
    [
        ("Found 1.", {"ids": [7]}, True),
        ('{\n  "ids": [7]\n}', {"ids": [7]}, False),
        ("Otters.", {"result": "Otters."}, False),
        ("7", {"result": 7}, False),
    ],
)
def test_structured_content_is_added_unless_the_text_repeats_it(text, data, is_added):
    reply = types.CallToolResult(content=[types.TextContent(text=text)], structured_content=data)
    assert result_of(reply).text == (f"{text}\n{json.dumps(data)}" if is_added else text)


@pytest.mark.parametrize("protocol", ["older", "newer"])
async def test_a_tool_that_is_added_can_be_used_in_the_same_run(world, agent, protocol):
    def once_told(request):
        if "mcp__db__query" not in request.text:
            model.script.appendleft(once_told)  # the server's notice may take a moment
            return Call("Glob", pattern=f"{len(model.requests)}")
        return Call("CallTool", name="mcp__db__query")

    model, server = world.model, {"command": sys.executable, "args": [CHANGING, protocol]}
    settings = {"mcp": {"db": server}, "permissions": {"allow": ["tool(*)"]}}
    await agent.run(Call("mcp__db__connect"), once_told, "Done.", settings=settings)
    await agent.close()
    assert model.requests[-1].results == ["42 rows"]
    assert model.requests[-1].body["tools"] == model.requests[0].body["tools"]


async def test_a_call_is_sent_again_in_a_new_session_if_the_old_one_is_gone(connected):
    command = [sys.executable, CHANGING, "http"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        server = McpServer("db", url=f"http://127.0.0.1:{int(process.stdout.readline())}")
        try:
            async with connected(server) as context:
                assert (await context.call("mcp__db__connect", {})).text == "Session 1."
                assert (await context.call("mcp__db__connect", {})).text == "Session 2."
        finally:
            process.kill()


async def test_cancelling_during_the_start_ends_the_server(connected):
    before = set(psutil.Process().children())
    starting = asyncio.create_task(connected(MUTE).__aenter__())
    while set(psutil.Process().children()) <= before:
        await asyncio.sleep(0.01)
    starting.cancel()
    with pytest.raises(asyncio.CancelledError):
        await starting
    assert set(psutil.Process().children()) <= before


async def test_a_server_gets_no_variable_that_tandem_would_take_for_a_setting(connected):
    before = set(psutil.Process().children())
    async with connected(STDIO):
        [server] = set(psutil.Process().children()) - before
        assert from_environment(server.environ()) == []


ASKS_FOR_ROOTS = """
import json, sys

def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

for line in sys.stdin:
    match json.loads(line):
        case {"method": "initialize", "id": id}:
            about = {"serverInfo": {"name": "a", "version": "1"}, "capabilities": {"tools": {}}}
            send(id=id, result={"protocolVersion": "2025-06-18", **about})
        case {"method": "tools/list", "id": id}:
            send(id=id, result={"tools": [{"name": "where", "inputSchema": {"type": "object"}}]})
        case {"method": "tools/call", "id": call}:
            send(id="roots", method="roots/list")
        case {"id": "roots"}:
            send(id=call, result={"content": [{"type": "text", "text": line}]})
        case {"id": id}:
            send(id=id, error={"code": -32601, "message": "No such method."})
"""


async def test_a_server_that_asks_is_told_the_projects_folder(connected, tmp_path):
    async with connected(McpServer("files", sys.executable, ["-c", ASKS_FOR_ROOTS])) as context:
        answer = json.loads((await context.call("mcp__files__where", {})).text)
    assert answer["result"]["roots"] == [{"uri": tmp_path.as_uri()}]


async def test_the_model_is_told_a_servers_instructions(world, agent):
    await agent.run(settings={"mcp": {"zoo": {"command": sys.executable, "args": [PROGRAM]}}})
    await agent.close()
    assert "'zoo' says about its tools\nFeed the otters first." in world.model.requests[0].text


async def test_a_server_on_loopback_is_not_reached_through_a_proxy(http, connected, monkeypatch):
    with Site() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "example.com")
        async with connected(http) as context:
            assert len(context.callable_tools) == 10 and not proxy.hits
