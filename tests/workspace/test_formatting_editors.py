"""Editors that do not keep an edit as it is sent: they format it, or keep their own line ends."""

import pytest

from kit.applying import Editor, take, undo
from tandem.workspace.disk.files import FileState

BASE = "import b\n\na = 'one'\n"


def formatting(project, formatted, *, reliable=False):
    def habit(editor, operations):
        done = editor.perform(operations)
        project.sync("a", formatted(project.synced("a")))
        return done

    editor = Editor(project, habit)
    editor.reliable = reliable
    return editor


def double_quotes(text):
    return text.replace("'", '"')


def sorted_lines(text):
    return "".join(sorted(text.splitlines(keepends=True), reverse=True))


@pytest.mark.parametrize("reliable", [False, True])
@pytest.mark.parametrize("formatted", [double_quotes, sorted_lines, str.upper])
@pytest.mark.parametrize("new", ["'one'\nz = 'two'", "'two'"])
async def test_a_formatted_edit_is_sent_once_and_undone_whole(project, reliable, formatted, new):
    for name in "ab":
        project.save(name, BASE)
        await project.edit(name, "'one'", new)
    project.sync("a", BASE)
    editor = formatting(project, formatted, reliable=reliable)
    applied = await take(project, editor)
    assert len(editor.requests) == 1
    assert project.synced("a") == formatted(BASE.replace("'one'", new))
    assert not project.stage
    await undo(project, applied, editor)
    assert project.synced("a") == BASE


@pytest.mark.parametrize("reliable", [False, True])
async def test_an_edit_that_the_formatter_takes_back_has_landed(project, reliable):
    project.save("a", double_quotes(BASE))
    project.sync("a", double_quotes(BASE))
    await project.edit("a", '"one"', "'one'")
    editor = formatting(project, double_quotes, reliable=reliable)
    assert not (await take(project, editor)).refused
    assert len(editor.requests) == 1


FORMS = [b"one\r\n2\r\n", b"1\r\n2\r\n", b"\xef\xbb\xbfone\n2\n", "one\n2\n".encode("utf-16")]


@pytest.mark.parametrize("new", FORMS)
@pytest.mark.parametrize("is_open", [False, True])
async def test_new_line_ends_and_encodings_reach_the_file(project, new, is_open):
    path = project.save("a", "1\n2\n")
    if is_open:
        project.sync("a", "1\n2\n")
    await project.view.stage_command_write(path, FileState(b"1\n2\n"), FileState(new))
    applied = await take(project, Editor(project), closed_files="editor")
    assert project.disk("a") == new
    await undo(project, applied, Editor(project))
    assert project.disk("a") == b"1\n2\n"


@pytest.mark.parametrize("old", [b"1\r\n2\r\n3\r\n", b"1\r\n2\n3\n"])
async def test_new_line_ends_stay_staged_while_there_is_unsaved_typing(project, old):
    path = project.save("a", old)
    await project.view.stage_command_write(path, FileState(old), FileState(b"1\n2\nthree\n"))
    project.sync("a", f"typed\n{old.decode()}")
    assert "save it first" in (await take(project, Editor(project))).refused[path]
    assert project.stage.get(path)
