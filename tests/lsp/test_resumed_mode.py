"""A run that goes on is never less restricted than the mode that the user has chosen now."""

import pytest

from kit.editor import until
from kit.model import Reply
from kit.world import read, write

pytestmark = pytest.mark.asyncio(loop_scope="module")


def choose(world, editor, mode):
    editor.client.set_configuration(world.settings | {"mode": mode}, section="tandem")


async def stop_a_run(world, editor, mode):
    world.model.play(Reply(stall=60), write("a.py", "x\n"))
    await editor.command("run", {"prompt": "Go.", "mode": mode})
    await until(lambda: world.model.requests)
    await editor.command("cancel")
    await until(lambda: editor.of_type("run_ended"))


@pytest.mark.parametrize(
    ("began", "chosen", "changed"),
    [("auto", "read", []), ("auto", "ask", []), ("read", "auto", []), ("auto", "auto", ["a.py"])],
)
async def test_a_stopped_run_goes_on_in_the_stricter_mode(world, editor, began, chosen, changed):
    await stop_a_run(world, editor, began)
    choose(world, editor, chosen)
    assert (await editor.command("resume", {"wait": True}))["changed"] == changed


async def test_so_does_a_new_prompt_after_it(world, editor):
    await stop_a_run(world, editor, "auto")
    choose(world, editor, "read")
    await editor.command("send", {"text": "Go on."})
    await until(lambda: len(editor.of_type("run_ended")) == 2)
    assert editor.of_type("run_ended")[1].changed == []


async def test_so_does_a_paused_run(world, editor):
    world.save("b.py", "b\n")
    pausing = editor.meanwhile(lambda: editor.command("pause"), read("b.py"))
    world.model.play(pausing, write("a.py", "x\n"))
    await editor.command("run", "Go.")
    await until(lambda: editor.of_type("paused"))
    choose(world, editor, "read")
    ended = await editor.command("resume", {"wait": True})
    assert (ended["reason"], ended["changed"]) == ("done", [])
