"""Everything is within reach of code actions."""

from pathlib import Path

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcMethodNotFound

from kit.editor import until
from kit.model import Failure, Reply
from kit.world import bash, edit, read
from tandem.workspace.buffers import path_of

pytestmark = pytest.mark.asyncio(loop_scope="module")


def unsupported(prompt):
    raise JsonRpcMethodNotFound()


async def test_a_comment_starts_nothing_until_it_is_picked_and_is_then_removed(world, editor):
    buffer = editor.open(
        world.save("a.js", "let a = 1\n// tandem: double\n// the limit\nlet limit = 4\n")
    )
    assert not await editor.actions(buffer, 0)
    assert not await editor.actions(buffer, 1, only=["source.fixAll"])
    action = await editor.action(buffer, "double the limit", line=2)
    assert action.title.startswith("Tandem") and not world.model.requests

    editor.type(buffer, "let a = 1\n", "\n\n")
    editor.on_prompt = lambda prompt: "Apply"
    world.model.play(edit("a.js", "4", "8"))
    await editor.pick(action)
    await until(lambda: buffer.text == "\n\n// the limit\nlet limit = 8\n")
    assert "4\tlet limit = 4" in world.model.requests[0].text


async def test_a_comment_stays_until_the_model_replies_and_takes_only_its_own_line(world, editor):
    saved = "# Set by law.\nTAX = 20\n"
    buffer = editor.open(world.save("a.py", saved))
    editor.type(buffer, "# Set", "# tandem: raise it\n# by five\n# Set")
    typed = buffer.text
    world.model.play(Failure(401, "Incorrect API key"), read("a.py"))
    await editor.pick(await editor.action(buffer, "raise it by five"))
    await until(lambda: editor.of_type("run_ended"))
    assert buffer.text == typed

    await editor.pick(await editor.action(buffer, "raise it by five"))
    await until(lambda: len(editor.of_type("run_ended")) == 2)
    assert buffer.text == f"# by five\n{saved}"
    [seen] = world.model.requests[-1].results
    assert "3\tTAX = 20" in seen and "tandem:" not in seen


async def test_a_diagnostic_and_a_selection_offer_runs(world, editor):
    buffer = editor.open(world.save("a.py", "print(totl)\nprint(2)\n"))
    place = types.Range(types.Position(0, 6), types.Position(0, 10))
    undefined = types.Diagnostic(place, "Undefined name\ntotl", source="pyflakes")
    await editor.pick(await editor.action(buffer, "fix", diagnostics=[undefined]))
    await until(lambda: editor.of_type("run_ended"))
    assert "Undefined name totl" in world.model.requests[0].text

    world.model.play(edit("a.py", "2", "3"))
    await editor.pick(await editor.action(buffer, "explain", line=1, to=(1, 8)))
    await until(lambda: len(editor.of_type("run_ended")) == 2)
    assert (
        "2\tprint(2)" in world.model.requests[1].text and "totl" not in world.model.requests[1].text
    )
    assert not editor.of_type("run_ended")[1].changed


async def test_without_prompts_each_action_answers_only_its_own_request(world, no_sandbox, editor):
    buffer = editor.open(world.save("a.py", "x = 1\n"))
    editor.on_prompt = unsupported
    world.model.play(bash("touch one"), bash("touch two"), edit("a.py", "1", "2"))
    await editor.command("run", "Go.")
    await until(lambda: "touch one" in str(editor.diagnostics(buffer)))
    allow = await editor.action(buffer, "Allow once")
    await editor.pick(allow)
    await until(lambda: "touch two" in str(editor.diagnostics(buffer)))
    with pytest.raises(JsonRpcException, match="no longer"):
        await editor.pick(allow)
    await editor.pick(await editor.action(buffer, "Deny"))
    await editor.pick(await editor.action(buffer, "Apply"))
    await editor.pick(await editor.action(buffer, "undo"))
    await until(lambda: buffer.version == 3 and not editor.diagnostics(buffer))
    assert (buffer.text, world.text("one"), world.text("two")) == ("x = 1\n", "", None)


async def test_stop_is_an_action_and_a_staged_file_has_a_hint(world, editor):
    buffer = editor.open(world.save("a.py", "x = 1\n"))
    world.model.play(edit("a.py", "1", "2"), Reply("Hm", stall=60))
    await editor.command("run", "Go.")
    await until(lambda: editor.of_type("text"))
    await editor.pick(await editor.action(buffer, "stop"))
    await until(lambda: "staged" in str(editor.diagnostics(buffer)))
    await editor.pick(await editor.action(buffer, "apply this file"))
    await until(lambda: buffer.text == "x = 2\n" and not editor.diagnostics(buffer))


async def test_a_chat_is_a_page_that_can_be_written_in(world, editor):
    world.model.play(read("missing.py"), "It is\n\n## Reply\n\nempty.", "You are welcome.")
    await editor.command("ask", {"prompt": "What is here?", "wait": True})
    await editor.command("show")
    path = path_of((await until(lambda: editor.client.shown_documents))[-1].uri)
    assert not path.is_relative_to(world.root)
    page = editor.open(path)
    assert "What is here?" in page.text and "missing.py" in page.text

    editor.type(page, "\n", "\nThanks.\n")
    await editor.pick(await editor.action(page, "send"))
    await until(lambda: "You are welcome." in page.text and page.text.count("Thanks.") == 1)
    assert world.model.requests[-1].text.endswith("\n\nThanks.")


async def test_other_folders_stray_files_and_untitled_buffers(world, editor):
    other = world.root.with_name("other")
    other.mkdir()
    (other / "b.py").write_text("in_other = 1\n")
    stray = editor.open(other / "b.py")
    world.model.play(read(str(other / "b.py")))
    await editor.run(uri=stray.uri)
    assert "Denied" in world.result(0)

    editor.change_folders(added=[other])
    world.model.play(read("b.py"))
    await editor.run(uri=stray.uri)
    editor.change_folders(removed=[other])
    assert "in_other" in world.model.requests[-1].results[0]

    untitled = editor.open(Path(), "scratch = 1\n", uri="untitled:Untitled-1")
    await editor.run(uri=untitled.uri)
    assert "1\tscratch = 1" in world.model.requests[-1].text
