"""Findings in the margin, comments in the diff, hover, and completion on a chat's page."""

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from kit.editor import Editor, until
from kit.model import Call
from kit.world import edit, numbered, write
from tandem.workspace.buffers import path_of

pytestmark = pytest.mark.asyncio(loop_scope="module")


def finding(line, path="a.py"):
    return Call("Finding", file_path=path, line=line, message="Wrong.", severity="error")


def faults(editor, uri):
    found = editor.client.diagnostics.get(uri, ())
    return [(each.range.start.line, each.message) for each in found if each.severity == 1]


async def stage(world, editor):
    buffer = editor.open(world.save("a.py", numbered(30)))
    world.model.play(
        [edit("a.py", "line_5 ", "one = 1\nfive "), write("new é.py", "a\nb\n")], "Ok."
    )
    await editor.run(apply="never", new=True)
    return buffer


async def open_patch(editor):
    editor.client.shown_documents.clear()
    await editor.command("diff")
    await until(lambda: editor.client.shown_documents)
    return editor.open(path_of(editor.client.shown_documents[-1].uri))


def at(buffer, line, character=0):
    return types.TextDocumentIdentifier(buffer.uri), types.Position(line, character)


async def test_findings_on_the_stage_are_placed_in_the_buffer_and_in_the_diff(world, editor):
    buffer = await stage(world, editor)
    world.model.play([finding(6), finding(21), finding(2, "new é.py")], "Checked.")
    await editor.command("review", {"wait": True})
    await until(lambda: len(faults(editor, buffer.uri)) == 2)
    assert faults(editor, buffer.uri) == [(4, "In the staged edit: Wrong."), (19, "Wrong.")]
    patch = await open_patch(editor)
    await until(lambda: len(faults(editor, patch.uri)) == 2)
    marked = [patch.text.split("\n")[line] for line, _ in faults(editor, patch.uri)]
    assert marked == ["+five = 'an ordinary line of code'", "+b"]

    editor.type(buffer, "line_12 ", "typed = 1\nline_12 ")
    await until(lambda: (20, "Wrong.") in faults(editor, buffer.uri))
    editor.type(buffer, "line_20 ", "mine ")
    await until(lambda: len(faults(editor, buffer.uri)) == 1)
    world.model.play(edit("a.py", "five ", "fixed "))
    await editor.pick(await editor.action(buffer, "fix “Wrong.”", 4))
    await until(lambda: not faults(editor, buffer.uri))
    await until(lambda: len(editor.of_type("run_ended")) == 3)


async def test_an_editor_shows_a_terminals_findings_in_closed_files(world):
    path = world.save("a.py", "x = 1\ny = 2\n")
    world.model.play(edit("a.py", "1", "3"), "Done.", finding(2))
    for command in (["run", "Go."], ["review"], ["apply"]):
        world.cli(*command)
    editor = Editor()
    await editor.start(world.env, [world.root])
    await until(lambda: faults(editor, path.as_uri()) == [(1, "Wrong.")])
    buffer = editor.open(path, "\nx = 3\ny = 2\n")
    await until(lambda: faults(editor, path.as_uri()) == [(2, "Wrong.")])
    editor.close(buffer)
    await until(lambda: faults(editor, path.as_uri()) == [(1, "Wrong.")])
    world.cli("dismiss")
    await until(lambda: not faults(editor, path.as_uri()))
    await editor.stop()


async def test_lines_typed_into_the_diff_are_sent_together_and_once(world, editor):
    await stage(world, editor)
    patch = await open_patch(editor)
    written = patch.text
    editor.type(patch, "+one = 1\n", "+one = 1\n  - Why one?\n  Say so.\n")
    editor.type(patch, "\n+one", " Keep this.\n+one")
    editor.type(patch, "+b\n", "+b\n+ more\n")
    await editor.pick(await editor.action(patch, "send 3 comments"))
    await until(lambda: len(editor.of_type("run_ended")) == 2)
    told = world.model.requests[2].messages[-1]["content"]
    assert "a.py, line 5, which reads:\none = 1\nThey say:]\n- Why one?\nSay so." in told
    assert "where you removed:\nline_5 = 'an ordinary line of code'\nThey say:]\nKeep this." in told
    assert "new é.py, line 2, which reads:\nb\nThey say:]\n+ more" in told
    await until(lambda: patch.text.endswith(written[written.index("diff --git") :]))
    await editor.run("Again.")
    assert "comments on" not in world.model.requests[3].messages[-1]["content"]


async def test_a_comment_in_a_diff_that_was_closed_goes_with_the_next_prompt(world, editor):
    await stage(world, editor)
    patch = await open_patch(editor)
    editor.type(patch, "+a\n", "+a\nRename it.\n")
    editor.close(patch)
    await editor.run("Go on.")
    assert "Rename it." in world.model.requests[2].text


async def test_an_older_diff_that_a_crash_left_is_no_comment(world, editor):
    await stage(world, editor)
    patch = await open_patch(editor)
    older = patch.text
    world.model.play(edit("a.py", "one = 1", "one = 2"))
    await editor.run(apply="never")
    await until(lambda: "one = 2" in patch.text)
    editor.close(patch)
    await editor.command("status")
    path_of(patch.uri).write_text(older.replace("+a\n", "+a\nRename it.\n"))
    await editor.run("Go on.")
    told = world.model.requests[-1].text
    assert told.count("The user comments on") == 1 and "Rename it." in told


async def test_a_comment_needs_a_line_and_quotes_no_secret(world, editor):
    await stage(world, editor)
    world.save(".env", "PASSWORD=hunter2\n")
    with pytest.raises(JsonRpcException, match="has only 31 lines"):
        await editor.command("comment", {"path": "a.py", "line": 31, "text": "Hm."})
    await editor.command("comment", {"path": ".env", "line": 0, "text": "Use this."})
    await editor.command("comment", {"path": "a.py", "line": 0, "text": "Never mind."})
    await editor.command("unqueue")
    await editor.run("Go on.")
    told = world.model.requests[2].text
    assert "Use this." in told and "hunter2" not in told and "Never mind." not in told


async def test_an_edit_to_the_staged_side_is_merged_and_keeps_the_files_form(world, editor):
    world.save("a.py", "\ufeffa\r\nb\r\nc\r\nd\r\ne\r\n")
    world.model.play(edit("a.py", "a", "A"))
    await editor.run(apply="never", new=True)
    world.save("a.py", "\ufeffa\r\nb\r\nc\r\nd\r\nlater\r\n")
    seen = "A\nb\nc\nd\ne\n"
    await editor.command("edit", {"path": "a.py", "seen": seen, "edited": "mine" + seen[1:]})
    await editor.command("apply")
    assert world.text("a.py") == "\ufeffmine\r\nb\r\nc\r\nd\r\nlater\r\n"


async def test_hover_on_a_staged_line_shows_its_hunk(world, editor):
    buffer = await stage(world, editor)
    hover = editor.client.text_document_hover_async
    shown = (await hover(types.HoverParams(*at(buffer, 4)))).contents.value
    assert "```diff\n-line_5 = 'an ordinary line of code'\n+one = 1\n+five" in shown
    assert await hover(types.HoverParams(*at(buffer, 5))) is None


async def test_the_page_completes_files_and_commands(world, editor):
    buffer = await stage(world, editor)
    world.save(".claude/commands/review.md", "Mine.")
    page = editor.open(path_of((await editor.command("show"))["uri"]))

    async def offered(document, typed):
        editor.type(document, "\n", f"\n{typed}")
        place = at(document, document.text.count("\n"), len(typed))
        found = await editor.client.text_document_completion_async(types.CompletionParams(*place))
        editor.type(document, typed, "")
        return found and [each.text_edit.new_text for each in found.items]

    assert await offered(page, "See @ne") == ['"new é.py"']
    assert await offered(page, "/revi") == ["review", "code-review"]
    assert await offered(page, "and /revi") == []
    assert await offered(buffer, "@ne") is None
