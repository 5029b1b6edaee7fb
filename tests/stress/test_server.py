"""One real server under load. No edit is lost, and nothing that it holds keeps growing."""

import asyncio
import itertools
import re
import subprocess
import threading

import psutil
import pytest

from kit import needs
from kit.editor import until
from kit.footprint import assert_returns_to, footprint
from kit.model import Call, Reply
from kit.world import after, bash, edit, numbered, read, write

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def without_growth(editor, work, *, warm_up, rounds):
    """Do `work(number)` until all that loads on first use has loaded, and then go on."""
    for number in range(warm_up):
        await work(number)
    before = footprint(editor.process.pid)
    for number in range(warm_up, rounds):
        await work(number)
    await assert_returns_to(before, editor.process.pid)


async def run_and_apply(editor, prompt="Do it."):
    ended = await editor.run(prompt, new=True)
    assert (ended["reason"], ended["applied"]) == ("done", True), ended


async def test_200_runs(editor, world):
    world.save("long.py", numbered(700))
    world.save("closed.txt", "end\n")
    buffer = editor.open(world.save("open.txt", "end\n"))

    async def one_run(number):
        edits = [edit(name, "end\n", f"{number}\nend\n") for name in ("open.txt", "closed.txt")]
        programs = [Call("Grep", pattern="end"), bash("echo fine")] if number % 20 == 0 else []
        world.model.play([read("long.py"), *edits, *programs])
        await run_and_apply(editor)

    await without_growth(editor, one_run, warm_up=40, rounds=200)
    assert buffer.text.split() == world.text("closed.txt").split() == [*map(str, range(200)), "end"]


async def test_8_chats_at_once_in_the_same_files(editor, world):
    def versions(number):
        return "".join(f"chat {chat} is at {number}\n\n\n\n" for chat in range(8))

    world.save("closed.txt", versions(0))
    buffer = editor.open(world.save("open.txt", versions(0)))
    all_running = threading.Barrier(8, timeout=60)

    def reply(request):
        all_running.wait()
        if request.results:
            return "Done."
        chat, number = map(int, re.search(r"Move chat (\d) from (\d+)", request.text).groups())
        change = f"chat {chat} is at {number}", f"chat {chat} is at {number + 1}"
        return [edit("open.txt", *change), edit("closed.txt", *change)]

    async def eight_runs(number):
        prompts = [f"Move chat {chat} from {number}." for chat in range(8)]
        await asyncio.gather(*(run_and_apply(editor, prompt) for prompt in prompts))
        assert buffer.text == world.text("closed.txt") == versions(number + 1)

    world.model.otherwise = reply
    await without_growth(editor, eight_runs, warm_up=2, rounds=5)


async def test_1000_keystrokes_a_second_during_a_run(editor, world):
    keys, typed = itertools.cycle("typing é😀 "), []
    buffer = editor.open(world.save("a.py", "value = 0\n\n\n\n# |\n"))

    async def type_a_thousand():
        for _ in range(100):
            typed.extend(itertools.islice(keys, 10))
            for key in typed[-10:]:
                editor.type(buffer, "|", f"{key}|")
            await asyncio.sleep(0.01)

    async def run_while_typing(number):
        values = range(number * 10, number * 10 + 10)
        steps = [
            [edit("a.py", f"value = {n}\n", f"value = {n + 1}\n"), read("a.py")] for n in values
        ]
        world.model.play(*steps)
        ended, _ = await asyncio.gather(editor.run(new=True), type_a_thousand())
        assert ended["reason"] == "done"
        if not ended["applied"]:  # an editor refuses edits to a version that it has typed past
            await editor.command("apply")
        assert buffer.text == f"value = {values.stop}\n\n\n\n# {''.join(typed)}|\n"

    await without_growth(editor, run_while_typing, warm_up=1, rounds=3)


async def test_a_checkout_that_changes_10000_files(editor, world):
    def git(*arguments, feed=""):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        command = [needs.program("git"), *identity, *arguments]
        done = subprocess.check_output(
            command, input=feed, cwd=world.root, env=world.env, text=True
        )
        return done.strip()

    def hundred(entry):
        return git("mktree", feed="".join(f"{entry}\t{number}\n" for number in range(100)))

    git("init", "--quiet")
    for branch in ("even", "odd"):
        blob = git("hash-object", "-w", "--stdin", feed=f"on = '{branch}'\n\n\n\nvalue = 0\n")
        tree = hundred(f"040000 tree {hundred(f'100644 blob {blob}')}")
        git("branch", branch, git("commit-tree", tree, "-m", branch))
    git("checkout", "--quiet", "odd")

    async def run_across_a_checkout(number):
        name, branch = f"{number}/7", "odd" if number % 2 else "even"
        world.model.play(
            [read(name), edit(name, "value = 0", "value = 1")],
            after(
                lambda: git("checkout", "--quiet", "--force", branch),
                [read(name), Call("Grep", pattern=f"'{branch}'", path="99")],
            ),
        )
        await run_and_apply(editor)
        reread, found = world.model.requests[-1].results
        assert branch in reread
        assert found.count(branch) == 100
        assert world.text(name) == f"on = '{branch}'\n\n\n\nvalue = 1\n"

    await without_growth(editor, run_across_a_checkout, warm_up=1, rounds=2)


async def test_the_worker_killed_mid_stream(editor, world):
    world.configure(api="litellm")

    async def run_with_a_kill(number):
        world.model.play(
            write(f"before{number}.txt", "before\n"),
            Reply(f"Half of reply {number}", [write("never.txt", "never\n")], stall=60),
            write(f"after{number}.txt", "after\n"),
        )
        run = asyncio.create_task(run_and_apply(editor))
        await until(lambda: any(f"reply {number}" in each.text for each in editor.of_type("text")))
        [worker] = psutil.Process(editor.process.pid).children()
        worker.kill()
        await run
        assert world.text(f"before{number}.txt") == "before\n"
        assert world.text(f"after{number}.txt") == "after\n"
        assert world.text("never.txt") is None

    await without_growth(editor, run_with_a_kill, warm_up=1, rounds=2)
