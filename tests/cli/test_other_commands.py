import json
import subprocess
import sys

import jsonschema
import pytest

import tandem
from kit.model import Call, Failure
from kit.world import after


def test_the_demo_needs_no_key_and_touches_nothing(world):
    del world.env["OPENAI_API_KEY"]
    world.config_file.write_text("broken = ")
    demo = world.cli("demo")
    assert demo.code == 0 and b"scripted" in demo.out and b"the tests pass" in demo.out
    assert not list(world.root.iterdir()) and not world.state.exists()


def test_the_right_fix_wins_the_demo_of_attempts(world):
    demo = world.cli("demo", "--attempts")
    ranked = [line for line in demo.out.decode().splitlines() if "(openai/" in line]
    assert demo.code == 0 and "right-fix): verified, proven" in ranked[0]
    assert "weakened-test): verified, passes without" in ranked[1] and "FAILED" in ranked[2]


def test_the_demo_fails_without_a_sandbox_if_one_is_required(world):
    world.env |= {"TANDEM_SANDBOX": "require", "PATH": str(world.root)}
    world.env["TANDEM_SANDBOX_BACKEND"] = "overlay"
    demo = world.cli("demo")
    assert demo.code == 1 and "sandbox" in demo.err


def test_check_explains_a_verdict_before_and_after_trust(world, no_sandbox):
    world.save(
        ".tandem/config.toml",
        'permissions = { allow = ["run(git *)"], deny = ["run(git push *)"] }',
    )
    assert world.cli("check", "run(env git push)").out.startswith(b"deny")
    before = world.cli("check", "run(git log)")
    assert before.out.startswith(b"ask") and "not trusted" in before.err
    assert "config.toml" in world.cli("trust").err
    assert b"run(git *)" in world.cli("check", "run(git log)").out
    world.cli("trust", "--revoke")
    assert world.cli("check", "run(git log)").out.startswith(b"ask")
    assert world.cli("check", "git log").code == 2


def test_doctor_tries_the_model_and_says_what_to_fix(world):
    world.model.play(Call("Ping"), Failure(404, "No such model"))
    healthy, sick = world.cli("doctor"), world.cli("doctor")
    assert healthy.code == 0 and b"It called a tool" in healthy.out
    assert sick.code == 1 and b"No such model" in sick.out
    world.config_file.write_text('model = "anthropic/any"')
    assert b"set ANTHROPIC_API_KEY" in world.cli("doctor").out


def test_the_schema_takes_good_settings_and_no_others(world):
    schema = json.loads(world.cli("schema").out)
    jsonschema.validate(world.settings | {"limits": {"steps": 3}}, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"modle": "x"}, schema)


def test_version(world):
    assert world.cli("--version").out.decode() == f"tandem {tandem.__version__}\n"


def test_the_server_starts_without_heavy_or_posix_only_modules():
    code = "import sys, tandem.cli.main, tandem.lsp.stdio; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pydantic", "litellm", "rich", "sqlite3", "termios", "pty", "resource"} & set(
        loaded
    )


def test_a_run_asks_the_model_before_it_loads_what_only_later_steps_need(world, tmp_path):
    world.configure(sandbox="auto")
    world.env["PYTHONPROFILEIMPORTTIME"] = "1"
    imports, loaded = tmp_path / "imports", set()
    world.model.play(after(lambda: loaded.update(imports.read_text().split()), "Done."))
    with imports.open("wb") as stderr:
        assert world.spawn("run", "Do it.", stderr=stderr).wait() == 0
    assert "tandem.core.loop" in loaded
    later = ("app.review.review", "sandbox.sandboxed", "sandbox.unsandboxed.write_out")
    libraries = ("jsonschema", "litellm", "mcp", "psutil", "rich", "tree_sitter", "yaml")
    assert loaded.isdisjoint([*libraries, *(f"tandem.{name}" for name in later)])
