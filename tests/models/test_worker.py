"""The life of the worker process."""

import asyncio
import os
import signal
import subprocess
import sys

import psutil
import pytest

from kit.model import Reply
from kit.processes import is_running, running_children
from tandem.core.events import Retrying, TextWithdrawn
from tandem.models.litellm_worker.process import Worker

SERVER = """
import sys, time
from tandem.models.litellm_worker.process import Worker
Worker().warm()
print(*{"litellm"} & set(sys.modules), flush=True)
try:
    time.sleep(100)
except KeyboardInterrupt:
    print("interrupted", flush=True)
    time.sleep(100)
"""

# Records every address that the worker's Python looks up or connects to.
WIRETAP = """
import sys
def record(event, arguments):
    if event == "socket.getaddrinfo":
        print("host", arguments[0], file=sys.stderr, flush=True)
    elif event == "socket.connect":
        print("host", arguments[1][0], file=sys.stderr, flush=True)
sys.addaudithook(record)
"""


def warmed(worker):
    """Warm `worker`, and return the process that this started."""
    before = running_children()
    worker.warm()
    (process,) = running_children() - before
    return process


async def test_a_worker_minds_its_own_business_and_is_replaced_if_it_dies(
    talk, model, tmp_path, monkeypatch, eventually
):
    project, site = tmp_path / "project", tmp_path / "site"
    for path, text in {
        project / "litellm.py": "raise SystemExit(9)",
        project / "tandem/__init__.py": "raise SystemExit(9)",
        project / ".env": "OPENAI_API_KEY=from-the-project",
        site / "sitecustomize.py": WIRETAP,
    }.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    monkeypatch.chdir(project)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([".", str(site)]))
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    worker = Worker(tmp_path / "worker.log")
    process, chat = warmed(worker), talk("gpt-4o via litellm", worker=worker)

    model.play("First.", Reply("Half", stall=60), "Whole.")
    await chat.step()
    asking = asyncio.create_task(chat.ask())
    await eventually(lambda: "Half" in chat.shown)
    process.kill()
    assert (await asking).text == "Whole."
    await worker.close()

    assert chat.events_of(TextWithdrawn) and "worker stopped" in chat.events_of(Retrying)[0].error
    assert model.requests[2].body == model.requests[1].body
    assert "from-the-project" not in model.requests[0].headers["authorization"]
    lines = (tmp_path / "worker.log").read_text().splitlines()
    assert {line for line in lines if line.startswith("host")} == {"host 127.0.0.1"}


async def test_a_worker_retires_when_idle_but_not_while_it_waits(talk, model, eventually):
    worker = Worker(idle_seconds=0.3)
    process = warmed(worker)
    await eventually(lambda: not is_running(process))
    process, chat = warmed(worker), talk(api="litellm", worker=worker, retry_seconds=())
    model.play(Reply("Slow.", stall=0.6))
    assert (await chat.ask()).text == "Slow."
    await eventually(lambda: not is_running(process))


async def test_closing_ends_the_process():
    worker = Worker()
    process = warmed(worker)
    await worker.close()
    assert not process.is_running()


@pytest.mark.skipif(os.name != "posix", reason="sends signals to a process group")
async def test_a_worker_survives_ctrl_c_but_not_its_server(eventually):
    command = [sys.executable, "-c", SERVER]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as server:
        try:
            assert server.stdout.readline() == b"\n", "starting the worker loaded litellm"
            (process,) = psutil.Process(server.pid).children()
            await asyncio.sleep(0.2)
            os.killpg(server.pid, signal.SIGINT)
            assert server.stdout.readline() == b"interrupted\n"
            await asyncio.sleep(0.3)
            assert is_running(process)
        finally:
            server.kill()
    await eventually(lambda: not is_running(process))
