"""Questions for the person at the terminal, and the signals that they send."""

import asyncio
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress

from tandem.app.frontend import PROMPT_CHARACTERS

from .output import printable, say

_PIPE_SECONDS = 3
_MOST_BYTES = 4 * PROMPT_CHARACTERS + 4
"""Enough to show that a text is too long."""


def at_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def piped_input(*, is_expected: bool) -> bytes:
    """Unless it `is_expected`, the pipe may be one that nobody will ever write to or close."""
    if sys.stdin is None or (sys.stdin.isatty() and not is_expected):
        return b""
    first: list[bytes] = []

    def read_first() -> None:
        with suppress(OSError):  # as under `nohup`, which leaves it unreadable
            first.append(os.read(sys.stdin.fileno(), 1))

    (reading := threading.Thread(target=read_first, daemon=True)).start()
    reading.join(None if is_expected else _PIPE_SECONDS)
    if reading.is_alive():
        say(
            f"Standard input was not read, since nothing came in {_PIPE_SECONDS} s. "
            "Add </dev/null to skip this wait, or give `-` as the prompt to wait longer."
        )
        return b""
    return first[0] + sys.stdin.buffer.read(_MOST_BYTES) if any(first) else b""


class Keyboard:
    """Reads only while a question is open. A line goes to the question that was asked last."""

    def __init__(self, pause_progress: Callable[[], AbstractContextManager[None]]) -> None:
        self._pause_progress = pause_progress
        self._waiting: dict[asyncio.Future[str | None], str] = {}
        """Each open question's answer and prompt, oldest first."""
        self._one_choice = asyncio.Lock()
        self._reading = False

    async def choose(self, message: str, choices: Sequence[str]) -> str | None:
        """Anything but a choice's number or its whole name counts as no answer."""
        menu = "  ".join(f"[{number}] {choice}" for number, choice in enumerate(choices, 1))
        async with self._one_choice:  # or a yes to one could land on another that has just come
            answer = (await self.line(f"{message}\n{menu} > ") or "").strip().casefold()
        numbered = enumerate(choices, 1)
        return next((c for number, c in numbered if answer in (str(number), c.casefold())), None)

    async def line(self, prompt: str) -> str | None:
        """None once the input is closed."""
        loop = asyncio.get_running_loop()
        waiter: asyncio.Future[str | None] = loop.create_future()
        self._waiting[waiter] = prompt
        try:
            with self._pause_progress():
                self._ask_latest(loop)
                return await waiter
        finally:
            was_latest = waiter is next(reversed(self._waiting))
            del self._waiting[waiter]
            if waiter.cancelled():
                say("")
            if was_latest and self._waiting:
                self._ask_latest(loop)

    def _ask_latest(self, loop: asyncio.AbstractEventLoop) -> None:
        _drop_typeahead()
        prompt = next(reversed(self._waiting.values()))
        print(printable(prompt), end="", file=sys.stderr, flush=True)
        self._start_reading(loop)

    def _start_reading(self, loop: asyncio.AbstractEventLoop) -> None:
        def read() -> None:
            data = b""
            with suppress(OSError):
                data = os.read(sys.stdin.fileno(), 65_536)
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(self._deliver, data)

        if not self._reading:
            self._reading = True
            threading.Thread(target=read, daemon=True).start()

    def _deliver(self, data: bytes) -> None:
        self._reading = False
        if (waiter := next(reversed(self._waiting), None)) and not waiter.done():
            waiter.set_result(data.decode(errors="replace").strip() if data else None)


def _drop_typeahead() -> None:
    """What was typed before a question was shown does not answer it."""
    if sys.platform != "win32":
        import termios

        with suppress(termios.error):
            termios.tcflush(sys.stdin, termios.TCIFLUSH)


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
