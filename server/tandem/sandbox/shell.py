"""A chat's shell: it runs commands in the sandbox where there is one, and else on the disk."""

import asyncio
import os
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tandem.frozen import Frozen
from tandem.key_redaction import credential_names
from tandem.uninterrupted import in_thread, uninterrupted
from tandem.workspace.view import ProjectView
from tandem_tools.contract import OUTPUT_BYTES, Completed
from tandem_tools.web.address import Endpoint

from .command import Access, ChatView, Command, OpenView, ReadView, RunningCommand
from .layers.ignored import share_ignored_layers
from .layers.staged import Mtimes
from .probe import Probe
from .processes import output_limit

# The back ends are loaded for a run's first command, which many runs never have.
if TYPE_CHECKING:
    from .helper import Helper
    from .sandboxed import Sandbox
    from .unsandboxed.backend import Unsandboxed
    from .unsandboxed.write_out import Owner


class Checked(Frozen):
    done: Completed
    opened_masks: Sequence[Path]
    """The files of which it read a placeholder, and not the user's text."""


class ChatShell:
    """Implements `contract.BackgroundShell` for the run that it is lent to.

    The commands that a run starts can outlive that run. `scratch` is a private folder that lasts
    for the chat. `ChatView` explains the other two.
    """

    def __init__(
        self, scratch: Path, open_stored: OpenView, read_stored: ReadView | None = None
    ) -> None:
        self._scratch = scratch.resolve()
        self._chat = ChatView(open_stored, read_stored)
        self._sandboxes: dict[str, Sandbox] = {}
        """By back end, since the user can choose another between runs."""
        self._running: set[RunningCommand] = set()
        self._probe = Probe()
        self._loan = AsyncExitStack()
        self._sandbox: Sandbox | None = None
        self._disk: Unsandboxed | None = None
        """These two are set once the run has had such a command."""

    @property
    def sandboxed(self) -> bool:
        return self._probe.backend is not None

    @property
    def is_busy(self) -> bool:
        """Whether a command is running."""
        return bool(self._running)

    @property
    def in_use(self) -> bool:
        return self.is_busy or any(box.mechanism.holds_files for box in self._sandboxes.values())

    @property
    def job_merges(self) -> int:
        """Grows when a background command in the sandbox ends, and what it wrote is staged."""
        return sum(sandbox.job_merges for sandbox in self._sandboxes.values())

    @property
    def has_outdated_job(self) -> bool:
        """Whether the view has changed since a job that is still running began."""
        return any(running.outdated for running in self._running)

    @property
    def has_stash(self) -> bool:
        """Whether a sandboxed command has made a stash that it has not popped."""
        return bool(self._sandbox and self._sandbox.stashes)

    @property
    def lists_own_stash(self) -> bool:
        """Whether git in the sandbox has a stash that the user's lacks, from any run."""
        from .git.repositories import stored_copies

        return any(copy.own_stashes for copy in stored_copies(self._chat.view.root, self._scratch))

    @asynccontextmanager
    async def lend(
        self, view: ProjectView, probe: Probe | None, access: Access, owner: Callable[[], "Owner"]
    ) -> AsyncGenerator["ChatShell"]:
        """To one run. Its background commands go on afterwards."""
        self._chat.begin_run(view, access)
        self._probe, self._owner = probe or Probe(), owner
        try:
            yield self
        finally:
            await uninterrupted(self._end_run())

    def before_return(self, close: Callable[[], Awaitable[None]]) -> None:
        """Have something closed when the loan ends."""
        self._loan.push_async_callback(close)

    async def run(
        self,
        command: str,
        seconds: float,
        *,
        network: bool = False,
        unsandboxed: bool = False,
        use: Collection[str] = (),
        use_files: Sequence[Path] = (),
        connect: Sequence[str] = (),
        feed: str | None = None,
        limit: int | None = None,
    ) -> Completed:
        request = Command(command, output_limit(limit, feed), network, feed)
        request = replace(request, use_files=use_files, connect=[*map(Endpoint.parse, connect)])
        return (await self._finish(request, seconds, unsandboxed, use)).done

    async def start(
        self,
        command: str,
        *,
        network: bool = False,
        unsandboxed: bool = False,
        use: Collection[str] = (),
        use_files: Sequence[Path] = (),
        connect: Sequence[str] = (),
        limit: int | None = None,
        background: bool = True,
    ) -> RunningCommand:
        request = Command(command, limit or OUTPUT_BYTES, network, background=background)
        request = replace(request, use_files=use_files, connect=[*map(Endpoint.parse, connect)])
        if not background:  # it is often the first request to a server that was just started
            await asyncio.gather(*(running.started_up() for running in self._running))
        return await self._start(request, unsandboxed, use)

    async def secret_files(self) -> Collection[Path]:
        """Those on disk that the model may not read."""
        from .layers.secrets import SecretFinder

        return await in_thread(SecretFinder(self._chat.view.folders, self._chat.access).masks)

    async def start_for_user(self, command: str, *, attached: bool) -> RunningCommand:
        """In a sandbox it follows the view and may outlast the loan, as a job does."""
        request = Command(command, OUTPUT_BYTES, network=True, background=self.sandboxed)
        return await self._start(replace(request, by_user=True, attached=attached), False)

    async def start_helper(self, line: str) -> "Helper":
        """There must be a sandbox. Close it `before_return`."""
        withheld = frozenset(self._chat.access.withheld() | credential_names(os.environ))
        request = Command(line, OUTPUT_BYTES, background=True, isolated=True, withheld=withheld)
        return await self._in_sandbox().start_helper(request)

    async def check(self, command: str, seconds: float, view: ProjectView | None = None) -> Checked:
        """Run a command as the user would after Apply: apart from the chat's other commands.

        On another `view` of the project, nothing that it writes is staged. Without a sandbox, what
        it writes to files that the view has not staged stays on disk.
        """
        request = Command(command, OUTPUT_BYTES, trial_view=view, isolated=True)
        return await self._finish(request, seconds, unsandboxed=False)

    def noticed(self, paths: Iterable[Path] | None) -> None:
        """Report paths that changed on disk, ignored ones too. None means that any may have."""
        if self._sandbox:
            self._sandbox.noticed(paths)

    def end_stashes(self) -> None:
        """From now on, commands see the changes that were stashed in the sandbox."""
        if self._sandbox and self._sandbox.stashes:
            self._sandbox.stashes.clear()

    async def share_files(self, root: Path, scratch: Path, *, with_index: bool) -> None:
        """Give the chat whose folder is `scratch` the ignored files and git's state of this one.

        `with_index`: what `git add` took too, for a chat with the same stage.
        """
        from .git.repositories import share_copies

        def copy() -> None:
            share_ignored_layers(root, self._scratch, scratch)
            Mtimes(self._scratch).copy_to(scratch)  # build output is judged by them
            share_copies(root, self._scratch, scratch, with_index=with_index)

        await in_thread(copy)

    async def close(self) -> None:
        """End every command, keeping nothing that it wrote. The shell can be lent again."""
        self._chat.is_closing = True
        await asyncio.gather(*(running.abandon() for running in list(self._running)))
        sandboxes, self._sandboxes = self._sandboxes, {}
        for sandbox in sandboxes.values():
            await in_thread(sandbox.mechanism.close)

    async def _finish(
        self, command: Command, seconds: float, unsandboxed: bool, use: Collection[str] = ()
    ) -> Checked:
        running = await self._start(command, unsandboxed, use)
        done = await running.finish(seconds)
        if again := await running.retry():
            running, done = again, await again.finish(seconds)
        return Checked(done, running.opened_masks)

    async def _start(
        self, command: Command, unsandboxed: bool, use: Collection[str] = ()
    ) -> RunningCommand:
        withheld = frozenset(self._chat.access.withheld().difference(use))
        backend = self._in_sandbox() if self.sandboxed and not unsandboxed else self._on_disk()
        running = await backend.start(replace(command, withheld=withheld))
        online = replace(command, skips_caches=True)
        running.start_online = partial(self._start, online, unsandboxed, use)
        self._running.add(running)
        running.ended.add_done_callback(lambda _: self._running.discard(running))
        return running

    def _in_sandbox(self) -> "Sandbox":
        from .sandboxed import Sandbox

        if not self._sandbox:
            name, make = self._probe.backend, self._probe.make
            assert name and make
            if name not in self._sandboxes:
                self._sandboxes[name] = Sandbox(make(self._scratch), self._scratch, self._chat)
            self._sandbox = self._sandboxes[name]
            self._sandbox.begin_run()
        return self._sandbox

    def _on_disk(self) -> "Unsandboxed":
        from .git.stashes import Stashes
        from .unsandboxed.backend import Unsandboxed

        self._disk = self._disk or Unsandboxed(
            self._chat.view,
            self._owner(),
            self._sandbox.stashes if self._sandbox else Stashes(),
            self._chat.watch,
            partial(self.noticed, None),
            self._chat.access.is_read_only,
        )
        return self._disk

    async def _end_run(self) -> None:
        try:
            await self._loan.aclose()  # first, since that may be starting a helper
        finally:
            await self._end_back_ends()

    async def _end_back_ends(self) -> None:
        async with AsyncExitStack() as ending:  # last in, first out, and each whatever else fails
            ending.push_async_callback(self._rest)
            ending.push_async_callback(self._chat.end_run)
            if self._sandbox:
                ending.push_async_callback(self._sandbox.end_run)
            if self._disk:
                ending.push_async_callback(self._disk.close)
            self._sandbox = self._disk = None

    async def _rest(self) -> None:
        if not self._running:
            for sandbox in list(self._sandboxes.values()):
                await in_thread(sandbox.mechanism.rest)
