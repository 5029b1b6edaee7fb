"""A program that Tandem itself talks to, such as a language server, confined and on the view.

Its files follow the view. It has no network and no secret, whatever the rules grant to commands,
and what it writes is dropped.
"""

import asyncio
import os
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tandem.uninterrupted import uninterrupted
from tandem.workspace.disk.files import DiskChange
from tandem_tools.contract import ToolError

from .command import Command, Launch, RunningCommand
from .live import LiveFiles
from .processes import Child


class Helper:
    """Has the program's standard input and output. What else it prints is kept as a job's is."""

    def __init__(self) -> None:
        self.output = asyncio.StreamReader()
        self._running: RunningCommand | None = None
        self._transports: list[asyncio.BaseTransport] = []
        self._is_outdated = False

    @contextmanager
    def connected(self, command: Command) -> Generator[Command]:
        """Start the command that this gives before leaving."""
        (reads, sends), (receives, writes) = os.pipe(), os.pipe()
        self._files = os.fdopen(receives, "rb", 0), os.fdopen(sends, "wb", 0)
        line = f"exec <&{reads} >&{writes} {reads}<&- {writes}>&-; {command.line}"
        try:
            yield replace(command, line=line, pipes=(reads, writes))
        finally:
            os.close(reads)
            os.close(writes)

    async def attach(
        self,
        running: RunningCommand,
        launch: Launch,
        child: Child,
        live: LiveFiles,
        ignored_writes: Sequence[Path],
    ) -> None:
        self._running, self._live = running, live
        self._ignored_writes, self._judged = ignored_writes, len(ignored_writes)
        self.to_own, self.to_real = launch.text_to_own, child.translate
        try:
            await uninterrupted(self._open_pipes())
        except BaseException:
            await self.close()
            raise

    async def _open_pipes(self) -> None:
        loop, reader = asyncio.get_running_loop(), asyncio.StreamReaderProtocol(self.output)
        output, _ = await loop.connect_read_pipe(lambda: reader, self._files[0])
        self.input, _ = await loop.connect_write_pipe(asyncio.Protocol, self._files[1])
        self._transports = [output, self.input]

    async def catch_up(self) -> dict[Path, DiskChange]:
        return await self._live.catch_up()

    def outdate(self) -> None:
        """Any file may have changed on the disk."""
        self._is_outdated = True

    def is_outdated(self, needs: Callable[[Path], bool]) -> bool:
        """Whether to start it anew, as after a change to an ignored file that it `needs`."""
        self._is_outdated |= any(map(needs, self._ignored_writes[self._judged :]))
        self._judged = len(self._ignored_writes)
        return self._is_outdated or self._was_revoked()

    def _was_revoked(self) -> bool:
        assert self._running
        return self._running.ended.done() and self._running.ended.exception() is not None

    async def check_access(self) -> None:
        """Call it before using an answer. Raises if the program could have read a new secret."""
        assert self._running
        await self._running.new_output()
        if self._was_revoked():
            raise ToolError("The language server was stopped, since a file has become secret.")

    async def last_words(self) -> str:
        assert self._running
        try:
            done = await self._running.wait(1)
        except ToolError as error:
            return str(error)
        return done.output if done else ""

    async def close(self) -> None:
        try:
            if self._running:
                await self._running.abandon()
        finally:
            for each in self._transports or self._files:
                each.close()
