"""A review in each real editor: from a finding to its applied fix, and comments in the diff."""

import subprocess

import pytest

from editors.drivers import Neovim
from kit.model import Call
from kit.world import edit


def test_a_finding_leads_to_an_applied_fix(editor, user, model):
    user.write("a.py", "def half(n):\n    return n / 0\n")
    subprocess.run(["git", "init", "-q"], cwd=user.project, env=user.environment, check=True)
    found = Call("Finding", file_path="a.py", line=2, severity="error", message="Divides by zero.")
    model.play(found, "Checked.", edit("a.py", "/ 0", "/ 2"), "Fixed.")
    editor.open("a.py")
    editor.review()
    editor.see("1 finding: a.py:2.", editor.error_mark)
    editor.go_to_line(2)
    editor.act("fix “Divides by zero.”")
    editor.choose("Apply")
    editor.see("n / 2")
    editor.see_no(editor.error_mark)
    assert "Divides by zero." in model.requests[2].text


def test_a_line_typed_into_the_diff_is_a_comment(editor, user, model):
    user.write("a.py", "x = 1\n")
    model.play(edit("a.py", "1", "2"), "Done.", "Noted.")
    editor.open("a.py")
    editor.prompt("Double it.")
    editor.choose("Show diff")
    editor.see("+x = 2")
    editor.start_line("bottom")
    editor.type("Why two")
    editor.stop_typing()
    editor.act("send 1 comment")
    editor.until(lambda: len(model.requests) == 3, "for the request")
    assert "line 1, which reads:\nx = 2\nThey say:]\nWhy two" in model.requests[2].text


def test_hover_shows_a_hunk_and_the_chats_page_completes_files(editor, user, model):
    user.write("a.py", "x = 1\n")
    user.write("walrus_tusk.txt", "")
    model.play(edit("a.py", "x = 1", "y = 0\nx = 2"), "Done.")
    user.configure(".config/tandem/config.toml", 'apply = "never"\n')
    editor.open("a.py")
    editor.prompt("Double it.")
    editor.see("Done.")
    editor.hover("+x = 2")
    editor.open_chat()
    editor.see("## Reply")
    editor.start_typing()
    editor.type("@")
    editor.complete()
    editor.see("walrus_tusk.txt")


@pytest.mark.parametrize("editor", [Neovim], indirect=True, ids=["neovim"])
def test_neovim_shows_lenses_and_keeps_a_files_own_completion(editor, user):
    user.write("a.css", "/* tandem: add a margin */\n")
    editor.open("a.css")
    editor.see("Tandem: “add a margin”")
    editor.type(":set omnifunc?\r")
    editor.see("csscomplete")
