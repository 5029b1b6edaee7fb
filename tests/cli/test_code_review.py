"""`tandem review`, and what becomes of its findings and of a failed `verify`'s."""

import subprocess
import sys

import pytest

from kit.acp_client import Client
from kit.model import Call, Failure
from kit.world import bash, edit, numbered, write

SOURCE = numbered(20)
CHANGED = SOURCE.replace("line_15 ", "fifteen ")


def finding(line=15, message="It is misnamed.", path="a.py", **more):
    return Call("Finding", file_path=path, line=line, message=message, **more)


def git(world, line):
    identity = 'git() { command git -c user.name=a -c user.email=a@example.invalid "$@"; }; '
    subprocess.run(["sh", "-ec", identity + line], cwd=world.root, env=world.env, check=True)


@pytest.fixture
def changed(world):
    world.save("a.py", SOURCE)
    git(world, "git init -qb main; git add .; git commit -qm base")
    world.save("a.py", CHANGED)


@pytest.fixture
def reviewed(world, changed):
    world.model.play([finding(), finding(3, "Two\nlines.", severity="error")], "Checked.")
    return world.cli("review")


def open_lines(world, *chat):
    return [each["line"] for each in world.cli("findings", *chat, "--json").lines[0]]


def test_findings_are_lines_for_a_quickfix_list(world, reviewed):
    assert reviewed.out == b"a.py:3: error: Two lines.\na.py:15: warning: It is misnamed.\n"
    assert reviewed.code == 0
    assert "+fifteen" in world.model.requests[0].text
    assert b"Checked." in (shown := world.cli("show").out) and b"It is misnamed." in shown


def test_a_finding_at_no_such_place_is_refused(world, changed):
    world.save(".env", "A=1\n")
    world.model.play([finding(21), finding(0), finding(1, path="b.py"), finding(1, path=".env")])
    events = world.cli("review", "--json").lines
    assert [each["ok"] for each in events if each["type"] == "tool_ended"] == [False] * 4
    assert "has 20 lines" in world.result(0)


def test_a_branch_is_reviewed_from_where_it_forked(world, changed):
    git(world, "git checkout -qb work; git commit -qam one; git checkout -q main")
    world.save("later.py", "on_main = 1\n")
    git(world, "git add .; git commit -qm two; git checkout -q work")
    assert "nothing to review" in world.cli("review").err
    assert world.cli("review", "--base", "nowhere").code == 2
    world.save("new.py", "untracked = 1\n")
    world.model.play(finding())
    [event] = [e for e in world.cli("review", "--base", "main", "--json").lines if "severity" in e]
    assert (event["type"], event["path"], event["line"]) == ("finding", "a.py", 15)
    told = world.model.requests[0].text
    assert "+fifteen" in told and "+untracked" in told and "on_main" not in told


def test_the_diff_has_no_secret_and_no_line_ends_that_git_converts(world, changed):
    git(world, "git config core.autocrlf true")
    world.save("a.py", "\ufeff" + CHANGED.replace("\n", "\r\n"))
    world.save(".env", "PASSWORD=hunter2\n")
    done = world.cli("review")
    told = world.model.requests[0].text
    assert "+fifteen" in told and "line_2 " not in told and "hunter2" not in told
    assert "cannot read it: .env" in done.err


def test_a_review_of_the_stage_is_apart_from_the_chats_history(world):
    world.model.play(write("a.py", SOURCE), "Trust me.", finding(), "Private thoughts.")
    world.cli("run", "Write it.")
    world.cli("comment", "--file", "a.py", "--line", "2", "Shorter.")
    world.cli("review")
    review = world.model.requests[2].text
    assert "+line_15" in review
    assert not any(each in review for each in ("Write it.", "Trust me.", "Shorter."))
    world.cli("run", "--chat", "last", "Go on.")
    before, after = world.model.requests[1], world.model.requests[4]
    assert after.messages[: len(before.messages)] == before.messages
    assert "Private thoughts." not in after.text and "Finding" not in after.tools
    assert all(each in after.text for each in ("It is misnamed.", "Shorter.", "line_2 "))


def test_a_reviewer_runs_the_change_and_cannot_alter_it(world, sandboxed, changed):
    world.model.play([bash("grep -c fifteen a.py; echo x >> a.py"), write("b.py", "")])
    world.cli("review")
    assert world.result(0).startswith("1\n")
    assert world.cli("diff").out == b"" and world.text("a.py") == CHANGED


def test_findings_follow_their_lines_and_go_with_them(world, reviewed):
    world.save("a.py", "if True:\n" + CHANGED.replace("fifteen", "    fifteen"))
    assert open_lines(world) == [4, 16]
    world.save("a.py", SOURCE)
    assert open_lines(world) == [3]
    assert world.cli("dismiss", "7").code == 1
    assert world.cli("dismiss", "2").code == 0
    world.save("a.py", CHANGED)
    assert open_lines(world) == [15]


def test_a_fix_on_another_line_closes_the_finding_once_it_is_applied(world, reviewed):
    world.model.play(edit("a.py", "line_19 ", "guard "))
    assert b"+guard" in world.cli("fix", "1").out
    assert "Fix finding 1 (a.py:15)." in world.model.requests[2].text
    assert "It is misnamed." in world.model.requests[2].text
    assert open_lines(world) == [3, 15]
    world.cli("apply")
    assert open_lines(world) == [3]
    world.cli("undo")
    assert open_lines(world) == [3, 15]


def test_a_fix_of_all_leaves_the_finding_that_it_skipped(world, reviewed):
    world.model.play(edit("a.py", "line_3 ", "mended "))
    world.cli("fix")
    world.cli("apply")
    assert open_lines(world) == [15]


def test_a_later_review_replaces_the_findings_and_a_rewind_has_them(world, reviewed):
    world.model.play(finding(9))
    assert world.cli("review").out.startswith(b"a.py:9:")
    assert open_lines(world) == [9]
    [rewound] = world.cli("rewind", "--run", "2", "--json").lines
    assert open_lines(world, rewound["chat"]) == [3, 15]


def test_a_review_that_failed_is_resumed_as_a_review(world, changed):
    world.model.play(Failure(401, "No."), finding())
    assert world.cli("review").code == 1
    assert world.cli("resume").out == b"a.py:15: warning: It is misnamed.\n"


def test_an_acp_client_reviews_and_fixes(world, changed):
    world.model.play(finding(), "Checked.", edit("a.py", "fifteen", "line_15"))
    client = Client(world)
    client.new()
    client.prompt("/code-review")
    assert "a.py:15: warning: It is misnamed." in str(client.updates)
    client.prompt("/fix-findings")
    client.close()
    assert "Fix finding 1" in world.model.requests[2].text


@pytest.mark.parametrize("runner", ["unittest", "pytest", "pytest --tb=short"])
def test_a_failed_verify_leaves_findings_until_it_passes(world, sandboxed, runner):
    world.save("shop.py", "def tax():\n    return 1 // 1\n")
    test = "import unittest, shop\nclass T(unittest.TestCase):\n    def test(self): shop.tax()\n"
    world.save("test_shop.py", test)
    world.configure(verify=f"{sys.executable} -B -m {runner}")
    world.model.play(write("notes.txt", "x\n"))
    world.cli("run", "Go.")
    world.save("shop.py", "def tax():\n    return 1 // 0\n")
    failed = world.spawn("verify")  # `cli` would take the tests' traceback for Tandem's
    assert b"shop.py:2: error: Zero" in failed.communicate()[1] and failed.returncode == 3
    found = world.cli("findings", "--json").lines[0]
    assert [(each["path"], each["line"]) for each in found] == [("shop.py", 2), ("test_shop.py", 3)]
    assert all(each["message"].startswith("ZeroDivisionError: ") for each in found)
    world.save("shop.py", "def tax():\n    return 1 // 1\n")
    assert world.cli("verify").code == 0
    assert open_lines(world) == []


OUTPUTS = {
    "go test": (
        "--- FAIL: TestSum (0.00s)\n    a_test.go:2: got 3\nFAIL\nFAIL\texample.com/m/cart\t0.1s",
        "cart/a_test.go:2: error: got 3",
    ),
    "go build": ("# m\n./a_test.go:2:5: undefined: x", "a_test.go:2: error: undefined: x"),
    "go panic": (
        "panic: boom\n\ngoroutine 1:\nm.f()\n\tROOT/cart/a_test.go:2 +0x1d",
        "cart/a_test.go:2: error: panic: boom",
    ),
    "rustc": (
        "error[E0308]: mismatched types\n --> src/lib.rs:2:5\n  |",
        "crate/src/lib.rs:2: error: error[E0308]: mismatched types",
    ),
    "rust panic": (
        "thread 'a' panicked at crate/src/lib.rs:2:5:\nassertion failed: ok",
        "crate/src/lib.rs:2: error: assertion failed: ok",
    ),
    "node": (
        "TypeError: no f\n    at g (file://ROOT/my%20app.ts:2:9)\n    at h (node:internal/a:2:1)",
        "my app.ts:2: error: TypeError: no f",
    ),
    "node --test": (
        "not ok 1\n  error: '1 == 2'\n  stack: |-\n    T.<anonymous> (ROOT/my app.ts:2:4)\n  ...",
        "my app.ts:2: error: 1 == 2",
    ),
    "tsc": ("my app.ts(2,7): error TS2322: Bad.", "my app.ts:2: error: error TS2322: Bad."),
    "gcc": (
        "a.c:2:3: warning: unused x\n/usr/include/stdio.h:2:1: note: y",
        "a.c:2: warning: unused x",
    ),
    "assert": (
        "t: a.c:2: main: Assertion `x' failed.",
        "a.c:2: error: main: Assertion `x' failed.",
    ),
    "no such line": ("a.c:99: error: x\nb.c:1: error: y", ""),
}


@pytest.mark.parametrize(("output", "expected"), OUTPUTS.values(), ids=OUTPUTS)
def test_the_places_in_each_tools_output(world, sandboxed, output, expected):
    for name in ("a_test.go", "cart/a_test.go", "crate/src/lib.rs", "my app.ts", "a.c"):
        world.save(name, "one\ntwo\n")
    world.save("output", output.replace("ROOT", str(world.root)) + "\n")
    world.model.play(write("notes.txt", "x\n"))
    world.cli("run", "Go.", "--verify", "cat output; false")
    assert world.cli("findings").out.decode() == (expected and f"{expected} [1]\n")


def test_the_best_attempt_at_a_fix_closes_the_finding(world, sandboxed, reviewed):
    world.configure(attempts=2)
    guard = edit("a.py", "line_19 ", "guard ")
    world.model.otherwise = lambda request: "Done." if request.results else guard
    assert b"+guard" in world.cli("fix", "1").out
    world.cli("apply")
    assert open_lines(world) == [3]
