"""Runs commands on the real disk."""

import asyncio
import shlex
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import replace

from tandem.uninterrupted import uninterrupted
from tandem.workspace.search.safe_git import with_safe_git
from tandem.workspace.view import ProjectView
from tandem_tools.contract import Completed

from ..command import Command, RunningCommand
from ..environment import users_environment
from ..git.stashes import Stashes
from ..processes import shell_program, start_plain, start_users_command
from .write_out import Owner, written_out

_ENDED_EARLY = "The staged edits may have been taken off the disk before this command ended."


class Unsandboxed:
    """Implements `Backend`.

    The disk can hold one write-out at a time, so a background command keeps its write-out only
    until the next command starts or the run ends.
    """

    def __init__(
        self,
        view: ProjectView,
        owner: Owner,
        stashes: Stashes,
        watch_view: Callable[[], Callable[[], bool]],
        on_end: Callable[[], None],
        is_read_only: Callable[[str], bool],
    ) -> None:
        self._view, self._owner, self._stashes = view, owner, stashes
        self._watch_view, self._on_end, self._is_read_only = watch_view, on_end, is_read_only
        self._starting = asyncio.Lock()
        self._background: Callable[[], asyncio.Task[None]] | None = None
        """Ends the write-out of the latest background command."""

    async def start(self, command: Command) -> RunningCommand:
        trial, root = command.trial_view, self._view.root
        async with self._starting, AsyncExitStack() as starting:
            line, notes = command.line, list[str]()
            is_models = not (trial or command.by_user)
            read_only = is_models and await asyncio.to_thread(self._is_read_only, line)
            if read_only:  # nobody has approved it, so the disk stays as it is
                line = await asyncio.to_thread(with_safe_git, line, root)
                if not self._background:
                    async with self._owner.lock():  # another chat's edits may be on the disk
                        pass
            else:
                await self.close()
                view, state_of = trial or self._view, self._stashes.for_disk
                block = written_out(view, self._owner, is_trial=bool(trial), state_of=state_of)
                notes = await starting.enter_async_context(block)
            if command.by_user:
                env, program = users_environment(attached=command.attached), shell_program(line)
                start = start_users_command(program, root, env, attached=command.attached)
            else:
                if (temporary := self._view.temporary) and "TMPDIR" in line:
                    # For the line alone: a job could tamper with its programs' files there.
                    folder = shlex.quote(str(await asyncio.to_thread(temporary.made)))
                    line = f"TMPDIR={folder}; export -n TMPDIR; {line}"
                start = start_plain(line, root, feed=command.feed, env=None, limit=command.limit)
            child = await start
            cleanup, ending = starting.pop_all(), list[asyncio.Task[None]]()

            def end() -> asyncio.Task[None]:
                if not ending:
                    ending.append(asyncio.create_task(cleanup.aclose()))
                return ending[0]

            if command.background and not read_only:
                self._background = end

        has_edits, has_changed = bool(self._view.stage), self._watch_view()

        async def conclude(done: Completed, keeps_writes: bool) -> Completed:
            early = [_ENDED_EARLY] if ending and has_edits else []
            await uninterrupted(end())
            self._on_end()
            return replace(done, notes=(*early, *notes))

        running = RunningCommand(
            child, conclude, lambda: (has_edits and bool(ending)) or has_changed()
        )
        if command.background:
            running.move_to_background()
        return running

    async def close(self) -> None:
        end, self._background = self._background, None
        if end:
            await uninterrupted(end())
