"""What people expect in a terminal: arguments, pipes, keys, alerts and dropped files."""

import shlex
import subprocess
import time

import pytest

from editors.terminal import TANDEM, Chat
from kit.model import Reply
from kit.world import bash, eventually, write
from tandem.cli.chat.draft import named_images
from tandem.cli.terminal.alerts import notification


@pytest.fixture
def chat(world):
    with Chat(world.root, world.env) as terminal:
        yield terminal


def test_a_prompt_as_the_argument_and_going_on_with_it(world, chat):
    world.model.play("First answer.", "Second answer.")
    chat.launch("--mode", "read", "Explain this.")
    chat.see("First answer.", "mode read")
    chat.until_idle()
    chat.hang_up()
    chat.launch("--continue", "And why?")
    chat.see("Second answer.")
    assert "Explain this." in world.model.requests[1].text


@pytest.mark.parametrize("words", [["doctr"], ["--model", "m", "run"]])
def test_one_word_is_no_prompt(world, words):
    done = world.cli(*words)
    assert done.code == 2 and words[-1] in done.err and not world.model.requests


def test_a_slip_does_not_go_to_the_model(world, chat):
    world.model.play(write("a.py", "x = 1\n"), "Done.", "It is a folder.")
    chat.launch("Add a module.")
    chat.see("2  Apply")
    time.sleep(0.6)
    chat.send("/aply")
    chat.see("Did you mean /apply?")
    chat.send("7")
    chat.see("There is no choice 7")
    assert len(world.model.requests) == 2
    chat.send("/tmp is what?")
    chat.see("It is a folder.")


@pytest.mark.parametrize("flags", [[], ["--detach"]])
def test_piped_text_is_added_to_the_prompt(world, flags):
    done = world.cli("run", "Why?", *flags, stdin="\ufeffno walrus\r\n".encode())
    assert done.code == 0
    assert "Why?\n\n```\nno walrus\n```" in eventually(lambda: world.model.requests)[0].text


def test_a_silent_pipe_is_not_waited_for(world):
    with world.spawn("run", "Why?", stdin=subprocess.PIPE) as process:
        assert process.wait(60) == 0 and b"input was not read" in process.stderr.read()


def test_no_unknown_sequence_is_esc(world, chat):
    world.model.play(Reply("Thinking.", stall=60))
    chat.launch("Start it.")
    eventually(lambda: world.model.requests)
    unknown = ["[I", "[?62;4c", "[57399u", "]11;rgb:0/0/0\x1b\\", "Oz", "z", "[27;3u"]
    for sequence in [*unknown, "[13;2u", "[27;2;13~"]:
        chat.type(f"x\x1b{sequence}")
    chat.type("end")
    chat.see("> xxxxxxxx\n  x\n  end\n", "Esc stops")
    assert not world.model.requests[0].hung_up
    chat.type("\x1b[27u")
    eventually(lambda: world.model.requests[0].hung_up)
    chat.see("/resume goes on")


def test_the_bell_and_the_title_say_when_the_user_is_needed(world, chat):
    world.model.play(bash("true", unsandboxed=True), "Done.")
    chat.launch()
    chat.count_bells()
    chat.send("Try it.")
    chat.until(lambda: chat.title() == "Tandem · needs you · Try it.", "for the title")
    chat.until(lambda: chat.bells() == 1, "for the bell")
    chat.pick("Allow once")
    chat.until(lambda: (chat.title(), chat.bells()) == ("Tandem · Try it.", 2), "for the end")


def test_a_run_sets_the_title_too_and_prints_none_of_it(world, chat):
    world.model.play(bash("true", unsandboxed=True), "Done.")
    chat.start(TANDEM, "run", "Try it.")
    chat.until(lambda: chat.title() == "Tandem · needs you · Try it.", "for the title")
    assert "Tandem ·" not in chat.screen()


def test_a_notification_passes_through_tmux():
    assert notification("Hi", {"TERM": "xterm"}) == ""
    assert notification("Hi", {"WEZTERM_PANE": "1"}) == "\x1b]9;Hi\a"
    inside = notification("Hi", {"WEZTERM_PANE": "1", "TMUX": "x"})
    assert inside == "\x1bPtmux;\x1b\x1b]9;Hi\a\x1b\\"


def test_copy_export_and_rename(world, chat):
    world.model.play("The *answer* é.")
    chat.launch("Ask it.")
    chat.see("The answer é.")
    chat.until_idle()
    chat.take_copies()
    chat.send("/copy")
    chat.until(lambda: chat.copied() == "The *answer* é.", "for the copy")
    chat.send("/rename My  own title")
    chat.send("/export notes.md")
    chat.see("Wrote ")
    assert "The *answer* é." in (world.root / "notes.md").read_text()
    assert "My own title" in world.cli("chats").out.decode()
    again = world.cli("export", "notes.md")
    assert again.code == 1 and "exists" in again.err


@pytest.mark.parametrize("name", ["a (1).png", "at 9.15\u202fAM.png", "it's [é].PNG", "a.png.png"])
def test_a_dropped_image_is_found_however_the_terminal_writes_it(tmp_path, name):
    (path := tmp_path / name).touch()
    escaped = "".join(f"\\{sign}" if sign in " ()[]'" else sign for sign in str(path))
    for dropped in (path, escaped, shlex.quote(str(path)), f'"{path}"', path.as_uri(), f"@{name}"):
        for prompt in (f"See {dropped} here.", f"看{dropped}怎么了"):
            assert named_images(prompt, [tmp_path]) == [path], prompt
    assert not named_images(f"{name}, src{path} or https://example.com{path}", [tmp_path])
