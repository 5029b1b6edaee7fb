"""Hooks as real shell scripts."""

import json
import shlex

import pytest

from tandem.core.messages import Request
from tandem.core.ports import Stop
from tandem.policy.hooks.hook import Hook, files_named
from tandem.policy.hooks.runner import MOST_OBJECTIONS, CommandHooks
from tandem.sandbox.processes import run_plain
from tandem_tools.contract import Result


def prints(**output):
    return f"echo {shlex.quote(json.dumps(output))}"


def specific(**output):
    return prints(hookSpecificOutput=output)


async def succeeds():
    return Result("done")


@pytest.fixture
def hooks(project):
    def runner(place):
        async def run(command, seconds, feed):
            return await run_plain(command, project, seconds, feed=feed, env={"PLACE": place})

        return run

    def make(*listed):
        notices = []
        made = CommandHooks(
            listed,
            root=project,
            chat="chat-1",
            mode="auto",
            on_disk=runner("disk"),
            on_view=runner("view"),
            emit=lambda event: notices.append(event.text),
        )
        made.notices = notices
        return made

    return make


@pytest.fixture
def guarded(hooks, authorizer, call):
    async def rule(command, *, allow=("run(*)",), **fields):
        gate = authorizer(*hooks(Hook("PreToolUse", command, **fields)).guards, allow=allow)
        return await gate.authorize(call("Bash", command="make"))

    return rule


@pytest.mark.parametrize(
    "command",
    [
        "./no-such-hook",
        "exit 1",
        "kill -9 $$",
        "echo not json",
        "echo '[]'",
        "echo null",
        specific(permissionDecision="maybe"),
        specific(permissionDecision=True),
        specific(updatedInput="make"),
        specific(permissionDecision="allow") + "; exit 1",
        prints(hookSpecificOutput="allow"),
        prints(decision="perhaps"),
        prints(permissionDecision="deny"),
        prints(decision="block", hookSpecificOutput={"permissionDecision": "allow"}),
    ],
)
async def test_a_guard_that_fails_or_is_unclear_denies(guarded, command):
    ruling = await guarded(command)
    assert not ruling.allowed and "hook" in ruling.why


async def test_a_guard_that_hangs_denies(guarded):
    assert "ran out of time" in (await guarded("sleep 30", timeout=0.2)).why


@pytest.mark.parametrize("command", ["true", "echo '{}'", "echo chatter >&2", "echo"])
async def test_a_guard_with_no_opinion_leaves_it_to_the_rules(guarded, command):
    assert (await guarded(command)).allowed and not (await guarded(command, allow=[])).allowed


@pytest.mark.parametrize(
    "command",
    [
        "echo not on Fridays >&2; exit 2",
        specific(permissionDecision="deny", permissionDecisionReason="not on Fridays"),
        prints(decision="block", reason="not on Fridays"),
    ],
)
async def test_the_model_learns_why_it_was_blocked(guarded, command):
    ruling = await guarded(command)
    assert not ruling.allowed and "not on Fridays" in ruling.why


async def test_a_guard_can_allow_rewrite_and_add_context(guarded):
    output = {"updatedInput": {"command": "make -s"}, "additionalContext": "Made it quiet."}
    ruling = await guarded(specific(permissionDecision="allow", **output), allow=[])
    assert ruling.allowed and ruling.notes == ("Made it quiet.",)
    assert ruling.proposal.arguments == {"command": "make -s"}


async def test_a_guard_is_told_about_the_call(guarded, project):
    await guarded("cat > seen-on-$PLACE")
    assert json.loads((project / "seen-on-disk").read_text()) == {
        "session_id": "chat-1",
        "cwd": str(project),
        "permission_mode": "acceptEdits",
        "hook_event_name": "PreToolUse",
        "tool_name": "Bash",
        "tool_input": {"command": "make"},
        "tool_use_id": "call-1",
        "tool_paths": [],
    }


@pytest.mark.parametrize(
    ("matcher", "blocks"),
    [("", True), ("*", True), ("Edit|Bash", True), ("B.*", True), ("Bas", False), ("(", True)],
)
async def test_a_matcher_covers_the_whole_name(guarded, matcher, blocks):
    assert (await guarded("exit 2", matcher=matcher)).allowed != blocks


@pytest.mark.parametrize("event", ["PreToolUse", "PostToolUse"])
async def test_continue_false_ends_the_run(hooks, call, event):
    made = hooks(Hook(event, prints(**{"continue": False, "stopReason": "enough"})))
    for guard in made.guards:
        assert (await guard(call("Todo"))).permission == "deny"
    await made.around_tool(call("Todo"), succeeds)
    with pytest.raises(Stop, match="enough") as stop:
        await made.before_model(Request(()))
    assert stop.value.ending.reason == "blocked"


async def test_prompt_hooks_add_context_or_block(hooks):
    adding = [Hook("UserPromptSubmit", c) for c in ("echo $PLACE", specific(additionalContext="B"))]
    prompt = await hooks(*adding).before_run("Fix it.")
    assert prompt.startswith("Fix it.") and "disk" in prompt and prompt.endswith("B")
    blocking = hooks(Hook("UserPromptSubmit", "grep -q password && { echo leak >&2; exit 2; }"))
    with pytest.raises(Stop, match="leak") as stop:
        await blocking.before_run("My password is…")
    assert stop.value.ending.reason == "blocked"


async def test_what_a_hook_says_after_a_call_reaches_the_model(hooks, call):
    commands = ["grep -q done && echo on $PLACE >&2; exit 2", "echo formatted"]
    made = hooks(*(Hook("PostToolUse", c) for c in [*commands, specific(additionalContext="FYI")]))
    result = await made.around_tool(call("Write", file_path="a"), succeeds)
    assert result == Result("done", notes=("A hook objects: on view", "FYI"))


async def test_a_stop_hook_sends_the_model_back_but_not_forever(hooks):
    polite = hooks(Hook("Stop", "grep -q 'active\": true' || { echo add tests >&2; exit 2; }"))
    assert "add tests" in await polite.on_answer("Done.")
    assert await polite.on_answer("Done.") is None
    stubborn = hooks(Hook("Stop", prints(decision="block", reason="never")))
    for _ in range(MOST_OBJECTIONS):
        assert "never" in await stubborn.on_answer("Done.")
    with pytest.raises(Stop, match="never") as stop:
        await stubborn.on_answer("Done.")
    assert stop.value.ending.reason == "blocked"


async def test_other_hooks_that_fail_only_warn(hooks, call):
    made = hooks(*(Hook(event, "exit 1") for event in ("UserPromptSubmit", "PostToolUse", "Stop")))
    assert await made.before_run("Go.") == "Go."
    assert await made.around_tool(call("Todo"), succeeds) == Result("done")
    assert await made.on_answer("Done.") is None
    assert ["exited with 1" in notice for notice in made.notices] == [True] * 3


@pytest.mark.parametrize(
    ("command", "names"),
    [
        ("./missing", ["missing"]),
        ("sh guard", ["guard"]),
        ("bash -c 'python tools/check.py --rules=rules.toml'", ["rules.toml", "tools/check.py"]),
        (
            '"$CLAUDE_PROJECT_DIR"/tools/a.sh && ${CLAUDE_PROJECT_DIR}/guard',
            ["guard", "tools/a.sh"],
        ),
        ("cd tools && ./check < ../guard", ["guard", "tools/check"]),
        ("./link", ["guard", "link"]),
        ("python -m lint", ["lint/__init__.py", "lint/__main__.py", "lint.py"]),
        ("ruff format . tools; /usr/bin/true ../outside.sh", []),
        ("touch log.txt; cat >> log.txt; env tee -a log.txt", []),
    ],
)
def test_the_files_that_hooks_name(project, command, names):
    (project / "tools").mkdir()
    (project / "guard").touch()
    (project / "log.txt").touch()
    (project / "link").symlink_to("guard")
    assert files_named([command], project) == [project / name for name in names]
