"""`tandem acp`: serves one client on the standard streams, until it goes away."""

import asyncio
import signal
import sys
from contextlib import suppress
from typing import cast

import acp

from tandem.app.engine import Engine
from tandem.app.frontend import Frontend
from tandem.config.paths import UserPaths, log_to_file
from tandem.workspace.buffers import Buffers

from .agent import TandemAgent

MESSAGE_BYTES = 128 * 2**20


def serve() -> int:
    user_paths = UserPaths.of_user()
    log_to_file(user_paths)
    asyncio.run(_serve(user_paths))
    return 0


async def _serve(user_paths: UserPaths) -> None:
    reader, writer = await acp.stdio_streams(limit=MESSAGE_BYTES)
    sys.stdout = sys.stderr  # a stray `print` would break the protocol
    engine = Engine(user_paths, Buffers(), Frontend())
    # The package routes only the methods that an agent has, though its Protocol lists them all.
    agent = cast(acp.Agent, TandemAgent(engine))
    serving = asyncio.create_task(acp.run_agent(agent, writer, reader))
    loop = asyncio.get_running_loop()
    for name in ("SIGTERM", "SIGINT", "SIGHUP"):
        number = getattr(signal, name, signal.SIGTERM)
        signal.signal(number, lambda number, frame: loop.call_soon_threadsafe(serving.cancel))
    try:
        with suppress(asyncio.CancelledError, ConnectionError):
            await serving
    finally:
        await engine.close()
