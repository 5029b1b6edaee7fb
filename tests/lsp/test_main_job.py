"""A prompt in an editor becomes reviewed workspace edits."""

import asyncio

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from kit.editor import until
from kit.model import Call, Failure, Reply
from kit.world import bash, edit, numbered, read, write

pytestmark = pytest.mark.asyncio(loop_scope="module")


def choosing(*titles):
    left = list(titles)
    return lambda prompt: left.pop(0)


async def test_an_unsaved_buffer_is_read_edited_reviewed_and_undone(world, editor):
    text = "s = '😀\u2028'\x0c; key = 1\r\n"
    buffer = editor.open(world.save("a.py", "saved\n"), text)
    world.model.play(read("a.py"), edit("a.py", "key = 1", "key = 2"), "Changed it.")
    editor.on_prompt = choosing("Show diff", "Apply")
    ended = await editor.run()

    assert (ended["reason"], ended["applied"], ended["changed"]) == ("done", True, ["a.py"])
    assert buffer.text == text.replace("1", "2") and world.text("a.py") == "saved\n"
    assert [each.title for each in editor.prompts[0].actions] == ["Show diff", "Apply", "Discard"]
    assert editor.client.shown_documents[0].uri.endswith(".diff")
    [change] = editor.edits[0]["documentChanges"]
    assert change["textDocument"]["version"] == 1 and change["edits"][0]["newText"] == "2"

    [reports] = editor.client.progress_reports.values()
    assert [reports[0].kind, reports[1].kind, reports[-1].kind] == ["begin", "report", "end"]
    assert (await editor.command("undo"))["ok"] and buffer.text == text


async def test_a_dismissed_review_keeps_the_stage_and_the_next_run_goes_on_with_it(world, editor):
    world.model.play(write("a.py", "a\n"), "Done.", write("b.py", "b\n"))
    first, second = await editor.run(), await editor.run()
    assert first["chat"] == second["chat"] and second["changed"] == ["a.py", "b.py"]
    assert (await editor.command("status"))["staged"] == ["a.py", "b.py"]
    await editor.command("discard", {"paths": ["a.py"]})
    assert (await editor.command("apply"))["changed"] == ["b.py"]
    assert (world.text("a.py"), world.text("b.py")) == (None, "b\n")
    assert (await editor.run())["chat"] != first["chat"]


async def test_the_review_says_what_passed_and_that_dependencies_changed(world, editor):
    editor.client.set_configuration(world.settings | {"verify": "true"}, section="tandem")
    world.model.play(write("package-lock.json", "{}\n"))
    await editor.run()
    message = editor.prompts[0].message
    assert ": verified" in message and "need installing" in message


async def test_a_new_run_voids_the_earlier_review(world, editor):
    late = asyncio.get_running_loop().create_future()
    editor.on_prompt = choosing(late, None)
    world.model.play(write("a.py", "a\n"), "Done.", write("unseen.py", "b\n"))
    waiting = asyncio.create_task(editor.run())
    await until(lambda: editor.prompts)
    await editor.run()
    late.set_result("Apply")
    assert not (await waiting)["applied"]
    await editor.command("status")
    assert not list(world.root.iterdir())


async def test_typing_is_merged_and_on_the_same_line_it_wins(world, editor):
    buffer = editor.open(world.save("a.py", numbered(30)))
    typing = editor.meanwhile(lambda: editor.type(buffer, "line_5 ", "mine "), "Done.")
    world.model.play(edit("a.py", "line_20 ", "theirs "), typing)
    assert (await editor.run(apply="auto"))["applied"]
    merged = numbered(30).replace("line_5 ", "mine ").replace("line_20 ", "theirs ")
    assert buffer.text == merged

    def type_then_apply(prompt):
        editor.type(buffer, "line_9 ", "late ")
        return "Apply"

    editor.on_prompt = type_then_apply
    world.model.play(edit("a.py", "line_9 ", "lost "))
    ended = await editor.run()
    assert (ended["applied"], ended["conflicts"]) == (False, ["a.py"])
    assert buffer.text == merged.replace("line_9 ", "late ")


async def test_an_editor_that_only_claims_to_apply_is_not_believed(world, editor):
    buffer = editor.open(world.save("a.py", "x = 1\n"))
    editor.on_edit = lambda edit: True
    world.model.play(edit("a.py", "1", "2"))
    assert not (await editor.run(apply="auto"))["applied"]
    editor.on_edit = editor.apply
    assert (await editor.command("apply"))["applied"] and buffer.text == "x = 2\n"


@pytest.mark.parametrize("choice", ["Deny", None, "Yes please", "Allow once"])
@pytest.mark.usefixtures("no_sandbox")
async def test_only_a_clear_yes_runs_a_command(world, no_sandbox, editor, choice):
    editor.on_prompt = choosing(choice)
    world.model.play(bash("touch ran\n"))
    assert (await editor.run())["reason"] == "done"
    assert (world.text("ran") is not None) == (choice == "Allow once")
    [prompt] = editor.prompts
    assert "touch ran" in prompt.message and "\n" not in prompt.message
    assert prompt.actions[0].title == "Deny"


@pytest.mark.usefixtures("no_sandbox")
async def test_a_bare_approve_is_refused_while_several_requests_wait(world, no_sandbox, editor):
    dismissed = asyncio.get_running_loop().create_future()
    editor.on_prompt = lambda prompt: dismissed
    world.model.play(bash("touch one"), bash("touch two"))
    runs = []
    for count in (1, 2):
        runs.append(asyncio.create_task(editor.run(new=True)))
        await until(lambda count=count: len(editor.of_type("approval_requested")) == count)
    with pytest.raises(JsonRpcException, match="Several"):
        await editor.command("approve")
    first, second = editor.of_type("approval_requested")
    await editor.command("deny", {"request": first.request})
    await editor.command("approve", second.chat)
    await asyncio.gather(*runs)
    dismissed.set_result(None)
    assert (world.text("one"), world.text("two")) == (None, "")


@pytest.mark.usefixtures("no_sandbox")
async def test_a_projects_settings_take_effect_only_after_a_yes(world, no_sandbox, editor):
    world.save(".tandem/config.toml", 'permissions = { allow = ["run(touch *)"] }\n')
    editor.on_prompt = choosing("Not now", "Deny", "Deny", "Trust")
    for _ in range(2):
        world.model.play(bash("touch ran"))
        await editor.run()
    assert world.text("ran") is None and "permissions.allow" in editor.prompts[0].message
    world.save(".tandem/config.toml", 'permissions = { allow = ["run(touch ran)"] }\n')
    world.model.play(bash("touch ran"))
    await editor.run()
    assert world.text("ran") == ""


async def test_cancel_hangs_up_and_resume_goes_on(world, editor):
    world.model.play(write("a.py", "a\n"), Reply("Hm", stall=60), "Resumed.")
    chat = (await editor.command("run", "Take your time."))["chat"]
    await until(lambda: editor.of_type("text"))
    assert (await editor.command("status"))["state"] == "running"
    [token] = editor.client.progress_reports
    editor.client.window_work_done_progress_cancel(types.WorkDoneProgressCancelParams(token))
    await until(lambda: world.model.requests[1].hung_up and editor.of_type("run_ended"))
    ended = await editor.command("resume", {"wait": True})
    assert (ended["chat"], ended["text"], ended["changed"]) == (chat, "Resumed.", ["a.py"])


async def test_steer_pause_and_a_late_answer(world, editor):
    async def interrupt():
        await editor.command("steer", "Use tabs.")
        await editor.command("pause")

    ask = Call("Ask", question="Which port?", wait=False)
    world.model.play(editor.meanwhile(interrupt, ask))
    running = asyncio.create_task(editor.run())
    await until(lambda: editor.of_type("paused"))
    assert len(world.model.requests) == 1
    await editor.command("resume")
    chat = (await running)["chat"]
    assert "Use tabs." in world.model.requests[1].text
    await editor.command("answer", "8123")
    await editor.run(chat=chat)
    assert "8123" in world.model.requests[2].text


async def test_the_editors_own_tool_runs_beside_tandems(world, editor):
    world.save("a.py", "x = 1\n")
    editor.on_prompt = choosing("Allow once")
    editor.on_tool = lambda call: {"text": f"teal for {call.arguments.part}"}
    world.model.play([Call("pick_color", part="roof"), read("a.py")])
    await editor.run()
    assert "teal for roof" in world.result(0) and "x = 1" in world.result(0)


async def test_errors_are_plain(world, editor):
    world.model.play(Failure(401, "Incorrect API key"))
    ended = await editor.run()
    assert ended["reason"] == "error" and "Incorrect API key" in ended["text"]
    for arguments, words in [([], "empty"), ([{"promt": "x"}], "promt"), ([1, 2], "one object")]:
        with pytest.raises(JsonRpcException, match=words):
            await editor.command("run", *arguments)
    editor.client.set_configuration({"modle": "x"}, section="tandem")
    with pytest.raises(JsonRpcException, match=r"editor's .* modle"):
        await editor.run()
    editor.client.set_configuration(world.settings, section="tandem")


async def test_a_client_can_draw_the_review_and_the_history_itself(world, editor):
    world.save("a.py", numbered(30))
    world.model.play([edit("a.py", f"line_{n} ", "new ") for n in (3, 20)], "Both.")
    chat = (await editor.run("Rename two.", apply="never"))["chat"]
    request = editor.client.protocol.send_request_async
    [file] = (await request("tandem/changes", {"chat": chat})).files
    assert (file.path, file.added, file.removed, len(file.hunks)) == ("a.py", 2, 2, 2)
    await editor.command("apply", {"paths": [file.uri], "hunk": file.hunks[1].id})
    assert world.text("a.py") == numbered(30).replace("line_20 ", "new ")
    [listed] = await request("tandem/chats", {})
    assert (listed["chat"], listed["title"], listed["staged"]) == (chat, "Rename two.", 1)
    events = await request("tandem/transcript", {"chat": chat})
    assert [each["text"] for each in events if each["type"] == "text"] == ["Both."]


async def test_a_file_is_not_deleted_under_a_keystroke_that_is_still_on_its_way(world, editor):
    path = world.save("a.py", "old\n")
    buffer = editor.open(path)

    def type_first(edit):
        editor.type(buffer, "old\n", "old\ntyped\n")
        *checks, deletion = edit["documentChanges"]
        assert deletion["kind"] == "delete"
        if checks and not editor.apply({"documentChanges": checks}):
            return False
        path.unlink()
        editor.close(buffer)
        return True

    world.model.play(read("a.py"), Call("Delete", file_path="a.py"))
    await editor.run()
    editor.on_edit = type_first
    assert not (await editor.command("apply"))["ok"]
    assert world.text("a.py") == "old\n" and editor.buffers[buffer.uri].text == "old\ntyped\n"
