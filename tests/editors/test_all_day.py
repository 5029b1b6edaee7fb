"""Each editor with several chats, two languages, a second server and a restart."""

import re

import pytest

from editors.drivers import Emacs, Helix, Neovim
from kit.model import Call
from kit.world import edit, numbered

only_emacs = pytest.mark.parametrize("editor", [Emacs], ids=["emacs"], indirect=True)
only_neovim = pytest.mark.parametrize("editor", [Neovim], ids=["neovim"], indirect=True)
only_helix = pytest.mark.parametrize("editor", [Helix], ids=["helix"], indirect=True)


def test_two_chats_in_two_languages_outlast_a_restart(editor, user, model):
    user.configure(".config/tandem/config.toml", 'apply = "never"\n')
    user.write("a.py", numbered(12) + "totl\n")
    user.write("b.js", "let b = 1;\n")
    editor.use_pylsp()
    editor.open("a.py")
    editor.see(editor.error_mark)
    model.play([edit("a.py", "line_2 ", "early "), edit("a.py", "line_9 ", "late ")], "Renamed.")
    editor.prompt("rename")
    editor.see("Renamed.")

    editor.visit("b.js")
    editor.open_chat()
    editor.see("## Reply")
    editor.act("start a new chat")
    empty_page = re.compile(r"# Tandem chat .*\n.*\n.*## Reply")
    editor.until(lambda: empty_page.search(editor.screen()), "for the new chat's page")
    model.play(edit("b.js", "1", "2"), "Doubled.")
    editor.start_typing()
    editor.type(r"double 100% of \d+")
    editor.stop_typing()
    editor.act("send")
    editor.see("Doubled.")
    assert r"double 100% of \d+" in model.requests[-1].text[-60:]

    editor.terminal.hang_up()
    editor.launch("a.py")
    # Helix clears its status line when pylsp ends a check, so no message is awaited during one.
    editor.see(editor.error_mark)
    editor.visit("b.js")
    editor.act("apply this file's edits · “double 100%")
    editor.see("Unsaved: b.js")
    editor.visit("a.py")
    editor.go_to_line(9)
    editor.act("apply this hunk")
    editor.see_no("line_9 ")
    if not isinstance(editor, Helix):  # the edit starts a check
        editor.see("Unsaved: a.py")
    editor.save_all()
    editor.until(lambda: "late " in (user.read("a.py") or ""), "for the file to be saved")
    assert "early" not in user.read("a.py")


@pytest.mark.parametrize("target", ["b.py", "new/b.py"])
def test_a_moved_files_buffer_moves_with_it(editor, user, model, target):
    user.write("a.py", numbered(5))
    move = Call("Move", source="a.py", destination=target)
    model.play(move, edit(target, "line_2 ", "second "), "Moved.")
    editor.open("a.py")
    editor.start_line("bottom")
    editor.type("typed = 1\r")
    editor.stop_typing()
    editor.prompt("move it")
    editor.see("Tandem changed")
    editor.choose("Apply")
    editor.see("Applied the edits", "second ")
    editor.save()
    editor.until(lambda: "second" in (user.read(target) or ""), "for the file to be saved")
    assert user.read("a.py") is None and "typed = 1" in user.read(target)

    editor.act("undo")
    editor.see("Undid", "line_2 ")
    editor.save()
    editor.until(lambda: "line_2 " in (user.read("a.py") or ""), "for the file to be saved")
    assert user.read(target) is None and "typed = 1" in user.read("a.py")


@only_helix
def test_helix_with_two_roots_in_one_repository(editor, user, model):
    (user.project / "api").mkdir()
    for name in ("api/pyproject.toml", "api/srv.py", "README.md"):
        user.write(name, "# text\n")
    model.play("It is empty.")
    editor.open("api/srv.py", "README.md")
    editor.prompt("what is this")
    editor.see("It is empty.")
    editor.open_chat()
    editor.see("## Reply")
    assert f"The project is {user.project} " in model.requests[0].text


@only_emacs
def test_emacs_keeps_the_modes_own_xref_and_checks(editor, user, model):
    user.write("a.el", "'(own-function)\n" + "\n" * 60 + "(defun own-function () 'far-below)\n")
    check = (
        "(defun own-check (report &rest _) (funcall report (list (flymake-make-diagnostic"
        ' (current-buffer) 1 2 :error "own")))) (add-hook \'emacs-lisp-mode-hook (lambda ()'
        " (setq-local flymake-diagnostic-functions (list #'own-check)) (flymake-mode)))"
        f'(load "{user.project}/a.el")\n'
    )
    user.configure(".emacs.d/early-init.el", check)
    editor.open("a.el")
    editor.type(" ")
    editor.see("Flymake[1 0]")
    editor.press("C-f", "C-f", "C-f", "M-.")
    editor.see("far-below")


@only_emacs
def test_emacs_keeps_hints_while_typing_and_the_page_after_a_reconnect(editor, user, model):
    user.configure(".config/tandem/config.toml", 'apply = "never"\n')
    user.configure(
        ".emacs.d/early-init.el",
        "(with-eval-after-load 'eglot"
        ' (add-to-list \'eglot-server-programs \'(python-mode "ruff" "server")))'
        "(setq flymake-show-diagnostics-at-end-of-line t)\n",
    )
    user.install("ruff")
    user.install("rass")
    user.write("a.py", "x = 1\n")
    user.write("b.js", "let b = 1;\n")
    model.play(edit("a.py", "1", "2"), "Doubled.", "From JavaScript.", "From the page.")
    editor.open("a.py")
    editor.prompt("double it")
    editor.see("Doubled.")
    editor.start_line("top")
    editor.type("import os")
    editor.see("F401", "Tandem would write")

    editor.open_chat()
    editor.see("## Reply")
    editor.press("C-x", "o", "M-x")
    editor.type("eglot-reconnect\r")
    editor.see("Reconnected")
    editor.visit("b.js")
    editor.press("C-c", "t", "s")
    editor.type("and then?\r")
    editor.see("From JavaScript.", "In all: 3 model calls")
    editor.press("C-x", "o", "M->")
    editor.type("and now?")
    editor.act("send ·")
    editor.see("From the page.")
    editor.press("C-x", "b")
    editor.type("*Messages*\r")
    editor.press("C-x", "C-w")
    editor.type(f"{user.project}/messages\r")
    messages = editor.until(lambda: user.read("messages"), "for Emacs's messages")
    assert "Reconnected" in messages and not re.search("error|ruff.*:", messages, re.I), messages


@only_emacs
def test_emacs_takes_no_other_file_for_a_chats_page(editor, user, model):
    notes = user.home / "tandem/chats/notes.txt"
    notes.parent.mkdir(parents=True)
    notes.write_text("saved\n")
    user.write("a.py", "x = 1\n")
    editor.open(notes, "a.py")  # a server that starts looks for open pages
    editor.press("C-x", "o")
    editor.type("typed and ")
    editor.save_all()
    editor.until(lambda: "typed" in notes.read_text(), "for it to be saved")


@only_neovim
def test_neovim_sends_the_range_of_a_follow_up(editor, user, model):
    user.write("a.py", numbered(12))
    editor.open("a.py")
    model.play("Hello.", "Seen.")
    editor.prompt("greet")
    editor.see("Hello.")
    editor.type(":5,6Tandem! look\r")
    editor.see("Seen.")
    assert "line_5 " in model.requests[-1].text and "line_7 " not in model.requests[-1].text
