"""A chat's shell. Each run borrows it, and the commands that a run starts can outlive that run."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from tandem.errors import Refused
from tandem.uninterrupted import in_thread, uninterrupted
from tandem.workspace.view import ProjectView
from tandem_tools.contract import ToolError

from .backend import Access
from .layers.ignored_layer import IgnoredLayer
from .probe import Probe
from .project_shell import ProjectShell
from .running import RunningCommand
from .shared.chat_sandbox import ChatSandbox, OpenView
from .shared.mtimes import Mtimes

if TYPE_CHECKING:
    from .unsandboxed.write_out import Owner

_RETRY_SECONDS = 0.1


class ChatShell:
    """`scratch` is a private folder that lasts for the chat.

    `open_stored` gives the chat's view between runs, and stores its stage afterwards. It raises
    `Refused` while the chat is busy.
    """

    def __init__(self, scratch: Path, open_stored: OpenView) -> None:
        self._scratch = scratch.resolve()
        self._open_stored = open_stored
        self._sandboxes: dict[str, ChatSandbox] = {}
        self._running: set[RunningCommand] = set()
        self._view: ProjectView | None = None
        """That of the latest run."""
        self._is_lent = self._is_closing = False
        self._merging = asyncio.Lock()

    @property
    def is_busy(self) -> bool:
        """Whether a command is running."""
        return bool(self._running)

    @property
    def in_use(self) -> bool:
        return self.is_busy or any(box.mechanism.holds_files for box in self._sandboxes.values())

    @asynccontextmanager
    async def lend(
        self,
        view: ProjectView,
        probe: Probe | None,
        access: Access,
        owner: Callable[[], "Owner"],
    ) -> AsyncGenerator[ProjectShell]:
        sandbox = self._sandbox_for(probe, view.root, access)
        shell = ProjectShell(view, access, sandbox, owner, self._watch_view, self._running)

        async def take_back() -> None:
            async with AsyncExitStack() as last:
                last.push_async_callback(self._end_loan)
                last.push_async_callback(shell.close)

        self._view, self._is_lent, self._is_closing = view, True, False
        try:
            yield shell
        finally:
            await uninterrupted(take_back())

    async def share_files(self, root: Path, scratch: Path, *, with_index: bool) -> None:
        """Give the chat whose folder is `scratch` the ignored files and git's state of this one.

        `with_index`: what `git add` took too, for a chat with the same stage.
        """

        from .git.repositories import share_copies

        def copy() -> None:
            IgnoredLayer(self._scratch, root).copy_to(scratch)
            Mtimes(self._scratch).copy_to(scratch)  # build output is judged by them
            share_copies(root, self._scratch, scratch, with_index=with_index)

        await in_thread(copy)

    async def close(self) -> None:
        """End every command, keeping nothing that it wrote. The shell can be lent again."""
        self._is_closing = True
        await asyncio.gather(*(running.abandon() for running in list(self._running)))
        sandboxes, self._sandboxes = self._sandboxes, {}
        for sandbox in sandboxes.values():
            await in_thread(sandbox.mechanism.close)

    def _sandbox_for(self, probe: Probe | None, root: Path, access: Access) -> ChatSandbox | None:
        for sandbox in self._sandboxes.values():
            sandbox.access = access
        if not (probe and probe.backend and probe.make):
            return None
        if probe.backend not in self._sandboxes:
            self._sandboxes[probe.backend] = ChatSandbox(
                probe.make(self._scratch),
                root,
                self._scratch,
                self._open_view,
                self._watch_view,
                access,
            )
        return self._sandboxes[probe.backend]

    async def _end_loan(self) -> None:
        async with self._merging:  # the run stores its stage next
            self._is_lent = False
        for sandbox in [] if self._running else list(self._sandboxes.values()):
            await in_thread(sandbox.mechanism.rest)

    def _watch_view(self) -> Callable[[], bool]:
        def version() -> object:
            view = self._view
            return view and (view.stage.fingerprint(), view.buffers.revision)

        first = version()
        return lambda: version() != first

    @asynccontextmanager
    async def _open_view(self) -> AsyncGenerator[ProjectView]:
        while not self._is_closing:
            async with self._merging, AsyncExitStack() as stack:
                view = self._view if self._is_lent else None
                with suppress(Refused):
                    view = view or await stack.enter_async_context(self._open_stored())
                if view:
                    yield view
                    return
            await asyncio.sleep(_RETRY_SECONDS)
        raise ToolError("The chat was closed before the command's changes could be staged.")
