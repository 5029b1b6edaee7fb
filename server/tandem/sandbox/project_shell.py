"""The shell that tools and hooks use: the sandbox where there is one, else the disk."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tandem.frozen import Frozen
from tandem.workspace.view import ProjectView
from tandem_tools.contract import OUTPUT_BYTES, Completed

from .backend import Access, Backend, Command
from .process.child import output_limit
from .running import RunningCommand
from .shared.chat_sandbox import ChatSandbox

if TYPE_CHECKING:
    from .shared.sandbox import Sandbox
    from .unsandboxed.backend import Unsandboxed
    from .unsandboxed.write_out import Owner


class Checked(Frozen):
    done: Completed
    opened_masks: Sequence[Path]
    """The files of which it read a placeholder, and not the user's text."""


class ProjectShell:
    """Implements `contract.BackgroundShell` for one run. `ChatShell.lend` makes it.

    A back end is loaded and made for its first command, which many runs never have.
    """

    def __init__(
        self,
        view: ProjectView,
        access: Access,
        chat_sandbox: ChatSandbox | None,
        owner: Callable[[], "Owner"],
        watch_view: Callable[[], Callable[[], bool]],
        running: set[RunningCommand],
    ) -> None:
        """`running` holds the chat's commands, for as long as each runs."""
        self._view, self._access, self._chat_sandbox = view, access, chat_sandbox
        self._owner, self._watch_view, self._running = owner, watch_view, running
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
        use: Collection[str] = (),
        feed: str | None = None,
        limit: int | None = None,
    ) -> Completed:
        request = Command(command, output_limit(limit, feed), network, feed)
        return await (await self._start(request, unsandboxed, use)).finish(seconds)

    async def start(
        self,
        command: str,
        *,
        network: bool = False,
        unsandboxed: bool = False,
        use: Collection[str] = (),
        limit: int | None = None,
    ) -> RunningCommand:
        request = Command(command, limit or OUTPUT_BYTES, network, background=True)
        return await self._start(request, unsandboxed, use)

    async def check(self, command: str, seconds: float, view: ProjectView | None = None) -> Checked:
        """Run a command as the user would after Apply: apart from the chat's other commands.

        On another `view` of the project, nothing that it writes is staged. Without a sandbox, what
        it writes to files that the view has not staged stays on disk.
        """
        request = Command(command, OUTPUT_BYTES, trial_view=view, isolated=True)
        running = await self._start(request, unsandboxed=False)
        return Checked(await running.finish(seconds), running.opened_masks)

    @property
    def has_outdated_job(self) -> bool:
        """Whether the view has changed since a job that is still running began."""
        return any(running.outdated for running in self._running)

    def noticed(self, paths: Iterable[Path] | None) -> None:
        """Report paths that changed on disk, ignored ones too. None means that any may have."""
        if self._sandbox:
            self._sandbox.noticed(paths)

    @property
    def has_stash(self) -> bool:
        """Whether a sandboxed command has made a stash that it has not popped."""
        return bool(self._chat_sandbox and self._sandbox and self._chat_sandbox.stashes)

    def end_stashes(self) -> None:
        """From now on, commands see the changes that were stashed in the sandbox."""
        if self._chat_sandbox and self.has_stash:
            self._chat_sandbox.stashes.clear()

    async def close(self) -> None:
        """The run is over. Background commands go on."""
        async with AsyncExitStack() as closing:
            for backend in filter(None, (self._sandbox, self._disk)):
                closing.push_async_callback(backend.close)

    async def _start(
        self, command: Command, unsandboxed: bool, use: Collection[str] = ()
    ) -> RunningCommand:
        command = replace(command, withheld=frozenset(self._access.withheld().difference(use)))
        running = await self._backend(unsandboxed).start(command)
        self._running.add(running)
        running.ended.add_done_callback(lambda _: self._running.discard(running))
        return running

    def _backend(self, unsandboxed: bool) -> Backend:
        if self._chat_sandbox and not unsandboxed:
            from .shared.sandbox import Sandbox

            self._sandbox = self._sandbox or Sandbox(self._view, self._chat_sandbox, self._access)
            return self._sandbox
        from .git.stashes import Stashes
        from .unsandboxed.backend import Unsandboxed

        self._disk = self._disk or Unsandboxed(
            self._view,
            self._owner(),
            self._chat_sandbox.stashes if self._chat_sandbox and self._sandbox else Stashes(),
            self._watch_view,
            partial(self.noticed, None),
            self._access.only_looks,
        )
        return self._disk
