import json
import os
import pty
import re
import select
import signal
import subprocess
import time

import pytest

from kit.model import Call, Failure, Reply
from kit.world import bash, edit, eventually, read, write


def test_a_run_prints_a_patch_and_later_commands_work_on_its_chat(world):
    world.save("a.py", b"caf\xe9 = 1\r\n")
    answer = "Fixed \x1b[2J [bold]it[/bold]."
    world.model.play(read("a.py"), [edit("a.py", "1", "2"), write("new/b.py", "b\n")], answer)
    run = world.cli("run", "-", stdin="\ufeffFix it.\r\n".encode())
    assert run.code == 0 and run.err.count("Fixed \\x1b[2J [bold]it[/bold].") == 1
    assert world.model.requests[0].text.endswith("\nFix it.\n")
    subprocess.run(["git", "apply", "--check"], input=run.out, cwd=world.root, check=True)
    assert world.cli("diff").out == run.out and world.text("new/b.py") is None

    [chat] = world.cli("chats", "--json").lines
    assert (chat["title"], chat["reason"], chat["staged"]) == ("Fix it.", "done", 2)
    shown = world.cli("show", chat["chat"]).out.decode()
    assert "Read `a.py`" in shown and "allowed by" in shown and "3 model calls" in shown
    assert world.cli("show", "--json").lines[-1]["type"] == "run_ended"

    assert world.cli("apply", "new/b.py").code == 0 and world.text("new/b.py") == "b\n"
    world.save("a.py", "mine\n")
    assert world.cli("apply").code == 1 and world.text("a.py") == "mine\n"
    assert world.cli("discard").code == 0 and not world.cli("diff").out
    assert world.cli("undo").code == 0 and world.text("new/b.py") is None
    assert "Deleted 0" in world.cli("delete", "--older-than", "1").err
    assert world.cli("delete", "last").code == 0 and not world.cli("chats").out
    assert not list((world.state / "chats").iterdir())


def test_a_file_that_is_not_on_disk_is_not_taken_for_a_chat(world):
    world.save("LICENSE", "MIT\n")
    new = [write(name, "x\n") for name in ("Makefile", "Dockerfile", "b.py")]
    world.model.play([*new, Call("Delete", file_path="LICENSE")])
    world.cli("run", "Go.")
    patch = world.cli("diff", "Makefile").out
    assert b"Makefile" in patch and b"b.py" not in patch
    assert world.cli("discard", "Dockerfile").code == 0
    assert world.cli("apply", "Makefile", "LICENSE").code == 0
    assert [path.name for path in world.root.iterdir()] == ["Makefile"]

    mistyped = world.cli("undo", "a1b2c3", "Makefile")
    assert mistyped.code == 2 and "no chat a1b2c3" in mistyped.err
    assert world.cli("undo", "LICENSE").code == 0
    assert (world.text("LICENSE"), world.text("Makefile")) == ("MIT\n", "x\n")


@pytest.mark.usefixtures("no_sandbox")
def test_json_tells_the_story_and_what_needs_a_yes_is_denied(world):
    world.model.play([bash("touch allowed"), bash("touch denied")], write("a.py", "a\n"))
    run = world.cli("run", "Go.", "--json", "--apply", "--allow", "run(touch allowed)")
    kinds = [event["type"] for event in run.lines]
    assert kinds[0] == "run_started" and kinds.index("run_ended") == len(kinds) - 1
    assert [e["ok"] for e in run.lines if e["type"] == "tool_ended"] == [True, False, True]
    assert run.code == 0 and run.lines[-1]["applied"]
    assert sorted(path.name for path in world.root.iterdir()) == ["a.py", "allowed"]
    assert world.cli("show").out.count(b"Done.") == 1


def test_exit_codes(world):
    world.model.play(Failure(401, "Incorrect API key"), Reply("Half", finish="length"))
    failed, parked = world.cli("run", "Go."), world.cli("run", "Go.")
    assert (failed.code, parked.code) == (1, 3) and "Incorrect API key" in failed.err
    for flags, words in [
        (["--allow", "nonsense"], "--allow"),
        (["--chat", "nope"], "no chat nope"),
        (["--schema", "missing.json"], "missing.json"),
    ]:
        refused = world.cli("run", "Go.", *flags)
        assert refused.code == 2 and words in refused.err


def test_ctrl_c_parks_and_keeps_the_stage(world):
    world.model.play(write("a.py", "a\n"), Reply("Hm", stall=60))
    process = world.spawn("run", "Go.")
    eventually(lambda: len(world.model.requests) == 2)
    process.send_signal(signal.SIGINT)
    out, _ = process.communicate(timeout=30)
    assert process.returncode == 130 and b"+a\n" in out


def test_at_a_terminal_it_asks_and_shows_a_coloured_diff(world, no_sandbox):
    world.model.play(bash("touch ran"), Call("Ask", question="Which port?"), write("a.py", "a\n"))
    world.env["TERM"] = "xterm"
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"1\n")  # typed ahead, so it must answer nothing
    process = world.spawn("run", "Go.", stdin=terminal, stdout=terminal, stderr=terminal)
    screen = b""
    for prompt, answer in [
        (b"Always allow > ", b"2\n"),
        (b"q1 > ", b"8123\n"),
        (b"Discard > ", b"apply\n"),
    ]:
        while prompt not in screen:
            screen += os.read(keyboard, 4096)
        time.sleep(0.05)
        os.write(keyboard, answer)
    assert process.wait(30) == 0
    assert (world.text("ran"), world.text("a.py")) == ("", "a\n") and "8123" in world.result(1)
    assert b"\x1b[32m+a" in screen


class AtTerminal:
    def __init__(self, world, *arguments):
        self.keyboard, terminal = pty.openpty()
        self.process = world.spawn(*arguments, stdin=terminal, stdout=terminal, stderr=terminal)
        self.screen = b""

    def wait_for(self, text):
        """Returns all that has been shown since the last wait, once the output has settled."""
        while text not in self.screen or select.select([self.keyboard], [], [], 1)[0]:
            assert select.select([self.keyboard], [], [], 30)[0], self.screen
            self.screen += os.read(self.keyboard, 4096)
        shown, self.screen = self.screen, b""
        return shown


def test_a_file_cannot_add_lines_to_its_diff(world):
    world.model.play(write("a.py", "safe()\u2028 hidden()\u2029-removed\n"))
    world.cli("run", "Go.")
    assert rb"+safe()\u2028 hidden()\u2029-removed" in AtTerminal(world, "diff").wait_for(b"safe")


def test_a_typed_line_answers_the_question_that_is_shown_last(world, no_sandbox):
    question = Call("Ask", question="Which port?", wait=False)
    world.model.play(question, bash("touch ran"), Reply("Hm", stall=60))
    terminal = AtTerminal(world, "run", "Go.", "--json")
    terminal.wait_for(b"Always allow > ")
    os.write(terminal.keyboard, b"1\n")
    assert b"Which port?" in terminal.wait_for(b"q1 > ")
    terminal.process.terminate()
    terminal.process.wait(30)


def test_attempts_ask_for_their_approvals_one_at_a_time(world, sandboxed):
    def play(request):
        return "Done." if request.results else write(request.body["model"], "x\n")

    world.configure(attempt_models=["openai/one", "openai/two"])
    world.model.otherwise = play
    terminal = AtTerminal(world, "run", "Go.", "--json", "--attempts", "2", "--mode", "ask")
    [allowed] = re.findall(rb"Attempt (\d): Tandem wants to", terminal.wait_for(b"allow > "))
    os.write(terminal.keyboard, b"2\n")
    terminal.wait_for(b"allow > ")
    os.write(terminal.keyboard, b"1\n")
    shown = terminal.wait_for(b'"type": "run_ended"')
    ended = json.loads(re.findall(rb'{"type": "run_ended".*}', shown)[0])
    assert [each["attempt"] for each in ended["attempts"] if each["changed"]] == [int(allowed)]


def test_an_approval_shows_its_diff_and_a_commands_lines(world, no_sandbox):
    world.model.play([write("a.py", "x = 1\n"), bash("sh <<'EOF'\ntouch ran\nEOF")])
    terminal = AtTerminal(world, "run", "Go.", "--json")
    shown = terminal.wait_for(b"Allow once > ").decode().splitlines()
    terminal.process.terminate()
    terminal.process.wait(30)
    assert "+x = 1" in shown
    assert "│ touch ran" in shown


@pytest.mark.usefixtures("no_sandbox")
def test_what_a_command_changed_on_disk_is_shown_but_is_no_part_of_the_patch(world, no_sandbox):
    world.model.play(bash("echo made > out.txt"))
    finished = world.cli("run", "Go.", "--allow", "run(*)")
    assert "\n+made\n" in finished.err
    assert finished.out == b""
