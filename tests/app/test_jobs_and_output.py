"""Commands in the background, and what becomes of a command's output."""

import json
import re
import socket
import threading
from itertools import count
from pathlib import Path

import psutil
import pytest

from kit.model import Call
from kit.world import KEY, after, bash, edit, eventually, read, write
from tandem.app.findings.actions import start_review
from tandem.errors import Refused
from tandem_tools.contract import Result
from tandem_tools.external import ExternalTool

pytestmark = pytest.mark.usefixtures("sandboxed")


def start(command):
    return bash(command, run_in_background=True)


def job(action, id=1, **more):
    return Call("Job", raw=json.dumps({"id": id, "action": action, **more}))


def kept_path(request):
    return re.search(r"\[Full output: (.+)\]$", request.results[0])[1]


async def test_a_job_gives_each_line_once_and_its_writes_are_staged_at_its_end(world, agent):
    script = "echo one; until [ -e $TMPDIR/go ]; do sleep 0.05; done; echo two; touch made; exit 3"
    ended = await agent.run(
        start(script),
        job("output", timeout=30_000),
        job("output", timeout=0),
        [bash("touch $TMPDIR/go"), job("wait")],
    )
    assert world.result(0) == "[Started as job 1]" and world.result(1).startswith("one\n[Job 1 has")
    assert "no new output" in world.result(2)
    assert "two\n[Job 1 has ended with exit code 3]" in world.result(3)
    assert ended.changed == ("made",) and "[Job 1 (" not in world.model.requests[-1].text
    assert [(e.job, e.code) for e in agent.of_type("job_ended")] == [("1", 3)]


async def test_a_command_waits_for_a_server_that_is_still_starting(world, agent):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    busy = "import time; end = time.time() + 1\nwhile time.time() < end: pass"
    world.save("serve.py", f"{busy}\nimport socket; socket.create_server(('', {port})).accept()\n")
    await agent.run([start("python3 serve.py"), bash(f"echo > /dev/tcp/127.0.0.1/{port}")])
    assert world.model.requests[1].results[1].startswith("[Exit code 0]")


async def test_a_buffer_outside_the_project_is_no_change_of_its_files(world, agent):
    """An editor's chat page is such a buffer, and changes at every step."""
    page, versions = (world.home / "chat.md").as_uri(), count()

    def redraw():
        agent.engine.buffers.set(page, "text", next(versions))

    world.save("a.py", "1\n")
    ended = await agent.run(start("sleep 60"), *[after(redraw, read("a.py"))] * 12)
    assert ended.reason == "stuck" and "changed files" not in world.model.requests[-1].text


async def test_the_user_follows_and_stops_a_job_and_the_model_is_told(world, agent):
    world.save("a.py", "1\n")
    session = await agent.start(
        start(r"printf '\033[1mready\033[0m\n'; sleep 60 &"),
        job("output", timeout=30_000),
        edit("a.py", "1", "2"),
        read("a.py"),
    )
    await session.wait()
    assert world.model.requests[-1].text.count("has the changed files") == 1
    assert session.jobs[0].running and await session.job_output("1") == "ready\n"
    await session.stop_job("1")
    assert not session.jobs[0].running
    with pytest.raises(Refused, match="no job 2"):
        await session.stop_job("2")
    await agent.run(chat="last")
    assert "was stopped by the user" in world.model.requests[-1].text


def test_a_job_ends_with_tandem_and_ids_go_on_in_the_next_process(world):
    mark = f"86400.{id(world)}"
    world.model.play(start(f"sleep {mark}"), "Started.", [job("output"), start("sleep 60")])
    assert world.cli("run", "Serve.", "--json").lines[-1]["type"] == "run_ended"
    assert not [p for p in psutil.process_iter(["cmdline"]) if mark in (p.info["cmdline"] or ())]
    world.cli("run", "Again.", "--chat", "last")
    assert (
        f"[Job 1 (sleep {mark}) was stopped when the chat was closed.]"
        in world.model.requests[2].text
    )
    gone, started = world.model.requests[3].results
    assert "Jobs end when Tandem exits" in gone and "job 2" in started


async def test_a_job_is_judged_like_any_command_and_there_are_only_so_many(world, agent):
    calls = [start("curl x"), *(start(f"sleep 6{n}") for n in range(9))]
    await agent.run(calls, settings={"permissions": {"deny": ["run(curl *)"]}})
    denied, *started, refused = world.model.requests[1].results
    assert "Denied" in denied and started[-1] == "[Started as job 8]" and "Stop one" in refused


async def test_rules_know_where_a_workdir_leads(world, agent):
    world.save("a b/private.txt", "walrus\n")
    calls = [
        bash("cat < private.txt", workdir="a b"),
        bash("pwd; echo ran # a comment", workdir="a b"),
        bash("true; echo ran", workdir="missing"),
    ]
    rules = {"deny": ["read(a b/private.txt)"], "allow": ["run(cat *)", "run(pwd)", "run(echo *)"]}
    rules["allow"].append("run(true)")
    await agent.run(calls, settings={"permissions": rules, "sandbox": "off"})
    private, there, missing = world.model.requests[1].results
    assert "Denied" in private and there == f"{world.root}/a b\nran\n[Exit code 0]"
    assert "No such file" in missing and "ran" not in missing


async def test_cut_output_is_kept_plain_and_without_keys_for_tools_and_commands(world, agent):
    middle = rf"printf '10%%\r\033[31mFAILED\033[0m {KEY}\r\n'"
    paths = []

    def look(request):
        paths.append(path := kept_path(request))
        grep = Call("Grep", pattern="FAILED", path=path)
        return [
            grep,
            read(path, offset=20_001, limit=1),
            bash(f"grep -c . {path}"),
            write(path, ""),
        ]

    await agent.run(bash(f"seq 20000; {middle}; seq 20000"), look)
    assert len(world.result(0)) <= 30_000 and "FAILED" not in world.result(0)
    found, line, counted, written = world.model.requests[2].results
    assert found.endswith(":20001:FAILED [key removed]") and "20001\tFAILED" in line
    assert counted.startswith("40001") and "Denied" in written

    await agent.run(read(paths[0]))
    assert "Denied" in world.model.requests[-1].results[0], "it is this chat's alone"


async def test_what_the_models_own_command_changed_is_no_news_to_a_follow_up(world, agent):
    world.save("a.py", "1\n")
    await agent.run(read("a.py"), bash("echo 2 >> a.py"))
    await agent.run(chat="last")
    assert "Changed since" not in world.model.requests[-1].text


async def test_any_tools_cut_result_is_kept(world, agent):
    async def flood(arguments):
        return Result("row\n" * 20_000)

    settings = {"permissions": {"allow": ["tool(Flood)"]}}
    await agent.run(Call("Flood"), tools=[ExternalTool("Flood", "", {}, flood)], settings=settings)
    assert Path(kept_path(world.model.requests[1])).read_text().count("row") == 20_000


async def test_ignored_files_that_a_command_wrote_can_be_read_but_not_through_links(world, agent):
    world.save(".gitignore", "build/\n")
    (world.home / "private").write_text("walrus\n")
    links = f"ln -s {world.home} build/door; ln -s {world.home}/private build/window"
    looks = [
        read("build/log"),
        Call("Grep", pattern="made|walrus", path="build"),
        Call("Glob", pattern="build/l*"),
        edit("build/log", "made", "x"),
        read("build/door/private"),
        read("build/window"),
    ]
    await agent.run(bash(f"mkdir build; echo made > build/log; {links}"), looks)
    shown, found, listed, edited, *through_links = world.model.requests[2].results
    assert "1\tmade" in shown and found == "build/log:1:made" and listed == "build/log"
    assert "a command wrote it" in edited and all("not exist" in each for each in through_links)


@pytest.mark.parametrize("sandbox", ["require", "off"])
def test_a_job_and_its_daemon_end_when_tandem_is_killed(world, sandbox):
    mark = f"600.{id(world)}"
    released = threading.Event()

    def sleepers():
        return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", mark]]

    world.configure(sandbox=sandbox, permissions={"allow": ["run(*)"]})
    world.model.play(
        start(f"setsid sleep {mark} & sleep {mark}"), after(lambda: released.wait(60), "Done.")
    )
    with world.spawn("run", "Serve.") as tandem:
        eventually(lambda: len(sleepers()) == 2)
        tandem.kill()
    released.set()
    eventually(lambda: not sleepers())


async def test_what_a_job_puts_in_the_background_lasts_in_another_folder_too(world, agent):
    world.save("web/a", "")
    line = "(sleep 0.5; echo still here) &"
    await agent.run(bash(line, run_in_background=True, workdir="web"), job("wait"))
    assert "still here" in world.result(0) + world.result(1)


async def test_a_review_takes_neither_the_chats_news_of_jobs_nor_its_to_dos(world, agent):
    session = await agent.start(write("a.py", "a\n"), start("sleep 3; exit 7"))
    await session.wait()
    await agent.event("job_ended")
    await start_review(session, None)
    await session.wait()
    assert "Todo" not in world.model.requests[-1].tools
    await agent.run(chat=session.id)
    assert "exit code 7" in world.model.requests[-1].text
