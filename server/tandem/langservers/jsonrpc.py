"""JSON-RPC with a child process, framed as LSP does it."""

import asyncio
import json
import os
import shutil
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from subprocess import PIPE
from typing import Any, Protocol, Self

from tandem.key_redaction import without_keys
from tandem.wording import single_spaced
from tandem_tools.contract import Json

METHOD_NOT_FOUND = -32601
MAX_MESSAGE_BYTES = 64_000_000
LAST_WORDS = 300

Handler = Callable[[str, Any], Any]
"""Takes the method and parameters of a request or notification, and gives the result."""


class RpcError(Exception):
    """An error response, from either side."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class Peer(Protocol):
    """The program at the other end."""

    output: asyncio.StreamReader

    def send(self, message: Json) -> None: ...

    def received(self, message: Json) -> Json:
        """The message as it is meant here."""
        ...

    async def last_words(self) -> str:
        """The end of what it has printed beside its messages."""
        ...

    async def close(self) -> None:
        """End it, and whatever it started."""
        ...


class HostProcess:
    """Implements `Peer`."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdout
        self.output, self._process = process.stdout, process
        self._stderr = b""
        self._killed = False
        self._draining = asyncio.create_task(self._drain_stderr())

    @classmethod
    async def start(
        cls, command: Sequence[str], cwd: Path, env: Mapping[str, str] | None = None
    ) -> Self:
        program, *arguments = command
        if sys.platform == "win32":
            program = shutil.which(program) or program  # Finds the .cmd files that npm installs.
        process = await asyncio.create_subprocess_exec(
            program,
            *arguments,
            cwd=cwd,
            env=without_keys(os.environ if env is None else env),
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            start_new_session=True,
        )
        return cls(process)

    def send(self, message: Json) -> None:
        if (stdin := self._process.stdin) and not stdin.is_closing():
            stdin.write(framed(message))

    def received(self, message: Json) -> Json:
        return message

    async def last_words(self) -> str:
        await asyncio.wait([self._draining], timeout=0.2)
        return self._stderr.decode(errors="replace")

    async def close(self) -> None:
        if not self._killed:  # another process may have the pid later
            self._killed = True
            if self._process.stdin:
                self._process.stdin.close()
            with suppress(ProcessLookupError, PermissionError):
                if sys.platform == "win32":
                    self._process.kill()
                else:
                    os.killpg(self._process.pid, signal.SIGKILL)
        # Bounded, since a process that left the group may hold the pipes open.
        await asyncio.wait([self._draining], timeout=1)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), 1)

    async def _drain_stderr(self) -> None:
        assert self._process.stderr
        while chunk := await self._process.stderr.read(65_536):
            self._stderr = (self._stderr + chunk)[-LAST_WORDS:]


class RpcConnection:
    def __init__(self, peer: Peer, handle: Handler) -> None:
        self._peer = peer
        self._handle = handle
        self._ids = count(1)
        self._waiting: dict[int, asyncio.Future[Json]] = {}
        self._reading = asyncio.create_task(self._read())

    def notify(self, method: str, params: Json | None = None) -> None:
        self._send({"method": method} if params is None else {"method": method, "params": params})

    async def request(self, method: str, params: Json | None = None) -> Any:
        """Raises `RpcError`, or `ConnectionError` if the process is gone."""
        number = next(self._ids)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        self._send({"id": number, "method": method} | ({"params": params} if params else {}))
        try:
            response = await self.wait_for(self._waiting[number])
        except asyncio.CancelledError:
            self.notify("$/cancelRequest", {"id": number})
            raise
        finally:
            del self._waiting[number]
        if error := response.get("error"):
            raise RpcError(error.get("code", 0), error.get("message", "no reason given"))
        return response.get("result")

    async def wait_for(self, future: "asyncio.Future[Any]") -> Any:
        """Await a result that depends on the process. Raises if the process dies first."""
        await asyncio.wait([future, self._reading], return_when=asyncio.FIRST_COMPLETED)
        if not future.done():
            self.check_alive()
        return future.result()

    def check_alive(self) -> None:
        if self._reading.done():
            raise ConnectionError(self._reading.result())

    async def close(self, grace_seconds: float) -> None:
        """End the process, and whatever it started."""
        try:
            with suppress(TimeoutError, ConnectionError, RpcError):
                async with asyncio.timeout(grace_seconds):
                    await self.request("shutdown")
                    self.notify("exit")
                    await asyncio.wait([self._reading])
        finally:
            await self._peer.close()
        await asyncio.wait([self._reading], timeout=1)

    def _send(self, message: Json) -> None:
        self._peer.send({"jsonrpc": "2.0", **message})

    async def _read(self) -> str:
        """Returns why it ended."""
        try:
            while True:
                self._receive(self._peer.received(await _next_message(self._peer.output)))
        except asyncio.IncompleteReadError:
            why = "it exited"
        except Exception as error:
            why = f"it broke the protocol: {str(error)[:200]}"
        words = single_spaced((await self._peer.last_words())[-LAST_WORDS:])
        await self._peer.close()
        return why + (words and f" (it printed: {words})")

    def _receive(self, message: Json) -> None:
        if "method" not in message:
            waiter = self._waiting.get(message.get("id", 0))
            if waiter and not waiter.done():
                waiter.set_result(message)
            return
        try:
            response = {"result": self._handle(message["method"], message.get("params"))}
        except RpcError as error:
            response = {"error": {"code": error.code, "message": str(error)}}
        if "id" in message:
            self._send({"id": message["id"], **response})


def framed(message: Json) -> bytes:
    body = json.dumps(message).encode()
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


async def _next_message(stream: asyncio.StreamReader) -> Json:
    length = None
    # Skip lines that are not headers, such as a wrapper script's greeting.
    while (line := (await stream.readuntil(b"\n")).strip()) or length is None:
        name, _, value = line.partition(b":")
        if name.lower() == b"content-length":
            length = int(value)
    if length > MAX_MESSAGE_BYTES:
        raise ValueError(f"a message of {length:,} bytes")
    return json.loads(await stream.readexactly(length))
