"""Turns signals that would end the process into a call on the event loop."""

import asyncio
import signal
from collections.abc import Callable, Generator
from contextlib import contextmanager


@contextmanager
def on_signals(callback: Callable[[], None], *names: str) -> Generator[None]:
    """A signal that is ignored, as under `nohup`, stays ignored. Windows lacks some."""
    loop = asyncio.get_running_loop()

    def handle(number: int, frame: object) -> None:
        loop.call_soon_threadsafe(callback)

    numbers = [each for each in signal.Signals if each.name in names]
    before = {
        number: signal.signal(number, handle)
        for number in numbers
        if signal.getsignal(number) is not signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
