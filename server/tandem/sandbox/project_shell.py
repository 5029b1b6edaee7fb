"""The shell that tools and hooks use: the sandbox where there is one, else the disk."""

import shlex
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tandem.workspace.view import ProjectView
from tandem_tools.contract import OUTPUT_BYTES, Completed, ToolError

from .backend import Access, Backend, Command
from .process.child import output_limit
from .running import RunningCommand
from .shared.chat_sandbox import ChatSandbox

if TYPE_CHECKING:
    from .shared.sandbox import Sandbox
    from .unsandboxed.backend import Unsandboxed
    from .unsandboxed.write_out import WriteOut

_POP_SECONDS = 120
# With the index up to date, git merges the stash with later edits instead of refusing.
_POP = "cd {} && git add -u . && git stash pop -q"


class ProjectShell:
    """Implements `contract.BackgroundShell` for one run. `ChatShell.lend` makes it.

    A back end is loaded and made for its first command, which many runs never have.
    """

    def __init__(
        self,
        view: ProjectView,
        access: Access,
        chat_sandbox: ChatSandbox | None,
        write_out: Callable[[], "WriteOut"],
        watch_view: Callable[[], Callable[[], bool]],
        started: Callable[[RunningCommand], None],
    ) -> None:
        self._view, self._access, self._chat_sandbox = view, access, chat_sandbox
        self._write_out, self._watch_view, self._started = write_out, watch_view, started
        self._sandbox: Sandbox | None = None
        self._disk: Unsandboxed | None = None

    @property
    def sandboxed(self) -> bool:
        return self._chat_sandbox is not None

    @property
    def job_merges(self) -> int:
        """Grows when a background command in the sandbox ends, and what it wrote is staged."""
        return self._chat_sandbox.job_merges if self._chat_sandbox else 0

    async def run(
        self,
        command: str,
        seconds: float,
        *,
        network: bool = False,
        unsandboxed: bool = False,
        feed: str | None = None,
        limit: int | None = None,
    ) -> Completed:
        request = Command(command, output_limit(limit, feed), network, feed)
        return await (await self._start(request, unsandboxed)).finish(seconds)

    async def start(
        self,
        command: str,
        *,
        network: bool = False,
        unsandboxed: bool = False,
        limit: int | None = None,
    ) -> RunningCommand:
        request = Command(command, limit or OUTPUT_BYTES, network, background=True)
        return await self._start(request, unsandboxed)

    async def try_on(self, view: ProjectView, command: str, seconds: float) -> Completed:
        """Run a command on another view of the project, and stage nothing that it writes.

        Without a sandbox, what it writes to files that the view has not staged stays on disk.
        """
        request = Command(command, OUTPUT_BYTES, trial_view=view)
        return await (await self._start(request, unsandboxed=False)).finish(seconds)

    def noticed(self, paths: Iterable[Path] | None) -> None:
        """Report paths that changed on disk, ignored ones too, since most secrets are ignored.

        None means that any may have.
        """
        if self._sandbox:
            self._sandbox.noticed(paths)

    @property
    def unstaged(self) -> list[str]:
        """The project's files that commands outside the sandbox have changed on disk."""
        return self._disk.changes.names if self._disk else []

    async def end_stashes(self) -> list[str]:
        """Have the view, and later commands, hold the stashed edits again. Returns warnings."""
        warnings = self._disk.end_stashes() if self._disk else []
        try:
            return warnings + await self._pop_stashes()
        except ToolError as error:
            return [*warnings, f"A stash that a command left could not be popped. {error}"]

    async def close(self) -> None:
        """The run is over. Background commands go on."""
        async with AsyncExitStack() as closing:
            for backend in filter(None, (self._sandbox, self._disk)):
                closing.push_async_callback(backend.close)

    async def _pop_stashes(self) -> list[str]:
        """What is stashed in the sandbox would be staged as lost."""
        warnings: list[str] = []
        for top, count in (self._sandbox.stashes if self._sandbox else {}).items():
            folder = shlex.quote(f"./{self._view.name_of(max(top, self._view.root))}")
            for _ in range(count):
                done = await self.run(_POP.format(folder), _POP_SECONDS)
                if done.code != 0:
                    warnings.append(
                        "A stash that a command left did not pop cleanly. Check the staged edits "
                        f"for conflict markers and for work of yours that they undo: {done.output}"
                    )
                    await self.run(f"cd {folder} && git reset -q; git stash drop -q", _POP_SECONDS)
        return warnings

    async def _start(self, command: Command, unsandboxed: bool) -> RunningCommand:
        running = await self._backend(unsandboxed).start(command)
        self._started(running)
        return running

    def _backend(self, unsandboxed: bool) -> Backend:
        if self._chat_sandbox and not unsandboxed:
            from .shared.sandbox import Sandbox

            self._sandbox = self._sandbox or Sandbox(self._view, self._chat_sandbox, self._access)
            return self._sandbox
        from .unsandboxed.backend import Unsandboxed

        self._disk = self._disk or Unsandboxed(
            self._view,
            self._write_out(),
            self._watch_view,
            partial(self.noticed, None),
            self._access.only_looks,
        )
        return self._disk
