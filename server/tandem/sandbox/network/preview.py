"""Finds the ports that a job listens on, and serves them on the user's loopback."""

import asyncio
import os
import sys
import time
from collections.abc import AsyncGenerator
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from .sockets import HostLoopback, Loopback, Server, Stream, connect_to, join

_MOST_PORTS = 16
_LISTENING = b"0A"
# A server listens soon after its start, if it ever does.
_EARLY_SECONDS, _EARLY_POLL_SECONDS, _POLL_SECONDS = 10, 0.1, 1


async def addresses(pid: int, loopback: Loopback) -> AsyncGenerator[str]:
    """Yields each new address. They work until this is closed, also if the server restarts."""
    servers: dict[int, Server] = {}
    began = time.monotonic()
    try:
        while len(servers) < _MOST_PORTS:
            for port in sorted(await asyncio.to_thread(_ports, pid) - servers.keys()):
                server = servers[port] = Server(partial(_pass_on, loopback, port))
                if loopback.is_private:
                    try:
                        await server.listen(HostLoopback(), port)
                    except OSError:
                        await server.listen(HostLoopback())
                        yield f"http://127.0.0.1:{server.port}"
                        continue
                yield f"http://localhost:{port}"
            is_early = time.monotonic() - began < _EARLY_SECONDS
            await asyncio.sleep(_EARLY_POLL_SECONDS if is_early else _POLL_SECONDS)
        await asyncio.Event().wait()
    finally:
        for server in servers.values():
            server.close()


async def started_up(pid: int, deadline: float) -> None:
    """Wait until a job listens, has ended or has gone quiet."""
    with suppress(psutil.Error):
        job, used = psutil.Process(pid), None
        while time.monotonic() < deadline and not await asyncio.to_thread(_ports, pid):
            before, used = used, await asyncio.to_thread(_work_done, job)
            if used == before:
                return
            await asyncio.sleep(_EARLY_POLL_SECONDS)


def _work_done(job: psutil.Process) -> object:
    """It differs between two calls unless all of the job's processes have only slept."""
    work: dict[int, object] = {}
    for process in [job, *job.children(recursive=True)]:
        with suppress(psutil.Error):
            is_waiting = process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
            work[process.pid] = object() if is_waiting else process.cpu_times()
    return work


async def _pass_on(loopback: Loopback, port: int, client: Stream) -> None:
    await join(client, await connect_to(loopback, port))


def _ports(pid: int) -> set[int]:
    ports: set[int] = set()
    with suppress(psutil.Error):
        for process in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error, OSError):
                ports |= _ports_on_linux(process.pid) if sys.platform == "linux" else _own(process)
    return ports


def _own(process: psutil.Process) -> set[int]:
    found = process.net_connections("tcp")
    return {each.laddr.port for each in found if each.laddr and each.status == psutil.CONN_LISTEN}


def _ports_on_linux(pid: int) -> set[int]:
    """psutil knows only the sockets of this process's own network."""
    folder, held = Path(f"/proc/{pid}"), set[bytes]()
    for handle in (folder / "fd").iterdir():
        with suppress(OSError):
            if (target := os.readlink(handle)).startswith("socket:["):
                held.add(target[len("socket:[") : -1].encode())
    ports: set[int] = set()
    for table in ("net/tcp", "net/tcp6") if held else ():
        with suppress(FileNotFoundError), open(folder / table, "rb") as rows:
            next(rows)
            for row in map(bytes.split, rows):
                if row[3] != _LISTENING:  # those come first
                    break
                if row[9] in held:
                    ports.add(int(row[1][-4:], 16))
    return ports
