"""What holds for every command, with or without a sandbox."""

import asyncio
import subprocess
import sys
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from kit import needs
from tandem.key_redaction import key_values, without_keys
from tandem.sandbox.environment import sandbox_environment
from tandem.sandbox.processes import Output, has_bash, run_plain
from tandem_tools.bash import Bash, BashArguments
from tandem_tools.contract import Runs, ToolError

OWNER = """
import asyncio, sys
from pathlib import Path
sys.path.append(sys.argv.pop())
from tandem.sandbox.command import Access
from tandem.sandbox.shell import ChatShell
from tandem.sandbox.probe import probe
from kit.bystander import Bystander
from tandem.workspace.view import Buffers, ProjectView, Stage

async def main(base, backend, command):
    view = ProjectView(base / "project", Buffers(), Stage())
    found = backend and await probe(view.root, base / "state", backend)
    chat = ChatShell(base / "state/scratch", None)
    access = Access([], [], bool, bool, base / "record")
    async with chat.lend(view, found, access, lambda: Bystander(base / "record")) as shell:
        await shell.run(command, 60)

asyncio.run(main(Path(sys.argv[1]), *sys.argv[2:]))
"""


def escapers(project):
    """Starts three sleepers: a child, an orphan, and an orphan in a session of its own."""
    needs.program("setsid")
    return f"{project.nap} & ({project.nap} &); (setsid {project.nap} &); sleep 0.2"


async def bash(project, room=30_000, **arguments):
    tool = Bash(await project.shell())
    return await tool.run(BashArguments(**arguments), SimpleNamespace(room=room, view=project.view))


async def test_a_command_has_no_input_pager_or_keys(either, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-private")
    monkeypatch.setenv("PAGER", "less")
    output = await either.out("cat; pwd; echo $PAGER >&2; env")
    assert output.splitlines()[:2] == [str(either.root), "cat"]
    assert "sk-very-private" not in output


async def test_a_fed_command_keeps_its_streams_apart_and_whole(either):
    text = "é" * 200_000
    done = await either.run("cat; echo why >&2; exit 2", feed=text)
    assert (done.code, done.output, done.errors) == (2, text, "why\n")
    assert (await either.run("true", feed=text)).code == 0


async def test_a_flood_of_output_costs_no_memory(either):
    await either.run("true")
    tracemalloc.start()
    output = await either.out("echo first; head -c 200000000 /dev/zero; echo last")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert output.startswith("first") and output.endswith("last\n") and "199,970," in output
    assert peak < 5_000_000


@given(st.lists(st.text("abc")), st.integers(60, 100))
def test_output_is_the_same_however_it_arrives(chunks, limit):
    output, whole = Output(limit), "".join(chunks * 9)
    for chunk in chunks * 9:
        output.add(chunk.encode())
    if len(whole) <= limit:
        assert output.text() == whole
        return
    head, marker, tail = output.text().split("\n")
    assert f" {len(whole) - len(head + tail):,} bytes" in marker
    assert whole.startswith(head) and whole.endswith(tail) and len(output.text().encode()) <= limit


async def test_everything_ends_with_the_command(either):
    assert await either.out(f"{escapers(either)}; echo done") == "done\n"
    await either.until(lambda: not either.nappers())


async def test_a_detached_process_that_has_ended_is_gone_while_the_command_runs(either):
    await either.out("pid=$(true & echo $!); while kill -0 $pid; do sleep 0.01; done", seconds=10)


async def test_everything_ends_on_a_timeout_and_the_output_stays(either):
    result = await bash(either, command=f"echo so far; {escapers(either)}; wait", timeout=1000)
    assert not result.ok and result.text.startswith("so far\n[Timed out after 1 s and was stopped")
    await either.until(lambda: not either.nappers())


async def test_everything_ends_on_a_cancel(either):
    task = asyncio.create_task(either.run(f"{escapers(either)}; wait"))
    await either.until(lambda: len(either.nappers()) == 3)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not either.nappers()


async def test_a_cancel_at_any_moment_of_the_start_leaves_nothing_running(either):
    for delay in range(0, 30, 2):
        task = asyncio.create_task(either.run(either.nap))
        await asyncio.sleep(delay / 1000)
        task.cancel()
        await asyncio.wait([task])
    assert await either.out("sleep 0.1; echo fine") == "fine\n"
    assert not either.nappers()


async def test_everything_ends_when_tandem_is_killed(either):
    backend = either.sandbox.backend if either.sandbox else ""
    arguments = [either.base, backend, f"{escapers(either)}; wait"]
    with subprocess.Popen(
        [sys.executable, "-c", OWNER, *arguments, Path(__file__).parents[1]]
    ) as owner:
        try:
            await either.until(lambda: len(either.nappers()) == 3)
        finally:
            owner.kill()
    await either.until(lambda: not either.nappers())
    await either.out("true")
    await either.end_run()
    assert not list(either.scratch.glob("run-*"))


async def test_a_python_without_pidfd_open_runs_commands(boxed, monkeypatch):
    monkeypatch.delattr("os.pidfd_open", raising=False)
    await boxed.out(f"echo a > a; {escapers(boxed)}")
    assert await boxed.staged() == {"a": "a\n"} and not boxed.nappers()


async def test_a_hook_runs_without_bash(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    done = await run_plain("echo $WORD", tmp_path, 30, env={"WORD": "hello"})
    assert not has_bash() and (done.code, done.output) == (0, "hello\n")


async def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(ToolError, match="gone"):
        await run_plain("true", tmp_path / "gone", 30)


async def test_bash_shows_the_exit_code(either):
    failed = await bash(either, command="echo no; exit 3")
    assert (failed.ok, failed.text) == (False, "no\n[Exit code 3]")
    assert (await bash(either, command="kill -9 $$")).text == "[Exit code 137]"
    assert (await bash(either, command="true", timeout=10**30)).ok


async def test_bash_fits_its_room(either):
    result = await bash(either, room=4000, command="seq 100000; touch new")
    assert len("\n".join([result.text, *result.notes]).encode()) <= 4000
    assert result.text.startswith("1\n2\n") and result.text.endswith("100000\n[Exit code 0]")
    assert "left out" not in (await bash(either, room=None, command="seq 100000")).text


async def test_bash_offers_only_what_applies(boxed, plain):
    inside, outside = Bash(await boxed.shell()), Bash(await plain.shell())
    arguments = BashArguments(command="make", network=True)
    assert set(inside.schema()["properties"]) > {"network", "unsandboxed"}
    assert set(outside.schema()["properties"]).isdisjoint({"network", "unsandboxed"})
    assert inside.effects(arguments, boxed.view) == [Runs("make", network=True)]
    assert outside.effects(arguments, plain.view) == [Runs("make")]


@pytest.mark.parametrize("bad", [{"command": "a\0"}, {"command": ""}, {"timeout": float("nan")}])
def test_bash_refuses_nonsense(bad):
    with pytest.raises(ValidationError):
        BashArguments(**{"command": "true"} | bad)


@pytest.mark.parametrize(
    "name", ["SECRET_KEY", "STRIPE_SECRET_KEY", "SECRET_KEY_BASE", "GPG_PASSPHRASE"]
)
def test_other_services_secrets_stay_out_of_the_sandbox(name, monkeypatch):
    monkeypatch.setenv(name, "hunter2")
    assert name not in sandbox_environment()


def test_provider_keys_are_told_from_other_variables():
    keys = ["GROQ_API_KEY", "ANTHROPIC_AUTH_TOKEN", "AWS_SECRET_ACCESS_KEY", "HF_TOKEN"]
    others = {"PATH": "/usr/local/bin", "OPENAI_API_BASE": "http://localhost", "GH_TOKEN": "t" * 9}
    environ = {name: f"value-of-{name}" for name in keys} | others | {"OLLAMA_API_KEY": "none"}
    assert without_keys(environ) == others
    assert sorted(key_values(environ)) == sorted(f"value-of-{name}" for name in keys)
