"""Commands in the background, commands on another stage, and what a chat's commands share."""

import asyncio

import pytest

from tandem.workspace.buffers import Buffers
from tandem.workspace.stage import Stage
from tandem.workspace.view import ProjectView


async def test_a_background_command_gives_its_output_in_parts_and_can_be_stopped(either):
    job = await either.start(f"echo one; {either.nap} 2> /dev/null; echo two; {either.nap}")
    assert await job.new_output(20) == "one\n"
    assert await job.new_output() == "" and await job.wait(0.01) is None
    await either.until(either.nappers)
    either.go_on()
    while "two" not in await job.new_output(20):
        assert await job.wait(0) is None
    done = await job.stop()
    assert done.code is None and done.output.startswith("one\n") and not either.nappers()


@pytest.mark.parametrize("ends", ["in its run", "between runs", "in the next run"])
async def test_a_background_command_follows_the_view_and_its_writes_are_merged(boxed, ends):
    await boxed.stage("f", "1\n2\n3\n")
    job = await boxed.start(
        f"{boxed.nap}; until grep three f; do sleep 0.02; done; sed -i s/1/one/ f"
    )
    await boxed.until(boxed.nappers)
    assert not job.outdated
    await boxed.out("sed -i s/3/three/ f")
    assert job.outdated
    if ends != "in its run":
        await boxed.end_run()
    if ends == "in the next run":
        await boxed.out("true")
    boxed.go_on()
    assert (await job.wait(20)).output.endswith("three\n")
    assert await boxed.staged() == {"f": "one\n2\nthree\n"}


async def test_closing_the_chat_ends_its_commands_and_keeps_nothing_of_them(boxed):
    await boxed.start(f"touch half; {boxed.nap}")
    await boxed.until(boxed.nappers)
    await boxed.end_run()
    assert boxed.chat.is_busy and boxed.nappers()
    await boxed.close()
    assert not boxed.chat.in_use and not boxed.nappers() and await boxed.staged() == {}


async def test_without_a_sandbox_a_background_command_does_not_keep_the_stage_on_disk(plain):
    await plain.stage("f", "staged\n")
    job = await plain.start(f"cat f; {plain.nap}")
    assert await job.new_output(20) == "staged\n"
    await plain.end_run()
    assert plain.disk() == {} and job.outdated
    assert "taken off the disk" in (await job.stop()).notes[0]


async def test_the_temporary_folder_is_shared_in_a_chat_and_not_between_chats(boxed):
    await boxed.out("echo kept > $TMPDIR/note")
    await boxed.end_run()
    assert await boxed.out("cat $TMPDIR/note") == "kept\n"
    path, other = await boxed.out("printf %s $TMPDIR/note"), boxed.another_chat()
    try:
        assert "kept" not in (await other.run(f"cat $TMPDIR/note {path}")).output
    finally:
        await other.close()


async def test_a_trial_sees_another_stage_and_leaves_no_trace(boxed):
    boxed.save({".gitignore": "out\n", "code": "old\n"})
    await boxed.out("echo new > code; echo test > test; mkdir out; echo built > out/a")
    staged = await boxed.staged()
    only_tests = Stage([boxed.view.stage.get(boxed.root / "test")])
    trial = ProjectView(boxed.root, Buffers(), only_tests)
    command = "cat code test out/a; echo x | tee -a code test more out/a out/b > /dev/null"
    done = (await (await boxed.shell()).check(command, 30, trial)).done
    assert (done.output, done.notes) == ("old\ntest\nbuilt\n", ())
    assert await boxed.staged() == staged
    assert await boxed.out("cat code test out/*; ls") == "new\ntest\nbuilt\ncode\nout\ntest\n"


@pytest.mark.parametrize("then", ["true", "echo x > tests/new", "rm tests/new"])
async def test_a_trial_without_a_sandbox_leaves_the_disk_and_the_stage(plain, then):
    plain.save({"code": "old\n"})
    await plain.stage("code", "new\n")
    await plain.stage("tests/new", "test\n")
    staged = await plain.staged()
    trial = ProjectView(
        plain.root, Buffers(), Stage([plain.view.stage.get(plain.root / "tests/new")])
    )
    done = (await (await plain.shell()).check(f"cat code tests/new; {then}", 30, trial)).done
    assert done.output == "old\ntest\n"
    assert plain.disk() == {"code": "old\n"} and await plain.staged() == staged


async def test_without_a_sandbox_a_command_waits_for_another_chats_edits_to_leave(plain):
    plain.save({"f": "old\n"})
    await plain.stage("f", "new\n")
    other = plain.another_chat()
    other.record = plain.record
    first = await plain.paused("true")
    second = asyncio.create_task(other.out("cat f"))
    assert not (await asyncio.wait([second], timeout=0.3))[0]
    plain.go_on()
    await first
    assert await second == "old\n"
    await other.close()


async def test_a_new_chat_can_have_a_copy_of_the_ignored_files(boxed):
    boxed.save({".gitignore": "out\n", "out/gone": ""})
    await boxed.out("rm out/gone; echo 1 > out/made; ln -s made out/link")
    other = boxed.another_chat()
    await boxed.chat.share_files(boxed.root, other.scratch, with_index=False)
    try:
        assert await other.out("echo 2 >> out/made; ls out; cat out/link") == "link\nmade\n1\n2\n"
    finally:
        await other.close()
    assert await boxed.out("cat out/made") == "1\n"
