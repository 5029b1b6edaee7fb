"""The loopback that a command sees, and joining connections across it."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Protocol

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]

LOOPBACK = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}
CHUNK_BYTES = 2**16


class Loopback(Protocol):
    @property
    def is_private(self) -> bool:
        """Whether its ports are apart from those of the user's machine."""
        ...

    async def socket(self, family: socket.AddressFamily) -> socket.socket: ...


class HostLoopback:
    """Implements `Loopback` for commands that share the ports of the user's machine."""

    is_private = False

    async def socket(self, family: socket.AddressFamily) -> socket.socket:
        return socket.socket(family)


class Server:
    """Calls `serve` for each connection to one port. Closing it ends them all."""

    def __init__(self, serve: Callable[[Stream], Awaitable[None]]) -> None:
        self.port = 0
        self._serve = serve
        self._servers: list[asyncio.Server] = []
        self._serving: set[asyncio.Task[None]] = set()

    async def listen(self, loopback: Loopback, port: int = 0) -> None:
        """Raises `OSError` if the port is taken. With 0 it takes a free one, for IPv4 alone."""
        try:
            await self._listen(loopback, socket.AF_INET, port)
            if port and await _has_ipv6(loopback):
                await self._listen(loopback, socket.AF_INET6, port)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        while self._servers:
            self._servers.pop().close()
        for task in self._serving:
            task.cancel()

    async def _listen(self, loopback: Loopback, family: socket.AddressFamily, port: int) -> None:
        with await loopback.socket(family) as listener:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind((LOOPBACK[family], port))
            self.port = listener.getsockname()[1]
            self._servers.append(await asyncio.start_server(self._accept, sock=listener.dup()))

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async def serve() -> None:
            with suppress(OSError):
                if self._servers:
                    await self._serve((reader, writer))

        self._serving.add(task := asyncio.create_task(serve()))
        task.add_done_callback(self._serving.discard)
        task.add_done_callback(lambda _: writer.close())


async def _has_ipv6(loopback: Loopback) -> bool:
    with suppress(OSError), await loopback.socket(socket.AF_INET6) as trial:
        trial.bind((LOOPBACK[socket.AF_INET6], 0))
        return True
    return False


async def connect_to(loopback: Loopback, port: int) -> Stream:
    """A server may listen on either of localhost's addresses."""

    async def connect(family: socket.AddressFamily) -> Stream:
        with await loopback.socket(family) as client:
            client.setblocking(False)
            await asyncio.get_running_loop().sock_connect(client, (LOOPBACK[family], port))
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return await asyncio.open_connection(sock=client.dup())

    try:
        return await connect(socket.AF_INET)
    except OSError:
        with suppress(OSError):
            return await connect(socket.AF_INET6)
        raise


async def join(near: Stream, far: Stream, may_go_on: Callable[[], bool] = lambda: True) -> None:
    """Pass bytes both ways until both sides have finished, or one fails. Closes `far`."""
    # Or a small write would wait for the acknowledgement of the last.
    near[1].get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    try:
        async with asyncio.TaskGroup() as both:
            both.create_task(_pass_on(near[0], far[1], may_go_on))
            both.create_task(_pass_on(far[0], near[1], may_go_on))
    except* OSError:
        pass
    finally:
        far[1].close()


async def _pass_on(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, may_go_on: Callable[[], bool]
) -> None:
    while data := await reader.read(CHUNK_BYTES):
        if not may_go_on():
            raise ConnectionAbortedError
        writer.write(data)
        await writer.drain()
    if writer.can_write_eof():
        writer.write_eof()
    else:
        writer.close()
