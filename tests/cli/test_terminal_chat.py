"""`tandem`, on a real terminal."""

import base64
import re
import sys
import threading
import time

import pytest

from editors.terminal import Chat
from kit.model import Call, Reply
from kit.world import KEY, bash, edit, eventually, numbered, write

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg"
    "=="
)


@pytest.fixture
def chat(world):
    with Chat(world.root, world.env) as terminal:
        yield terminal


def held(step):
    """A step of the model's, and the function that lets it go on."""
    released = threading.Event()
    return (lambda request: released.wait(60) and step), released.set


def test_a_conversation_with_a_steer_and_a_review(world, chat):
    world.save("a.py", "x = 1\n")
    world.configure(context_window=10_000)
    step, release = held(edit("a.py", "1", "2"))
    todo = Call("Todo", todos=[{"content": "Double x", "status": "in_progress"}])
    answer = "<think>It is small.</think># Result\n\nI **doubled** it:\n\n```python\nx = 2\n```\n"
    world.model.play(todo, step, answer)
    chat.launch()
    chat.send("Double it.")
    chat.see("▸ Double x", "Thinking (step 2)", "openai/mock · mode auto · context ")
    chat.send("Use tabs.")
    chat.see("queued: Use tabs.")
    release()
    chat.see("✓ Edit a.py", "It is small.", "I doubled it:", "+x = 2", "1 staged")
    assert "Use tabs." in world.model.requests[2].text and "```" not in chat.screen()
    coloured = chat.screen(colours=True)
    assert re.search(r"\x1b\[[\d;]*m2", coloured) and re.search(r"\[32m\+x = 2", coloured)

    chat.pick("Apply")
    chat.see("Applied the edits to a.py")
    assert world.text("a.py") == "x = 2\n"
    for command, said in [
        ("/undo", "Undid"),
        ("/restore", "staged again"),
        ("/discard", "Discarded"),
    ]:
        chat.send(command)
        chat.see(said)
    assert world.text("a.py") == "x = 1\n"
    chat.send("/quit")
    chat.see("tandem chat ", "exit 0")


def test_keys_that_were_meant_for_the_draft_answer_no_approval(world, no_sandbox, chat):
    step, release = held(bash("touch ran"))
    world.model.play(step, bash("touch second"))
    chat.launch()
    chat.send("Run it.")
    chat.type("2")
    chat.see("> 2")
    release()
    chat.see("wants to run: touch ran")
    time.sleep(0.6)
    chat.press("Enter")
    chat.see("it is no answer")
    chat.press("Enter", "y", "Up", "Down", "C-c", "Enter")
    chat.send("2 spaces, please")
    chat.see("queued: 2 spaces, please", "wants to run: touch ran")
    assert not (world.root / "ran").exists()

    chat.send("1: use mkdir")
    chat.see("wants to run: touch second")
    assert "use mkdir" in world.result(0)
    chat.type("half a thought")
    chat.press("BTab", "Down", "Enter")
    eventually((world.root / "second").exists)
    chat.see("> half a thought")


def test_escape_stops_the_run_and_the_review_takes_a_hunk(world, chat):
    world.save("a.py", numbered(30))
    edits = [edit("a.py", "line_3 ", "third "), edit("a.py", "line_25 ", "late ")]
    world.model.play([*edits, write("b.py", "b = 1\n")], Reply("Next, I", stall=60))
    chat.launch(rows=50)
    chat.send("Rename them.")
    chat.see("Next, I")
    chat.press("Escape")
    chat.see("cancelled")
    chat.pick("Pick files and hunks")
    chat.pick("Go through its hunks")
    for title, choice in [
        ("Hunk 1 of 2", "Discard"),
        ("Hunk 2 of 2", "Apply"),
        ("File 2 of 2", "Keep"),
    ]:
        chat.see(title)
        chat.pick(choice)
    chat.see_no("File 2 of 2")
    assert world.text("a.py") == numbered(30).replace("line_25 ", "late ")
    assert b"b.py" in world.cli("diff").out


def test_comments_on_hunks_are_sent_together(world, chat):
    world.save("a.py", numbered(30))
    world.model.play([edit("a.py", "line_3 ", "early "), edit("a.py", "line_25 ", "late ")], "Ok.")
    chat.launch()
    chat.send("Go.")
    chat.pick("Pick files and hunks")
    chat.pick("Go through its hunks")
    for number, comment in enumerate(["Why early?", "26: And this."], 1):
        chat.see(f"Hunk {number} of 2")
        chat.pick("Comment on it")
        chat.see("Your comment on a.py")
        chat.send(comment)
        chat.see(f"Hunk {number} of 2")
        chat.pick("Keep")
    chat.pick("Send now")
    chat.until(lambda: len(world.model.requests) == 3, "for the request")
    told = world.model.requests[2].text
    assert "line 3, which reads:\nearly" in told and "Why early?" in told
    assert "line 26, which reads:\nline_26" in told and "And this." in told


def test_the_draft_has_lines_paste_history_an_editor_and_completion(world, chat):
    world.save("src/cart_total.py", "")
    world.save("shot.png", PIXEL)
    world.save(".claude/commands/greet.md", "---\ndescription: Say hello\n---\nGreet $ARGUMENTS.")
    world.env["EDITOR"] = "sed -i s/draft/edited/"
    chat.launch()

    def sent(count):
        chat.until(lambda: len(world.model.requests) == count, "for the request")
        chat.until_idle()
        return world.model.requests[-1]

    chat.type("one")
    chat.press("C-j")
    chat.paste(f"two\nthree {KEY}")
    chat.press("Enter")
    assert "one\ntwo\nthree" in sent(1).text
    chat.type("a draft of @cart")
    chat.see("src/cart_total.py")
    chat.press("Tab", "C-g")
    chat.see("a edited of @src/cart_total.py")
    chat.send(" and @shot.png")
    assert base64.b64encode(PIXEL).decode() in str(sent(2).body)
    chat.type("/gre")
    chat.see("Say hello")
    chat.press("Tab")
    chat.send(" Ada")
    assert "Greet Ada." in sent(3).text
    chat.press("Up", "Up", "Up")
    chat.see("> one\n  two")
    [history] = world.state.rglob("input-history")
    assert "three" in history.read_text() and KEY not in history.read_text()


def test_escape_codes_are_shown_at_60_columns_without_colour_and_after_a_resize(world, chat):
    world.env["NO_COLOR"] = "1"
    world.save("a.py", "x = 1\n")
    words = "\x1b[2J\x1b]0;owned\x07 <div> &#x202e; " + "many words " * 20 + "END"
    world.model.play(edit("a.py", "1", "'\x1b[31m'"), words, "short " * 15 + "FINISH")
    chat.launch(columns=60, rows=40)
    chat.send("Go.")
    chat.see("> Go.", r"\x1b[2J\x1b]0;owned\x07 <div> \u202e", r"+x = '\x1b[31m'", "END", "Discard")
    assert not re.search(r"\x1b\[[\d;]*(3[0-8]|9[0-7])[\d;]*m", chat.screen(colours=True))
    chat.resize(120)
    chat.send("Again.")
    chat.see("short " * 15 + "FINISH")
    chat.until(lambda: chat.screen().count("· /help") == 1, "for one status line")


def test_a_plan_a_question_and_a_rewind(world, chat):
    ask = Call("Ask", question="Which name?", options=["a.py", "b.py"])
    world.model.play("1. Write the file.", ask, write("b.py", "b = 1\n"), "Written.")
    chat.launch(rows=50)
    chat.send("/plan Add a file.")
    chat.see("mode plan")
    chat.pick("Carry it out")
    chat.pick("b.py")
    chat.see("mode auto", "Written.")
    chat.pick("Apply")
    chat.see("Applied")
    assert world.result(1) == "The user answered: b.py"

    chat.send("/rewind")
    chat.pick("Run 1: Add a file.")
    chat.pick("Before it")
    chat.see("is as things stood before run 1")
    chat.until(lambda: re.search(r"> Add a file.\n.*/help", chat.screen()), "for the draft")
    chat.press("C-c")
    chat.send("/apply")
    eventually(lambda: world.text("b.py") is None)


def test_attempts_models_jobs_and_other_chats(world, chat, sandboxed):
    world.configure(attempt_models=["openai/long", "openai/short"])
    texts = {"long": "1\n2\n", "short": "1\n"}

    def play(request):
        is_first = request.messages[-1]["role"] == "user"
        return write("a.py", texts[request.body["model"]]) if is_first else "Done."

    world.model.otherwise = play
    chat.launch(rows=60)
    chat.send("/attempts 2 Write it.")
    chat.see("attempt 2 is the best", "Discard")
    chat.send("/attempts")
    chat.pick("Attempt 1 (openai/long)")
    chat.see("Staged: a.py (+2 -0)")

    chat.send("/new")
    chat.send("/model openai/other")
    chat.send("/mode careless")
    chat.see("openai/other ·", "mode: ")
    world.model.play(bash("echo listening; sleep 100", run_in_background=True), "It runs.")
    chat.send("Serve it.")
    chat.see("It runs.", "job 1: echo listening")
    assert world.model.requests[-1].body["model"] == "other"
    chat.send("/jobs 1")
    chat.see("\nlistening")
    chat.send("/jobs stop 1")
    chat.see_no("job 1: echo")

    chat.send("/chats")
    chat.see("Go to", "Serve it.", "Write it. (1 staged)")
    chat.press("Down", "Enter")
    chat.see("Staged: a.py (+1 -0)")


def test_a_chat_goes_on_from_an_earlier_one_and_needs_a_terminal(world, chat):
    world.model.play("Otters swim.")
    world.cli("run", "Tell me of otters.")
    chat.launch("chat", "last")
    chat.see("> Tell me of otters.", "Otters swim.")
    chat.press("C-d")
    chat.see("exit 0")
    assert world.cli().code == 2 and "needs a terminal" in world.cli("chat").err


def test_a_plan_is_carried_out_in_the_mode_from_before_it(world, chat):
    world.model.play("1. Write the file.", write("b.py", "b = 1\n"))
    chat.launch()
    chat.send("/mode ask")
    chat.send("/plan Add a file.")
    chat.pick("Carry it out")
    chat.see("Allow once", "mode ask")


def test_an_approval_that_is_higher_than_the_terminal_is_printed_whole(world, no_sandbox, chat):
    world.model.play(bash("touch first; echo " + "and more words " * 100))
    chat.launch(columns=60, rows=20)
    chat.send("Run it.")
    chat.see("Allow once", "touch first", "printed above")
    assert "".join(chat.screen(scrollback=True).split()).count("andmorewords") >= 100


def test_a_jobs_link_stays_in_sight(world, chat):
    world.configure(permissions={"allow": ["run(*)"]})
    serve = f"'{sys.executable}' -m http.server 0 -b 127.0.0.1"
    world.model.play(bash(serve, run_in_background=True), "Serving.")
    chat.launch()
    chat.send("Serve it.")
    chat.see("Job 1 serves http://localhost:", "job 1: http://localhost:")


def test_a_job_stays_in_sight_after_a_switch_and_its_failure_is_shown(world, no_sandbox, chat):
    world.configure(permissions={"allow": ["run(*)"]})
    job = bash("until test -e stop; do sleep 0.1; done; exit 3", run_in_background=True)
    world.model.play(job, "It runs.")
    chat.launch()
    chat.send("Serve it.")
    chat.see("It runs.")
    chat.until_idle()
    chat.send("/new")
    chat.see_no("job 1: until")
    chat.send("/chats last")
    chat.see("job 1: until")
    world.save("stop", "")
    chat.see("✗ Job 1 ended with exit code 3")


def test_an_approval_shows_its_diff_and_a_commands_lines(world, no_sandbox, chat):
    world.model.play([write("a.py", "x = 1\n"), bash("cat <<'EOF' | wc -l > n\none\nEOF")])
    chat.launch()
    chat.send("Run it.")
    chat.see("+x = 1", "│ one", "Waiting for your approval")


@pytest.mark.usefixtures("no_sandbox")
def test_what_a_command_changed_on_disk_is_shown(world, no_sandbox, chat):
    world.configure(permissions={"allow": ["run(*)"]})
    world.model.play(bash("echo made > out.txt"))
    chat.launch()
    chat.send("Run it.")
    chat.see("Already on the disk", "+made")
