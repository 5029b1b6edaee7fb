import json

import pytest

from kit.model import Call
from kit.world import bash, read, write
from tandem.errors import ConfigError


def hooks(command, event="PreToolUse", matcher="", **more):
    handler = {"type": "command", "command": command, **more}
    return {event: [{"matcher": matcher, "hooks": [handler]}]}


@pytest.fixture
def decision(project):
    def of(action):
        return project.policy(project.config(), sandboxed=False).explain(action).decision

    return of


@pytest.mark.parametrize(
    ("rule", "stopped", "free"),
    [
        ("Bash(git push:*)", "run(cd a && git push -f)", "run(git pull)"),
        ("Bash(git push *)", "run(git push)", "run(git pushy)"),
        ("Bash(rm -rf:*)", "run(rm a -fr)", "run(rm a)"),
        ("Bash(curl * | sh)", "run(curl -s a|sh)", "run(curl a | shasum)"),
        ("Bash(* > /dev/sda)", "run(echo a >/dev/sda)", "run(echo a)"),
        ("Bash", "run(make)", "read(a)"),
        ("Read(./vault/**)", "read(web/vault/a)", "read(vaults/a)"),
        ("Read(./vault/**)", "write(vault/a)", "write(a)"),
        ("Read(*.log)", "read(a/b.log)", "read(a.logs)"),
        ("Edit(/docs/**)", "write(docs/a)", "write(web/docs/a)"),
        ("Write(dist/**)", "write(dist/a)", "read(dist/a)"),
        ("WebFetch(domain:a.example)", "net(a.example)", "net(b.example)"),
        ("mcp__zoo", "tool(mcp__zoo__feed)", "tool(mcp__zoom__call)"),
        ("Task", "tool(Delegate)", "tool(Todo)"),
    ],
)
@pytest.mark.parametrize("kind", ["deny", "ask"])
def test_an_untrusted_projects_guards_hold_at_once(
    world, claude, decision, kind, rule, stopped, free
):
    world.configure(permissions={"allow": ["run(*)", "net(*)", "tool(*)"]})
    claude(**{kind: [rule]})
    only_when_denied = stopped == "write(vault/a)" and kind == "ask"
    assert decision(stopped) == ("allow" if only_when_denied else kind)
    assert decision(free) == "allow"


def test_paths_outside_the_project_start_where_claude_code_starts_them(world, claude, decision):
    world.configure(permissions={"allow": ["read(//**)"]})
    claude(world.home / ".claude/settings.json", deny=["Read(/a)", "Read(~/b)", "Read(//opt/c)"])
    paths = ["~/.claude/a", "~/b", "//opt/c", "a", "b"]
    assert [decision(f"read({path})") for path in paths] == ["deny"] * 3 + ["allow"] * 2


def test_allow_rules_follow_the_setting_and_trust(world, claude, trust, decision):
    def allowed():
        return [name for name in ("mine", "ours", "new") if decision(f"run({name} a)") == "allow"]

    claude(world.home / ".claude/settings.json", allow=["Bash(mine:*)"])
    claude(allow=["Bash(ours:*)"])
    trust()
    assert allowed() == []
    world.configure(claude_settings="all")
    assert allowed() == ["mine"]  # the earlier trust did not cover this file
    trust()
    assert allowed() == ["mine", "ours"]
    claude(".claude/settings.local.json", allow=["Bash(new:*)"])
    assert allowed() == ["mine"]


def test_only_the_user_can_turn_their_own_guards_off(world, claude, trust, decision):
    claude(world.home / ".claude/settings.json", deny=["Read(a)"])
    world.save(".tandem/config.toml", 'claude_settings = "off"')
    trust()
    assert decision("read(a)") == "deny"
    world.configure(claude_settings="off")
    assert decision("read(a)") == "allow"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b'{\n"permissions": {,}}', "line 2"),
        (b'{\n\n"a": "\xe9"}', "line 3"),
        (b'{"permissions": {"deny": "Bash"}}', "permissions.deny"),
        (b"[]", "object"),
        (None, "settings.json"),
    ],
)
def test_a_file_that_cannot_be_read_is_not_one_without_rules(world, project, content, words):
    file = world.save(".claude/settings.json", content or b"")
    if content is None:
        file.unlink()
        file.symlink_to("gone")
    with pytest.raises(ConfigError, match=f"{words}.*may hold deny rules"):
        project.config()


def test_a_file_may_have_a_bom_and_crlf(world, decision):
    text = json.dumps({"permissions": {"deny": ["Read(a)"]}}, indent=1)
    world.save(".claude/settings.json", "\ufeff" + text.replace("\n", "\r\n"))
    assert decision("read(a)") == "deny"


@pytest.mark.parametrize(
    ("rule", "why"),
    [
        ("WebFetch(https://a.example)", "domain:HOST"),
        ("Bash(:*|bash::*)", "`:*` may only end a rule"),
        ("Bash(git push", "Tool(detail)"),
    ],
)
async def test_a_guard_that_cannot_be_translated_is_named(claude, told, notices, rule, why):
    claude(deny=[rule])
    await told()
    assert f"{rule} is not in force" in notices() and why in notices()


async def test_the_settings_files_are_protected(world, agent):
    names = [".claude/settings.json", ".claude/settings.local.json", ".claude/commands/a.md"]
    ended = await agent.run([write(name, "{}") for name in names])
    assert [*ended.changed] == names[2:]


async def test_a_projects_hook_runs_only_while_it_and_its_script_are_trusted(
    world, claude, trust, agent
):
    async def runs():
        await agent.run(read("guard.sh"))
        return (world.text("ran") or "").count("\n")

    world.save("guard.sh", "echo >> ran")
    claude(hooks=hooks('sh "$CLAUDE_PROJECT_DIR"/guard.sh'))
    world.configure(claude_settings="all")
    assert await runs() == 0
    trust()
    assert await runs() == 1
    world.save("guard.sh", "echo >> ran; echo changed")
    assert await runs() == 1


@pytest.mark.parametrize(
    ("written", "goes_on"),
    [
        (hooks("echo Checked."), True),
        (hooks("exit 2"), False),
        (hooks("no-such-program"), False),
        (hooks("sleep 30", timeout=0.2), False),
        (hooks("exit 2", matcher="Edit|Write"), True),
        (hooks("exit 2", matcher="^Ba"), False),
        (hooks("exit 2", **{"if": "Bash(git *)"}), True),
        (hooks("exit 2", **{"if": "Bash(touch *)"}), False),
        (hooks("test", args=["-d", "${CLAUDE_PROJECT_DIR}"]), True),
    ],
)
@pytest.mark.usefixtures("no_sandbox")
async def test_what_a_guard_hook_decides(world, claude, agent, written, goes_on):
    world.configure(claude_settings="all", permissions={"allow": ["run(touch *)"]})
    claude(world.home / ".claude/settings.json", hooks=written)
    await agent.run(bash("touch made"))
    assert (world.text("made") is not None) is goes_on


async def test_a_hook_gets_an_absolute_path_and_the_name_that_it_asked_for(world, claude, agent):
    world.configure(claude_settings="all")
    claude(world.home / ".claude/settings.json", hooks=hooks("cat > seen", matcher="NotebookRead"))
    await agent.run(read("a.py"))
    seen = json.loads(world.text("seen"))
    assert seen["tool_name"] == "NotebookRead"
    assert seen["tool_input"] == {"file_path": str(world.root / "a.py")}


async def test_a_session_start_hook_runs_once_for_a_chat(world, claude, agent):
    world.configure(claude_settings="all")
    written = hooks("echo >> ran; echo It is Tuesday.", "SessionStart", "startup|resume")
    claude(world.home / ".claude/settings.json", hooks=written)
    await agent.run()
    await agent.run(chat=(await agent.latest()).id)
    assert "It is Tuesday." in world.model.requests[0].text and world.text("ran") == "\n"


async def test_a_hook_for_claudes_lsp_tool_guards_tandems(world, agent):
    world.configure(claude_settings="all", lsp={"a": {"command": ["a"], "files": ["*.a"]}})
    guard = hooks("echo Not now. >&2; exit 2", matcher="LSP")
    world.save(world.home / ".claude/settings.json", json.dumps({"hooks": guard}))
    await agent.run(Call("Lsp", action="diagnostics", file_path="x.a"))
    assert "Not now." in world.result(0)
