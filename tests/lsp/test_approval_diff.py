"""An editor's prompt is one line, so an approval's diff opens as a file."""

import asyncio

import pytest

from kit.editor import until
from kit.world import bash, edit
from tandem.workspace.buffers import path_of

pytestmark = pytest.mark.asyncio(loop_scope="module")


def shown_text(editor):
    return path_of(editor.client.shown_documents[0].uri).read_text()


async def test_show_diff_opens_the_change_and_asks_again(world, editor):
    world.save("a.py", "x = 1\n")
    world.model.play(edit("a.py", "1", "2"))
    choices = iter(["Show diff", "Allow once"])
    editor.on_prompt = lambda prompt: next(choices, None)
    ended = await editor.run(mode="ask", apply="never")
    assert "-x = 1\n+x = 2\n" in shown_text(editor)
    assert ended["changed"] == ["a.py"]


async def test_the_code_action_shows_it_and_answers_nothing(world, editor):
    buffer = editor.open(world.save("a.py", "x = 1\n"))
    world.model.play(edit("a.py", "1", "2"))
    dismissed = asyncio.Event()
    editor.on_prompt = lambda prompt: dismissed.wait()
    running = asyncio.create_task(editor.run(mode="ask", apply="never"))
    await editor.pick(await editor.action(buffer, "Show diff"))
    await until(lambda: editor.client.shown_documents)
    assert "+x = 2" in shown_text(editor)
    await editor.pick(await editor.action(buffer, "Allow once"))
    assert (await running)["changed"] == ["a.py"]
    dismissed.set()
    await editor.command("status")  # by then the client has answered the withdrawn prompt


@pytest.mark.usefixtures("no_sandbox")
async def test_a_code_action_shows_what_a_command_changed_on_disk(world, no_sandbox, editor):
    buffer = editor.open(world.save("a.py", "x = 1\n"))
    world.model.play(bash("echo made > out.txt"))
    editor.on_prompt = lambda prompt: "Allow once"
    await editor.run()
    await editor.pick(await editor.action(buffer, "show what commands changed"))
    await until(lambda: editor.client.shown_documents)
    assert "+made" in shown_text(editor)
