import json

import pytest

from tandem.errors import ConfigError

LOCAL = "http://127.0.0.1:1/mcp"


@pytest.fixture
def read(world, project, trust):
    """Returns the servers, and the text of the findings that are not plain successes."""

    def of(content):
        world.save(".mcp.json", "\ufeff" + json.dumps(content, indent=1).replace("\n", "\r\n"))
        trust()
        config = project.config()
        return config.settings.mcp, "\n".join(f.text for f in config.findings if f.status != "used")

    return of


@pytest.mark.parametrize("wrapper", ["mcpServers", "servers", None])
def test_the_wrapper_is_optional(read, wrapper):
    entries = {"a": {"command": "a"}, "b": {"type": "streamable-http", "url": LOCAL}}
    servers, remarks = read({wrapper: entries} if wrapper else entries)
    assert (servers["a"].command, servers["b"].type, remarks) == ("a", "http", "")


def test_variables_are_filled_in_and_one_that_is_unset_is_named(world, read, monkeypatch):
    monkeypatch.setenv("SET", "yes")
    monkeypatch.setenv("EMPTY", "")
    args = ["${SET:-no}", "${EMPTY:-no}", "${GONE:-${SET}}", "${CLAUDE_PROJECT_DIR}", "${GONE}"]
    servers, remarks = read({"a": {"command": "a", "args": args, "env": {"PORT": 80}}})
    assert servers["a"].args == ("yes", "no", "yes", str(world.root), "${GONE}")
    assert servers["a"].env == {"PORT": "80"} and remarks == "a uses unset variables: GONE"


def test_a_server_that_cannot_be_used_is_named_and_the_rest_stay(world, read):
    world.save(".claude/settings.json", json.dumps({"disabledMcpjsonServers": ["unwanted"]}))
    servers, remarks = read(
        {
            "off": {"command": "a", "disabled": True},
            "unwanted": {"command": "a"},
            "socket": {"type": "ws", "url": LOCAL},
            "blank": {},
            "good": {"command": "a", "timeout": 90_000, "autoApprove": ["x"]},
        }
    )
    assert [*servers] == ["good"] and servers["good"].timeout == 90
    assert all(word in remarks for word in ("off", "unwanted", "socket", "blank", "autoApprove"))


def test_a_broken_file_names_its_line_once_it_is_trusted(world, project, trust):
    world.save(".mcp.json", '{\n"a": {"command": "a"},\n}')
    assert project.config().ignored == (".mcp.json",)
    trust()
    with pytest.raises(ConfigError, match=r"\.mcp\.json.*line 3"):
        project.config()


@pytest.mark.parametrize("timeout", [60, "90000"])
def test_a_timeout_that_is_not_in_force_is_named(read, timeout):
    servers, remarks = read({"a": {"command": "a", "timeout": timeout}})
    assert servers["a"].timeout is None and "timeout" in remarks
