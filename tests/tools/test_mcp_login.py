"""`tandem mcp login`, against an OAuth server on loopback."""

import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx2
import pytest

from kit.model import Call
from kit.site import Site

PROGRAM = str(Path(__file__).parent / "programs" / "mcp_oauth_server.py")
BROWSER = f"""#!{sys.executable}
import sys, urllib.request
open(__file__ + ".opened", "a").write("once\\n")
urllib.request.build_opener(urllib.request.ProxyHandler({{}})).open(sys.argv[1])
"""


@pytest.fixture
def browser(world, monkeypatch):
    """Follows redirects at once. Returns how often it has been opened."""
    program = world.save(world.home / "browser", BROWSER)
    program.chmod(0o755)
    world.env["BROWSER"] = str(program)
    monkeypatch.setenv("BROWSER", str(program))
    return lambda: (world.text(f"{program}.opened") or "").count("once")


@pytest.fixture
def serve(world, browser):
    def start(*args, **settings):
        command = [sys.executable, PROGRAM, *args]
        process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        stack.callback(process.kill)
        origin = f"http://127.0.0.1:{int(process.stdout.readline())}"
        server = {"url": origin + ("/sse" if "sse" in args else "/mcp"), **settings}
        world.configure(mcp={"vault": server}, permissions={"allow": ["tool(mcp__vault__*)"]})
        return origin

    with ExitStack() as stack:
        yield start


@pytest.mark.parametrize("transport", ["http", "sse"])
async def test_one_log_in_lasts_until_it_is_revoked(world, agent, serve, browser, transport):
    async def whoami(before=lambda: None):
        agent.events.clear()
        await agent.run(lambda request: (before(), Call("mcp__vault__whoami"))[1])
        notices = [event.text for event in agent.of_type("notice")]
        return "\n".join([*world.model.requests[-1].results, *notices])

    origin = serve(transport)
    assert "run `tandem mcp login vault`" in await whoami() and browser() == 0

    done = world.cli("mcp", "login", "vault")
    assert done.code == 0 and "has 1 tool" in done.err
    assert (await whoami()).startswith("client ")
    assert (await whoami(lambda: httpx2.get(f"{origin}/expire"))).startswith("client ")

    files = [path for path in world.home.rglob("*") if path.is_file()]
    [holder] = [path for path in files if b"refresh-" in path.read_bytes()]
    assert holder.is_relative_to(world.state) and not holder.stat().st_mode & 0o077

    httpx2.get(f"{origin}/revoke-all")
    assert "run `tandem mcp login vault`" in await whoami() and browser() == 1


def test_a_server_that_registers_no_clients_needs_an_id(world, serve):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    serve("closed", str(port))
    refused = world.cli("mcp", "login", "vault")
    assert refused.code and "oauth.client_id" in refused.err
    oauth = {"client_id": "known", "callback_port": port}
    world.configure(mcp={"vault": world.settings["mcp"]["vault"] | {"oauth": oauth}})
    with Site() as proxy:  # a log-in on loopback must go round it
        world.env |= {"http_proxy": proxy.url, "no_proxy": "example.com"}
        assert world.cli("mcp", "login", "vault").code == 0 and not proxy.hits


def test_a_log_in_that_cannot_work_says_why(world, serve):
    serve("declines")
    world.configure(mcp=world.settings["mcp"] | {"local": {"command": "true"}})
    for name, why in [("vault", "access_denied"), ("local", "local program"), ("x", "local")]:
        done = world.cli("mcp", "login", name)
        assert done.code and why in done.err, done.err
