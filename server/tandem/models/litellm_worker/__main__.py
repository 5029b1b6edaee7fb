"""Starts the worker. It reads commands from stdin, and exits when that closes."""

import asyncio
import gc
import os
import pickle
from threading import Thread
from typing import IO

from .environment import prepare_for_litellm
from .process import Command


def main() -> None:
    source, sink = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # litellm prints
    loop, commands = asyncio.new_event_loop(), asyncio.Queue[Command]()
    # Before the slow import, so that the worker notices at any time that the server has gone.
    Thread(target=_receive, args=(source, loop, commands), daemon=True).start()

    prepare_for_litellm()
    gc.disable()  # what the import makes is there to stay: never scan it
    from .call import Jobs

    gc.freeze()
    gc.enable()
    loop.run_until_complete(Jobs(sink).serve(commands))


def _receive(
    source: IO[bytes], loop: asyncio.AbstractEventLoop, commands: asyncio.Queue[Command]
) -> None:
    try:
        while True:
            loop.call_soon_threadsafe(commands.put_nowait, pickle.load(source))
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
