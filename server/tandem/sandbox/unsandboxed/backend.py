"""Runs commands on the real disk."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial

from tandem.uninterrupted import in_thread, uninterrupted
from tandem.workspace.view import ProjectView
from tandem_tools.contract import Completed

from ..backend import Command
from ..process.child import start_plain
from ..running import RunningCommand
from .disk_changes import DiskChanges
from .unasked_git import with_safe_git
from .write_out import WriteOut

_TAKEN_BACK = (
    "The staged edits were taken off the disk before this command ended, "
    "so it may have seen the files without them."
)


class Unsandboxed:
    """Implements `Backend`.

    The disk can hold one write-out at a time. So a background command has the stage on disk only
    until the next command starts or the run ends.
    """

    def __init__(
        self,
        view: ProjectView,
        write_out: WriteOut,
        watch_view: Callable[[], Callable[[], bool]],
        on_end: Callable[[], None],
        only_looks: Callable[[str], bool],
    ) -> None:
        self.changes = DiskChanges(view.root)
        self._only_looks = only_looks
        self._view = view
        self._write_out = write_out
        self._watch_view = watch_view
        self._on_end = on_end
        self._starting = asyncio.Lock()
        self._background: _WrittenOut | None = None

    async def start(self, command: Command) -> RunningCommand:
        if not command.trial_view and await asyncio.to_thread(self._only_looks, command.line):
            return await self._look(command)
        async with self._starting, AsyncExitStack() as starting:
            await self._take_back()
            staged = self._write_out.staged(command.line, command.trial_view, self._watching)
            notes = await starting.enter_async_context(staged)
            child = await start_plain(
                command.line, self._view.root, feed=command.feed, env=None, limit=command.limit
            )
            written_out = _WrittenOut(starting.pop_all(), notes, bool(self._view.stage))
            if command.background:
                self._background = written_out

        async def conclude(done: Completed, keeps_writes: bool) -> Completed:
            await written_out.end()
            self._on_end()
            return replace(done, notes=tuple(notes))

        has_changed = self._watch_view()
        return RunningCommand(child, conclude, lambda: written_out.ended_early or has_changed())

    async def close(self) -> None:
        await self._take_back()

    def end_stashes(self) -> list[str]:
        return self._write_out.end_stashes()

    async def _look(self, command: Command) -> RunningCommand:
        """Nobody has approved it, so the disk stays as it is."""
        root = self._view.root
        if not self._background:  # which keeps this chat's own edits there
            await self._write_out.wait_for_clear_disk()
        line = await asyncio.to_thread(with_safe_git, command.line, root)
        child = await start_plain(line, root, feed=command.feed, env=None, limit=command.limit)

        async def conclude(done: Completed, keeps_writes: bool) -> Completed:
            return done

        return RunningCommand(child, conclude, self._watch_view())

    @asynccontextmanager
    async def _watching(self) -> AsyncGenerator[None]:
        staged = [change.path for change in self._view.stage]
        before = await asyncio.to_thread(self.changes.before_command, staged)
        try:
            yield
        finally:
            await in_thread(partial(self.changes.after_command, before))

    async def _take_back(self) -> None:
        background, self._background = self._background, None
        if background:
            await background.end(early=True)


class _WrittenOut:
    def __init__(self, block: AsyncExitStack, notes: list[str], has_edits: bool) -> None:
        self.ended_early = False
        self._block, self._notes, self._has_edits = block, notes, has_edits
        self._ending: asyncio.Task[None] | None = None

    async def end(self, *, early: bool = False) -> None:
        if not self._ending:
            if early and self._has_edits:
                self.ended_early = True
                self._notes.append(_TAKEN_BACK)
            self._ending = asyncio.create_task(self._block.aclose())
        await uninterrupted(self._ending)
