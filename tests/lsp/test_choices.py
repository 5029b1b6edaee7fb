"""A plan, a question's options and a job are within reach of code actions."""

import sys

import pytest
from pygls.exceptions import JsonRpcException

from kit.editor import until
from kit.model import Call
from kit.servers import free_port
from kit.world import bash, write

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_a_plan_is_carried_out_and_an_option_is_picked(world, editor):
    buffer = editor.open(world.save("a.py", "x = 1\n"))
    question = Call("Ask", question="Which name?", options=["b.py", "c.py"])
    world.model.play("1. Write a file.", question, write("c.py", "y\n"))
    await editor.run(mode="plan", apply="never")
    assert (await editor.command("status"))["plan"]
    await editor.pick(await editor.action(buffer, "carry out the plan"))
    await editor.pick(await editor.action(buffer, "answer 2: c.py"))
    await until(lambda: len(editor.of_type("run_ended")) == 2)
    assert world.result(1) == "The user answered: c.py" and world.result(2) == "Created c.py."
    titles = " ".join(action.title for action in await editor.actions(buffer))
    assert "plan" not in titles and "answer" not in titles
    assert not (await editor.command("status"))["plan"]


async def test_a_job_is_listed_read_and_stopped(world, editor):
    buffer = editor.open(world.save("a.py", "x = 1\n"))
    rules = {"permissions": {"allow": ["run(*)"]}}
    editor.client.set_configuration(world.settings | rules, section="tandem")
    output = Call("Job", job="1", timeout=30_000)
    world.model.play(bash("echo ready; sleep 60", run_in_background=True), output)
    await editor.run()
    request = editor.client.protocol.send_request_async
    assert (await request("tandem/output", {"job": "1"})).text == "ready\n"
    await editor.pick(await editor.action(buffer, "stop job 1: echo ready"))
    await until(lambda: editor.of_type("job_ended"))
    assert [each["running"] for each in await request("tandem/jobs", {})] == [False]


async def test_a_jobs_address_is_told_and_opens_in_the_browser(world, editor):
    buffer, port = editor.open(world.save("a.py", "x = 1\n")), free_port()
    rules = {"permissions": {"allow": ["run(*)"]}}
    editor.client.set_configuration(world.settings | rules, section="tandem")
    line = f"'{sys.executable}' -m http.server {port} -b 127.0.0.1"
    world.model.play(bash(line, run_in_background=True))
    await editor.run()
    url = f"http://localhost:{port}"
    await until(lambda: any(url in each.message for each in editor.client.messages))
    await editor.pick(await editor.action(buffer, f"open {url}"))
    shown = editor.client.shown_documents
    await until(lambda: any(each.uri == url and each.external for each in shown))
    with pytest.raises(JsonRpcException, match="No job of this chat serves"):
        await editor.command("show", {"url": "http://a.test"})
    await editor.command("stop")


async def test_an_answer_to_a_question_that_has_ended_starts_no_run(world, editor):
    chat = (await editor.run())["chat"]
    with pytest.raises(JsonRpcException, match="No question is waiting"):
        await editor.command("send", {"text": "Yes", "chat": chat, "question": "q1"})
    assert len(editor.of_type("run_started")) == 1


@pytest.mark.parametrize(
    ("command", "field"), [("steer", "question"), ("deny", "choice"), ("undo", "hunk")]
)
async def test_a_field_that_a_command_would_not_use_is_refused(editor, command, field):
    with pytest.raises(JsonRpcException, match=f"{field}: "):
        await editor.command(command, {field: "x"})
