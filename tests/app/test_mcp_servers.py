import sys
from pathlib import Path

ZOO = {
    "command": sys.executable,
    "args": [str(Path(__file__).parents[1] / "tools" / "programs" / "mcp_server.py")],
}


async def test_keys_of_the_other_transport_are_named_and_the_server_still_starts(world, agent):
    local = ZOO | {"headers": {"X-Key": "hush"}, "oauth": {"scopes": "read"}}
    remote = {"url": world.model.url, "args": ["-v"], "env": {"KEY": "hush"}, "cwd": "src"}
    world.configure(mcp={"zoo": local, "far": remote | {"type": "sse"}, "plain": ZOO})
    await agent.run()
    assert [each.text for each in agent.of_type("notice") if "no effect" in each.text] == [
        "MCP server 'zoo' has a command, so these keys have no effect: headers, oauth.",
        "MCP server 'far' has a url, so these keys have no effect: args, env, cwd.",
    ]
    assert any(name.startswith("mcp__zoo") for name in world.model.requests[-1].tools)


def test_doctor_names_them_too(world):
    world.configure(mcp={"zoo": ZOO | {"headers": {"X-Key": "hush"}}})
    (line,) = [each for each in world.cli("doctor").out.decode().splitlines() if "'zoo'" in each]
    assert line.startswith("warn") and "no effect: headers" in line
