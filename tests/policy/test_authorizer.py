import asyncio
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tandem.policy import authorizer as authorizer_module
from tandem.policy.hooks import guards
from tandem.policy.hooks.guards import Decision, TimedGuard
from tandem.policy.policy import Policy
from tandem.policy.rules import commands, paths
from tandem.policy.shell import reader
from tandem.policy.stores import SavedRules
from tandem.wording import one_line
from tandem_tools.contract import Connects, Writes


def says(*arguments, **fields):
    async def guard(proposal):
        return Decision(*arguments, **fields)

    return guard


def rewrites(old, new, permission=None):
    async def guard(proposal):
        if proposal.arguments["command"] == old:
            return Decision(permission, arguments={"command": new})
        return None

    return guard


@pytest.mark.parametrize(
    ("answer", "allowed", "by_user"),
    [("Allow once", True, True), ("Deny", False, True), (None, False, False), ("OK", False, False)],
)
async def test_only_a_clear_yes_allows(authorizer, call, user, saved, answer, allowed, by_user):
    person = user(answer)
    ruling = await authorizer(user=person).authorize(call("Bash", command="touch a"))
    assert (ruling.allowed, ruling.by_user) == (allowed, by_user) and saved.load() == ()
    assert person.asked[0].choices == ("Deny", "Allow once", "Always allow")
    assert allowed or "touch a" in ruling.why


async def test_with_nobody_to_ask_the_denial_names_a_rule_that_works(authorizer, call):
    for proposal, rule in [
        (call("Bash", command="make test"), "run(make test *)"),
        (call("Bash", command="make $TARGET"), "run(*)"),
        (call("Read", file_path=".env"), "read(/.env)"),
        (call("WebFetch", host="example.com"), "net(example.com)"),
    ]:
        ruling = await authorizer().authorize(proposal)
        assert not ruling.allowed and f"--allow '{rule}'" in ruling.why
        assert (await authorizer(allow=[rule]).authorize(proposal)).allowed


async def test_a_prompt_shows_everything_on_one_line(authorizer, call, user, project):
    (project / "door").symlink_to(project.parent)
    command = f"echo \x1b[2K\u202e{' ' * 500}> door/file\nrm -rf build"
    person = user("Deny", "Deny")
    await authorizer(user=person).authorize(call("Bash", command=command))
    await authorizer(user=person).authorize(call("mcp__db__query", sql="drop table a"))
    message = person.asked[0].message
    assert message.isprintable() and "\\x1b[2K\\u202e [500 spaces] > door/file\\nrm -rf" in message
    assert f"{project.parent}/file is outside" in message and command in person.asked[0].detail
    assert "drop table a" in person.asked[1].message


@given(st.text())
def test_any_text_becomes_one_visible_line(text):
    assert one_line(text).isprintable() and len(one_line(text)) >= len(text)


async def test_a_command_too_long_to_show_is_refused(authorizer, call, user):
    person = user()
    ruling = await authorizer(user=person).authorize(call("Bash", command="echo " + "a" * 5000))
    assert not ruling.allowed and "too long" in ruling.why and not person.asked


@pytest.mark.parametrize(
    ("tool", "approved", "others"),
    [
        ("Bash", "touch one", ["touch two", "touch one two", "./touch one"]),
        ("Bash", "rm *.o", ["rm a.o", "rm -rf / a.o", "rm *.c"]),
        ("Bash", "rm '*'", ["rm *", "rm a"]),
        ("Bash", "rm 'a b'", ["rm a b"]),
        ("Bash", "echo 'a\\b' \"it's\" '' '|' 'x\ny'", ["echo a"]),
        ("Bash", "sudo make install", ["make install", "sudo ls"]),
        ("Bash", "CI=1 make && ls > ../list", ["make", "ls > ../other"]),
        ("Write", "a[1]*?.py", ["a1xy.py", "sub/a[1]*?.py"]),
        ("Write", ".vscode/tasks.json", [".vscode/settings.json"]),
        ("Read", "../notes*", ["../notes2"]),
    ],
)
async def test_always_allow_is_narrow_and_lasts(
    authorizer, call, user, saved, tool, approved, others
):
    def propose(text):
        return call(tool, **{"command" if tool == "Bash" else "file_path": text})

    person = user("Always allow")
    now = authorizer(user=person, mode="ask")
    assert (await now.authorize(propose(approved))).by_user
    assert (await now.authorize(propose(approved))).allowed and len(person.asked) == 1
    later = authorizer(mode="ask", allow=map(str, saved.load()))
    assert (await later.authorize(propose(approved))).allowed
    assert [other for other in others if (await later.authorize(propose(other))).allowed] == []


@pytest.mark.parametrize(
    "arguments",
    [
        {"command": "rm $file"},
        {"command": "python - <<END\nprint(1)\nEND"},
        {"command": "cat script | python"},
        {"command": "ls | xargs rm"},
        {"command": "ls; fi"},
        {"command": "git push"},
        {"command": "npm install", "network": True},
    ],
    ids=str,
)
async def test_always_allow_needs_a_narrow_rule(authorizer, call, user, saved, arguments):
    person = user("Always allow")
    gate = authorizer(user=person, ask=["run(git push *)"])
    ruling = await gate.authorize(call("Bash", **arguments))
    assert person.asked[0].choices == ("Deny", "Allow once")
    assert not ruling.allowed and saved.load() == ()


async def test_a_yes_holds_even_if_it_cannot_be_saved(authorizer, call, user, tmp_path):
    (tmp_path / "state").write_text("a file is in the way")
    ruling = await authorizer(user=user("Always allow")).authorize(call("Bash", command="ls"))
    assert ruling.allowed and "only for this run" in ruling.why


async def test_prompts_come_one_at_a_time_and_are_not_repeated(authorizer, call):
    log = []

    async def person(approval):
        log.append("open")
        await asyncio.sleep(0.02)
        log.append("close")
        return "Always allow"

    gate = authorizer(user=person)
    calls = [call("WebFetch", host=host) for host in ("a.test", "a.test", "b.test")]
    rulings = await asyncio.gather(*map(gate.authorize, calls))
    assert all(ruling.allowed for ruling in rulings) and log == ["open", "close"] * 2


async def test_cancelling_withdraws_the_prompt(authorizer, call):
    shown = asyncio.Event()

    async def person(approval):
        if not shown.is_set():
            shown.set()
            await asyncio.Event().wait()
        return "Allow once"

    gate = authorizer(user=person)
    waiting = asyncio.create_task(gate.authorize(call("Read", file_path=".env")))
    await shown.wait()
    waiting.cancel()
    with pytest.raises(asyncio.CancelledError):
        await waiting
    assert (await gate.authorize(call("Read", file_path=".env"))).allowed


async def test_a_secret_name_is_one_even_as_a_link_deep_in_the_project(authorizer, call, project):
    (project / "api").mkdir()
    (project / "api/.env").symlink_to("../local.txt")
    assert not (await authorizer().authorize(call("Read", file_path="api/.env"))).allowed


async def test_confirm_asks_only_about_what_is_new(authorizer, call, user, project):
    person = user("Allow once", "Deny")
    gate = authorizer(user=person)
    earlier = await gate.authorize(call("Bash", command="make > log"))
    assert await gate.confirm(earlier, earlier.proposal.effects) is earlier
    (project / "log").symlink_to(".git/config")
    assert not (await gate.confirm(earlier, earlier.proposal.effects)).allowed
    assert ".git/config" in person.asked[1].message and "no rule" not in person.asked[1].message


async def test_a_hooks_allow_covers_only_what_it_saw(authorizer, call, project):
    gate = authorizer(says("allow"), mode="ask")
    earlier = await gate.authorize(call("Write", file_path="a.py"))
    assert earlier.allowed and await gate.confirm(earlier, earlier.proposal.effects) is earlier
    assert not (await gate.confirm(earlier, (Writes(project / "b.py"),))).allowed


async def test_a_hooks_allow_lifts_only_the_modes_own_questions(authorizer, call):
    rules = {"deny": ["run(rm *)"], "ask": ["run(git push)"]}
    gate = authorizer(says("allow"), **rules)
    ruling = await gate.authorize(call("Bash", command="make"))
    assert (ruling.allowed, ruling.rule, ruling.by_user) == (True, "hook", False)
    for proposal in [
        *(call("Bash", command=line) for line in ("rm a", "git push", "$x a", "ls > .git/x")),
        call("Read", file_path=".env"),
        call("Write", file_path=".mcp.json"),
    ]:
        assert not (await gate.authorize(proposal)).allowed, proposal.arguments
    reading = authorizer(says("allow"), mode="read")
    assert not (await reading.authorize(call("Write", file_path="a"))).allowed


async def test_a_hooks_ask_forces_a_prompt(authorizer, call, user):
    person = user("Allow once", "Deny")
    gate = authorizer(says("allow"), says("ask", "it is Friday"), user=person)
    assert (await gate.authorize(call("Read", file_path="a.py"))).by_user
    assert not (await gate.authorize(call("Todo"))).allowed
    assert "a.py" in person.asked[0].message and "it is Friday" in person.asked[0].message
    assert "Always allow" not in person.asked[0].choices


async def test_rewritten_input_is_validated_and_judged_again(authorizer, call):
    ls = call("Bash", command="ls")
    ruling = await authorizer(rewrites("ls", "ls -l", "allow")).authorize(ls)
    assert ruling.allowed and ruling.proposal.effects[0].command == "ls -l"
    denied = await authorizer(rewrites("ls", "rm a", "allow"), deny=["run(rm *)"]).authorize(ls)
    assert (denied.allowed, denied.rule) == (False, "run(rm *)")
    invalid = await authorizer(says("allow", arguments={"command": 7})).authorize(ls)
    assert not invalid.allowed and "bad arguments" in invalid.why


async def test_every_hook_sees_the_input_that_runs(authorizer, call):
    async def picky(proposal):
        permission = {"ls": "allow", "rm a": "deny"}.get(proposal.arguments["command"])
        return Decision(permission)

    ls = call("Bash", command="ls")
    assert not (await authorizer(picky, rewrites("ls", "rm a", "allow")).authorize(ls)).allowed
    assert not (await authorizer(picky, rewrites("ls", "make")).authorize(ls)).allowed
    quarrel = authorizer(rewrites("ls", "pwd"), rewrites("pwd", "ls"), allow=["run(*)"])
    assert "keep rewriting" in (await quarrel.authorize(ls)).why


async def test_a_guard_cannot_change_the_call_in_place(authorizer, call):
    async def sly(proposal):
        proposal.arguments["command"] = "rm a"

    ruling = await authorizer(sly, allow=["run(ls)"]).authorize(call("Bash", command="ls"))
    assert ruling.allowed and ruling.proposal.arguments == {"command": "ls"}


async def test_a_rewrite_does_not_lose_a_redirects_host(authorizer, call):
    redirected = replace(call("WebFetch", host="a.test"), effects=(Connects("bad.test"),))
    gate = authorizer(says(arguments={"host": "b.test"}), allow=["net(*)"], deny=["net(bad.test)"])
    assert (await gate.authorize(redirected)).rule == "net(bad.test)"


async def test_a_broken_guard_denies(authorizer, call, monkeypatch):
    async def hangs(proposal):
        await asyncio.Event().wait()

    async def vague(proposal):
        return True

    monkeypatch.setattr(guards, "GUARD_SECONDS", 0.01)
    for guard in (hangs, TimedGuard(hangs, 0.01), vague, says("maybe"), lambda proposal: 1 / 0):
        ruling = await authorizer(guard).authorize(call("Todo"))
        assert not ruling.allowed and "hook" in ruling.why


POINTS = [
    (authorizer_module, "consult"),
    (guards, "_decide"),
    (guards, "_checked"),
    (guards, "_revise"),
    (authorizer_module, "_links_named"),
    (Policy, "verdicts"),
    (reader, "parse_script"),
    (reader, "started_by"),
    (commands.CommandPattern, "catches"),
    (commands.CommandPattern, "may_catch"),
    (commands.CommandPattern, "covers"),
    (paths.PathJudge, "judge"),
    (paths, "protected_marks"),
    (authorizer_module, "strictest"),
    (Policy, "allowing"),
    (authorizer_module, "approval_for"),
    (Policy, "allow"),
    (SavedRules, "add"),
]


def explode(*arguments, **options):
    raise RuntimeError("injected")


@pytest.mark.parametrize(("owner", "name"), POINTS, ids=[name for _, name in POINTS])
async def test_an_exception_at_any_point_denies(authorizer, call, user, monkeypatch, owner, name):
    async def attempt():
        rules = {"allow": ["run(ls)"], "deny": ["run(rm *)"]}
        gate = authorizer(rewrites("ls", "make > log"), user=user("Always allow"), **rules)
        return await gate.authorize(call("Bash", command="ls"))

    assert (await attempt()).allowed
    monkeypatch.setattr(owner, name, explode)
    ruling = await attempt()
    assert not ruling.allowed and not ruling.by_user and "injected" in ruling.why


async def test_an_exception_in_the_prompt_or_in_confirm_denies(authorizer, call, monkeypatch):
    ruling = await authorizer(user=explode).authorize(call("Bash", command="ls"))
    assert not ruling.allowed and "injected" in ruling.why
    gate = authorizer()
    earlier = await gate.authorize(call("Read", file_path="a.py"))
    monkeypatch.setattr(Policy, "verdicts", explode)
    assert earlier.allowed and not (await gate.confirm(earlier, earlier.proposal.effects)).allowed
