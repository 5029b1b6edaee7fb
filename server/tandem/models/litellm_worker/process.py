"""The transport through litellm. Its process starts on demand, and stops when it is not needed."""

import asyncio
import os
import pickle
import subprocess
import sys
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from typing import IO

from tandem.frozen import Frozen

from ..failure import Failed, Failure
from ..formats.json_values import Json
from ..routes import Post, Stream

_START_SECONDS = 120

_LOG_BYTES = 1_000_000


class Start(Frozen):
    job: int
    post: Post


class End(Frozen):
    """Nobody waits for this job any more: hang up, if it still runs."""

    job: int


Command = Start | End


class Accepted(Frozen):
    """The worker has loaded litellm, and is about to send the request."""


class Finished(Frozen):
    """The stream has no more events."""


Report = Accepted | Json | Finished | Failure
"""The worker sends pairs of a job and a report. Finished or a Failure is the job's last."""


class WorkerPipes:
    """One worker process and its pipes. Threads move the bytes, so it needs no event loop."""

    def __init__(self, log: Path | None, idle_seconds: float) -> None:
        self._log = log
        self._idle_seconds = idle_seconds
        self._outbox = SimpleQueue[Command | None]()  # None only wakes the writer
        self._lock = Lock()
        self._listeners: dict[int, Callable[[Report], None]] = {}
        self._alive = True
        self._process = _spawn(log)
        self._reader = Thread(target=self._read, args=(self._process.stdout,), daemon=True)
        self._reader.start()
        Thread(target=self._write, args=(self._process.stdin,), daemon=True).start()

    def keep_alive(self) -> bool:
        """Put off the process's retirement. False if it is too late."""
        with self._lock:
            self._outbox.put(None)
            return self._alive

    def listen(self, job: int, listener: Callable[[Report], None]) -> None:
        """Until `end`, another thread calls `listener` with each report on the job."""
        with self._lock:
            self._listeners[job] = listener
            if not self._alive:
                listener(Failure("The model worker has stopped."))

    def send(self, command: Command) -> None:
        self._outbox.put(command)

    def end(self, job: int) -> None:
        with self._lock:
            del self._listeners[job]
            self.send(End(job))

    def kill(self) -> None:
        self._alive = False
        self._process.kill()

    def wait(self) -> None:
        self._reader.join()

    def _write(self, pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:  # the reader reports a death
            while self._alive:
                try:
                    command = self._outbox.get(timeout=self._idle_seconds)
                except Empty:
                    self._retire_if_idle()
                    continue
                if command is not None:
                    pipe.write(pickle.dumps(command))
                    pipe.flush()

    def _retire_if_idle(self) -> None:
        with self._lock:
            if not self._listeners and self._outbox.empty():
                self.kill()

    def _read(self, pipe: IO[bytes]) -> None:
        with suppress(Exception), pipe:  # a pickle that is cut short can raise almost anything
            while True:
                job, report = pickle.load(pipe)
                with self._lock:
                    if listener := self._listeners.get(job):
                        listener(report)
        self.kill()
        self._outbox.put(None)
        message = f"The model worker stopped with exit code {self._process.wait()}."
        failure = Failure(f"{message} See {self._log}." if self._log else message)
        with self._lock:
            for listener in self._listeners.values():
                listener(failure)


class Worker:
    def __init__(self, log: Path | None = None, idle_seconds: float = 300) -> None:
        """The process writes its stderr to `log`, and retires after `idle_seconds`."""
        self._spawn = partial(WorkerPipes, log, idle_seconds)
        self._pipes: WorkerPipes | None = None
        self._jobs = count()

    def warm(self) -> None:
        """Start the process unless it is running. Returns at once, and needs no event loop."""
        with suppress(Failed):  # `open` tries again, and has someone to tell
            self._running()

    async def close(self) -> None:
        pipes, self._pipes = self._pipes, None
        if pipes is not None:
            pipes.kill()
            await asyncio.to_thread(pipes.wait)

    @asynccontextmanager
    async def open(self, post: Post, sending: Callable[[], None]) -> AsyncGenerator[Stream]:
        pipes, job = self._running(), next(self._jobs)
        loop, reports = asyncio.get_running_loop(), asyncio.Queue[Report]()

        def deliver(report: Report) -> None:
            loop.call_soon_threadsafe(reports.put_nowait, report)

        pipes.listen(job, deliver)
        try:
            pipes.send(Start(job, post))
            try:
                first = await asyncio.wait_for(reports.get(), _START_SECONDS)
            except TimeoutError:
                pipes.kill()
                raise Failed(Failure("The model worker does not respond.")) from None
            if isinstance(first, Failure):
                raise Failed(first)
            sending()
            yield Stream(_events(reports))
        finally:
            pipes.end(job)

    def _running(self) -> WorkerPipes:
        if self._pipes is None or not self._pipes.keep_alive():
            try:
                self._pipes = self._spawn()
            except OSError as error:
                raise Failed(Failure(f"The model worker cannot be started: {error}")) from error
        return self._pipes


async def _events(reports: asyncio.Queue[Report]) -> AsyncIterator[Json]:
    while isinstance(report := await reports.get(), dict):
        yield report
    if isinstance(report, Failure):
        raise Failed(report)


def _spawn(log: Path | None) -> subprocess.Popen[bytes]:
    stderr = _open_log(log)
    try:
        return subprocess.Popen(
            # Started elsewhere, and with -P, it can neither import nor load the project's files.
            [sys.executable, "-P", "-m", "tandem.models.litellm_worker"],
            cwd=Path(sys.executable).anchor,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            # Out of reach of the terminal's Ctrl-C. It exits when its stdin closes.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
    finally:
        if stderr != subprocess.DEVNULL:
            os.close(stderr)


def _open_log(log: Path | None) -> int:
    if log is not None:
        with suppress(OSError):  # no reason to go without a model
            log.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            full = log.exists() and log.stat().st_size > _LOG_BYTES
            flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | (os.O_TRUNC if full else 0)
            return os.open(log, flags, 0o600)
    return subprocess.DEVNULL
