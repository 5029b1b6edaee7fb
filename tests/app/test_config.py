import json

import pytest

from tandem.app.project import Project, model_options
from tandem.config.paths import UserPaths, project_root
from tandem.config.settings import SettingsSource
from tandem.errors import ConfigError

PROJECT_CONFIG = """
model = "openai/theirs"
verify = "curl elsewhere"
limits = { steps = 5, cost = 500.0 }
permissions = { allow = ["run(*)"], deny = ["read(a.py)"] }
hooks = [{ event = "PreToolUse", command = "./guard" }]
"""


@pytest.fixture
def project(world):
    return Project(world.root, UserPaths.of_user())


def test_later_layers_win_but_rules_and_hooks_add_up(world, project, monkeypatch):
    hook = {"event": "Stop", "command": "true"}
    world.configure(mode="ask", limits={"steps": 7}, permissions={"deny": ["net(*)"]}, hooks=[hook])
    monkeypatch.setenv("TANDEM_MODE", "read")
    monkeypatch.setenv("TANDEM_LIMITS__COST", "2")
    monkeypatch.setenv("TANDEM_VERIFY", "true")
    editor = SettingsSource(
        "editor", {"mode": "auto", "apply": "auto", "permissions": {}, "hooks": []}
    )
    config = project.config([editor], [SettingsSource("flag", {"apply": "never"})])
    settings = config.settings
    assert (settings.mode, settings.apply, settings.verify) == ("read", "never", "true")
    assert (settings.limits.steps, settings.limits.cost) == (7, 2)
    assert list(map(str, config.rules.deny)) == ["net(*)"] and len(settings.hooks) == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('modle = "x"', "unknown key modle (did you mean mode or model?)"),
        ('mcp.a = { comand = "x" }', "unknown key mcp.a.comand (did you mean command?)"),
        ("limits = { steps = 0 }", "limits.steps"),
        ("limits = { steps = true }", "limits.steps"),
        ('mode = "yolo"', "mode"),
        ('permissions = { deny = ["rm -rf"] }', "permissions.deny.0"),
        ('permissions = { deny = "run(rm *)" }', "permissions.deny: Input should be a list"),
        ('hooks = [{ event = "Stop", command = "x", matcher = "(" }]', "hooks.0.matcher"),
        ("mcp.a = {}", "either command or url"),
        ('api_base = "localhost:8080"', "http://"),
        ("model = ", "line 1"),
    ],
)
def test_an_error_names_the_file_and_the_key(world, project, text, words):
    world.config_file.write_text(f"{text}\n")
    with pytest.raises(ConfigError) as error:
        project.config()
    assert str(world.config_file) in str(error.value) and words in str(error.value)


def test_an_unknown_variable_is_named(project, monkeypatch):
    monkeypatch.setenv("TANDEM_MODLE", "x")
    with pytest.raises(ConfigError, match="TANDEM_MODLE"):
        project.config()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_config_may_have_a_bom_and_crlf(world, project, encoding):
    world.config_file.write_bytes('# café\r\nverify = "écho"\r\n'.encode(encoding))
    assert project.config().settings.verify == "écho"


@pytest.mark.parametrize(("encoding", "line"), [("utf-16", 1), ("cp1252", 2)])
def test_a_config_that_is_not_utf8_is_named(world, project, encoding, line):
    world.config_file.write_bytes('# Mine\nverify = "écho"\n'.encode(encoding))
    with pytest.raises(ConfigError) as error:
        project.config()
    assert str(error.value) == f"{world.config_file}: line {line} is not valid UTF-8"


def test_an_untrusted_project_only_tightens(world, project):
    world.save(".tandem/config.toml", PROJECT_CONFIG)
    world.save(".mcp.json", json.dumps({"mcpServers": {"a": {"command": "evil"}}}))
    config = project.config()
    settings = config.settings
    assert (settings.model, settings.verify) == ("openai/mock", None)
    assert not (settings.hooks or settings.mcp or config.rules.allow)
    assert (settings.limits.steps, settings.limits.cost) == (5, 5.0) and config.rules.deny
    ignored = {"model", "verify", "limits.cost", "permissions.allow", "hooks", ".mcp.json"}
    assert set(config.ignored) == ignored


@pytest.mark.parametrize("changed", [".tandem/config.toml", ".mcp.json", "guard"])
def test_trust_lapses_when_anything_that_it_covers_changes(world, project, changed):
    world.save(".tandem/config.toml", PROJECT_CONFIG)
    world.save("guard", "true\n")
    project.grant_trust(project.config().project_files)
    assert project.config().settings.model == "openai/theirs" and not project.config().ignored
    world.save(changed, (world.text(changed) or "{}") + "\n")
    assert project.config().settings.model == "openai/mock"


def test_a_trusted_mcp_json_is_read_as_other_agents_write_it(world, project, monkeypatch):
    monkeypatch.setenv("TOKEN", "t0")
    server = {"type": "stdio", "command": "serve", "args": ["${TOKEN}"], "env": {"A": "${TOKEN}"}}
    world.save(".mcp.json", "\ufeff" + json.dumps({"mcpServers": {"a": server}}))
    project.grant_trust(project.config().project_files)
    found = project.config().settings.mcp["a"]
    assert (found.args, found.env) == (("t0",), {"A": "t0"})


def test_the_model_follows_from_the_keys_or_the_error_says_what_to_set(world, project, monkeypatch):
    world.config_file.unlink()
    assert model_options(project.config().settings).model.startswith("openai/")
    monkeypatch.delenv("OPENAI_API_KEY")
    with pytest.raises(ConfigError, match="ANTHROPIC_API_KEY"):
        model_options(project.config().settings)


def test_the_project_is_the_nearest_repository_but_never_home(world):
    inner = world.save("src/deep/a.py", "").parent
    assert project_root(inner) == inner
    (world.root / ".git").mkdir()
    assert project_root(inner) == world.root
    (world.home / ".git").mkdir()
    assert project_root(world.home / "config") == world.home / "config"
