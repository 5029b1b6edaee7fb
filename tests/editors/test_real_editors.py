"""Neovim, Helix and Emacs, each with just the config that `tandem setup` prints."""

import re
import threading

import pytest

from editors.drivers import Emacs
from editors.terminal import PATIENCE_SECONDS
from kit.model import Call

SOURCE = "limit = 4\n\n\nprint(limit)\n"


def edit(old, new):
    return Call("Edit", file_path="a.py", old_string=old, new_string=new)


class Held:
    """A step of the model's that waits for the test."""

    def __init__(self, step):
        self._step, self.reached, self._released = step, threading.Event(), threading.Event()

    def __call__(self, request):
        self.reached.set()
        assert self._released.wait(PATIENCE_SECONDS)
        return self._step

    def release(self):
        self._released.set()


def test_from_a_comment_to_an_edit_and_back(editor, user, model):
    user.write("a.py", SOURCE)
    held = Held(edit('"🎉", 4', '"🎉", 8'))
    model.play(Call("Bash", command="echo approved; sleep 0", network=True), held, "I doubled it.")
    editor.open("a.py")
    editor.start_line("top")
    editor.type('party = "🎉", 4  # tandem: double this')
    editor.stop_typing()

    editor.act("“double this”")
    editor.see("echo approved")
    editor.choose("Allow once")
    editor.until(held.reached.is_set, "for the command to run")
    assert "approved" in model.requests[1].results[0]
    assert 'party = "🎉", 4' in model.requests[0].text

    editor.start_line("bottom")
    editor.type("typed = ")
    editor.see("typed =")
    held.release()
    editor.until(lambda: re.search("Tandem changed|edits are ready", editor.screen()), "for news")
    editor.type("2")  # a prompt would take this for its second choice
    editor.see("typed = 2")
    editor.stop_typing()

    editor.act("Apply")
    editor.see("Applied the edits")
    assert user.read("a.py") == SOURCE
    assert saved(editor, "8") == f'party = "🎉", 8\n{SOURCE}typed = 2\n'

    editor.act("undo")
    editor.see(", 4")
    assert saved(editor, ", 4") == f'party = "🎉", 4\n{SOURCE}typed = 2\n'


def test_the_diff_is_read_in_peace_and_files_come_and_go(editor, user, model):
    user.write("a.py", SOURCE)
    user.write("old.py", "old = 1\n")
    changes = [
        edit("4", "8"),
        Call("Write", file_path="new.py", content="new = 1\n"),
        Call("Delete", file_path="old.py"),
    ]
    model.play(changes, "All tidied up.")
    editor.open("a.py")
    editor.prompt("tidy up")
    editor.see("Tandem changed", "All tidied up.")

    editor.choose("Show diff")
    editor.see("+limit = 8", "Review them with a code action")
    editor.act("Apply")
    editor.see("Applied the edits")
    assert (user.read("new.py"), user.read("old.py")) == ("new = 1\n", None)

    editor.act("undo")
    editor.until(lambda: user.read("old.py") and not user.read("new.py"), "for the undo")
    assert user.read("old.py") == "old = 1\n"


def test_an_open_file_is_deleted_and_comes_back(editor, user, model):
    user.write("a.py", SOURCE)
    model.play(Call("Delete", file_path="a.py"), "It was unused.")
    editor.open("a.py")
    editor.prompt("remove it")
    editor.see("Tandem changed")
    editor.choose("Apply")
    editor.see("Applied the edits")
    assert user.read("a.py") is None

    editor.open_chat()
    editor.see("## Reply")
    editor.act("undo")
    editor.until(lambda: user.read("a.py") == SOURCE, "for the file")


def test_fixing_what_another_server_reports(editor, user, model):
    user.write("a.py", "totl\n")
    model.play("It is a typo.")
    editor.use_pylsp()
    editor.open("a.py")
    editor.see(editor.error_mark)
    editor.act("fix “undefined name")
    editor.see("It is a typo.")
    assert "pyflakes reports at line 1: “undefined name 'totl'”" in model.requests[0].text


def test_talking_on_the_chat_page(editor, user, model):
    user.write("a.py", SOURCE)
    model.play(
        "It has two parts:\n\n- a limit\n- a print", Call("Ask", question="Which?"), "Noted."
    )
    editor.open("a.py")
    editor.prompt("what is this")
    editor.see("## Reply")

    for words, reply in [("tell me more", "## Question"), ("the first one", "Noted.")]:
        editor.start_typing()
        editor.type(words)
        editor.stop_typing()
        editor.act("send")
        editor.see(reply)
    assert "tell me more" in model.requests[1].text
    assert "the first one" in model.requests[2].results[0]
    assert "tell me more" not in model.requests[2].results[0]

    editor.see("In all: 3 model calls")
    editor.close_window()
    assert page_on_disk(editor, "Noted.").count("tell me more") == 1


def test_a_draft_is_typed_while_the_page_grows(editor, user, model):
    user.write("a.py", SOURCE)
    draft, typed = (
        "the quick brown fox jumps over the lazy dog, and quickly back",
        threading.Event(),
    )

    def search_on(request):
        search = Call("Grep", pattern=f"limit|{len(model.requests)}")
        return "All searched." if typed.wait(0.3) else search

    model.otherwise = search_on
    editor.open("a.py")
    editor.prompt("search")
    editor.until(lambda: model.requests, "for the run")
    editor.open_chat()
    editor.see("## Reply")

    editor.start_typing()
    for key in draft:
        editor.type(key)
    editor.stop_typing()
    typed.set()
    editor.see("*done")
    editor.close_window()
    page = page_on_disk(editor, "All searched.")
    assert page.count("## Reply") == 1
    assert page.partition("-->\n")[2].strip() == draft


@pytest.mark.parametrize("editor", [Emacs], ids=["emacs"], indirect=True)
def test_an_edit_finds_its_line_below_typing_that_is_held_back(editor, user, model):
    user.write("a.py", SOURCE)
    user.configure(".config/tandem/config.toml", 'apply = "auto"\n')
    user.configure(".emacs.d/early-init.el", "(setq eglot-send-changes-idle-time 600)")
    held = Held("Doubled.")
    model.play(edit("4", "8"), held)
    editor.open("a.py")
    editor.prompt("double it")
    editor.until(held.reached.is_set, "for the edit")
    editor.start_line("top")
    editor.type("other = 5")
    editor.see("other = 5")

    held.release()
    editor.see("Doubled.")
    assert saved(editor, "other") == "other = 5\n" + SOURCE.replace("4", "8")


def page_on_disk(editor, latest):
    (page,) = editor.user.home.glob(".local/state/tandem/chats/*/chat.md")
    editor.until(lambda: latest in page.read_text("utf-8"), "for the page's file to catch up")
    return page.read_text("utf-8")


def saved(editor, text):
    editor.save()
    editor.until(lambda: text in (editor.user.read("a.py") or ""), "for the file to be saved")
    return editor.user.read("a.py")
