"""Serves on the standard streams, each behind a thread so that a slow editor stalls nothing."""

import asyncio
import json
import os
import queue
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO

from tandem.config.paths import UserPaths, log_to_file

from .pygls_adapter import Unreadable
from .server import Server

MESSAGE_BYTES = 128 * 2**20

# A request needs the GIL several times, and by default a busy thread keeps it for 5 ms each time.
_SWITCH_SECONDS = 0.0005


def serve() -> int:
    sys.setswitchinterval(_SWITCH_SECONDS)
    user_paths = UserPaths.of_user()
    log_to_file(user_paths)
    return asyncio.run(_serve(user_paths, *_claim_streams()))


async def _serve(user_paths: UserPaths, source: BinaryIO, sink: BinaryIO) -> int:
    loop, server, writer = asyncio.get_running_loop(), Server(user_paths), _Writer(sink)
    server.protocol.set_writer(writer)

    def soon(callback: Callable[..., object], *args: Any) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(callback, *args)

    def read() -> None:
        with suppress(OSError):
            while (message := _read_message(source)) is not _END:
                soon(server.protocol.receive, message)
        soon(server.exiting.set)

    def stop(number: int, frame: object) -> None:
        if number != getattr(signal, "SIGHUP", None):  # that only says that the editor has gone
            soon(server.end_runs)
        soon(server.exiting.set)

    for name in ("SIGTERM", "SIGINT", "SIGHUP"):
        signal.signal(getattr(signal, name, signal.SIGTERM), stop)
    threading.Thread(target=read, name="lsp-read", daemon=True).start()
    await server.exiting.wait()
    await server.leave_editor()
    writer.close()
    await server.close()
    return 0 if server.was_shut_down else 1


def _claim_streams() -> tuple[BinaryIO, BinaryIO]:
    """Keep the real streams to ourselves: a stray `print` or `read` would break the protocol."""
    source, sink = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return source, sink


_END = object()


def _read_message(source: BinaryIO) -> Any:
    length: int | None = None
    while line := source.readline(4096):
        # Searched for, not matched: a frame with a wrong length leaves its tail before this.
        _, named, value = line.lower().rpartition(b"content-length:")
        if named and value.strip().isdigit():
            length = int(value)
        elif not line.strip() and length is not None:
            return _read_body(source, length)
    return _END


def _read_body(source: BinaryIO, length: int) -> Any:
    if length > MESSAGE_BYTES:
        while length and (skipped := len(source.read(min(length, 2**20)))):
            length -= skipped
        return Unreadable(f"A message may have {MESSAGE_BYTES // 2**20} MB at most.")
    try:
        # Editors pass a file's invalid bytes along as they are.
        return json.loads(source.read(length).decode(errors="surrogateescape"))
    except (ValueError, RecursionError) as error:
        return Unreadable(f"The message is not JSON: {error}")


class _Writer:
    def __init__(self, sink: BinaryIO) -> None:
        self._sink = sink
        self._queue: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._drain, name="lsp-write", daemon=True)
        self._thread.start()

    def write(self, data: bytes) -> None:
        self._queue.put(data)

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join(1)

    def _drain(self) -> None:
        while (data := self._queue.get()) is not None:
            with suppress(OSError):  # the editor is gone, as the reader will find
                self._sink.write(data)
                self._sink.flush()
        with suppress(OSError):
            self._sink.close()
