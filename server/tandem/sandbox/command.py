"""A command: what it asks for and may see, its handle, and what a sandbox needs to start it."""

import asyncio
import os
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from tandem.errors import Refused
from tandem.frozen import Frozen
from tandem.key_redaction import credential_names
from tandem.uninterrupted import uninterrupted
from tandem.workspace.view import ProjectView
from tandem_tools.contract import Completed, ToolError
from tandem_tools.web.address import Endpoint

from .processes import Child

if TYPE_CHECKING:
    from .layers.stack import CommandDirs, ViewLayers
    from .network.gateway import Gateway, Reach, Routes
    from .network.sockets import Loopback

Conclude = Callable[[Completed, bool], Awaitable[Completed]]
"""Runs once the processes have ended. The flag says whether to keep what they wrote."""

OpenView = Callable[[], AbstractAsyncContextManager[ProjectView]]
ReadView = Callable[[], Awaitable[ProjectView]]

_START_SECONDS = 5
_STOP_SECONDS = 10
_RETRY_SECONDS = 0.1


class Command(Frozen):
    line: str
    limit: int
    """How many bytes of its output to keep."""
    network: bool = False
    feed: str | None = None
    background: bool = False
    """It may go on while other commands run, and after its run has ended."""
    trial_view: ProjectView | None = None
    """It sees this view in place of the run's, and nothing that it writes is staged."""
    isolated: bool = False
    """It has nothing that other commands left outside the project, but for package caches.

    So its temporary folder, home, ports and git's state are its own.
    """
    withheld: frozenset[str] | None = None
    """The variables that it does not get in a sandbox. None stands for every credential."""
    connect: Sequence[Endpoint] = ()
    """What it may reach, beside what the rules allow."""
    skips_caches: bool = False
    """See `network/offline.py`."""
    use_files: Sequence[Path] = ()
    """The masked files that it gets as they are, beside those that the rules allow."""
    by_user: bool = False
    """The user typed it. It gets the view, and nothing is hidden from it or confines it."""
    attached: bool = False
    """It has this process's terminal and standard streams."""
    pipes: Sequence[int] = ()
    """Descriptors that it inherits. See `helper.py`."""

    @property
    def is_online(self) -> bool:
        return self.network or self.skips_caches


class Access(Frozen):
    """What the rules let commands see and change."""

    readable: Sequence[Path]
    hidden: Sequence[Path]
    may_read: Callable[[Path], bool]
    may_write: Callable[[Path], bool]
    project_folder: Path
    """A private folder that the project's chats share."""
    may_read_settings: Callable[[Path], bool] = lambda path: False
    """Whether a file that may not be read can be shown without its credentials."""
    may_become_secret: Callable[[Path], bool] = lambda path: False
    """Whether `may_read` depends on what a file holds, which its folder's times do not tell."""
    current_write_rules: Callable[[], Awaitable[Callable[[Path], bool]]] | None = None
    """Reads the rules anew, for a job that ends long after it began."""
    bundled: Sequence[Path] = ()
    """Like `readable`, but these show even inside a hidden folder."""
    is_read_only: Callable[[str], bool] = lambda line: False
    """Whether a line runs unasked without a sandbox, since it can only read. It blocks."""
    withheld: Callable[[], set[str]] = lambda: credential_names(os.environ)
    """The variables that a sandboxed command gets only if it asks for them."""
    reach: "Reach | None" = None
    """Without it, commands connect to nothing outside the sandbox."""
    usable: Callable[[Collection[Path]], set[Path]] = lambda masked: set()
    """Which of the masked files every command gets as they are."""
    denies_using: Callable[[Path], bool] = lambda path: False
    before_use: Callable[[Path, bytes], None] = lambda path, data: None
    """Is told of a masked file that a command is about to get. It blocks."""


class ChatView:
    """A chat's view and rules as they are now. A job needs them after its own run has ended.

    `open_stored` gives the view between runs, and stores its stage afterwards. It raises `Refused`
    while the chat is busy. `read_stored` gives it for reading, as one object until it changes.
    """

    view: ProjectView
    access: Access
    """Both are those of the latest run."""

    def __init__(self, open_stored: OpenView, read_stored: ReadView | None) -> None:
        self._read_stored = read_stored
        self.is_closing = False
        self._open_stored = open_stored
        self._has_run = False
        self._merging = asyncio.Lock()

    def begin_run(self, view: ProjectView, access: Access) -> None:
        self.view, self.access = view, access
        self._has_run, self.is_closing = True, False

    async def end_run(self) -> None:
        async with self._merging:  # the run stores its stage next
            self._has_run = False

    async def latest(self) -> ProjectView:
        stored = None if self._has_run or not self._read_stored else await self._read_stored()
        return stored if stored and not self._has_run else self.view

    def current_access(self, own: Access) -> Access:
        """For a job that began with `own`. A run that only reads limits it while that run lasts."""
        reach = self.access.reach
        return self.access if self._has_run or (reach and reach.is_in_force) else own

    def watch(self) -> Callable[[], bool]:
        """Returns a function that tells whether the view has changed since."""
        first = self._version()
        return lambda: self._version() != first

    @asynccontextmanager
    async def open(self) -> AsyncGenerator[ProjectView]:
        """For staging the writes of a command that ends, during a run or between runs."""
        while not self.is_closing:
            async with self._merging:
                if self._has_run:
                    yield self.view
                    return
            # Not under that lock: this waits for the user's command or `verify`, which needs it.
            async with AsyncExitStack() as stack:
                view = None
                with suppress(Refused):
                    view = await stack.enter_async_context(self._open_stored())
                if view:
                    yield view
                    return
            await asyncio.sleep(_RETRY_SECONDS)
        raise ToolError("The chat was closed before the command's changes could be staged.")

    def _version(self) -> object:
        return self.view.stage.fingerprint(), self.view.buffers_revision


class RunningCommand:
    """The handle of a command that has started.

    Implements `contract.Running`.
    """

    def __init__(
        self,
        child: Child,
        conclude: Conclude,
        is_outdated: Callable[[], bool],
        check_access: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """`check_access` is awaited before any output is given out. It may call `revoke`."""
        self.opened_masks: list[Path] = []
        """Once an isolated command has ended: the masked files that it opened."""
        self.moved_to_background = False
        self.follows_view = False
        self.follow_view: Callable[[], Callable[[], bool]] | None = None
        """Makes its files follow the view. Returns what tells whether that has changed since."""
        self.gateway: Gateway | None = None
        self.loopback: Loopback | None = None
        """None if it has the host's."""
        self.take_notes: Callable[[], list[str]] = list
        self.needs_downloads = False
        """It failed for lack of something in a cache, and nothing that it wrote was kept."""
        self.start_online: Callable[[], Awaitable[RunningCommand]] | None = None
        self._child = child
        self._starts_until = time.monotonic() + _START_SECONDS
        self._check_access = check_access
        self._revoked = ""
        self._is_outdated = is_outdated
        self._stopping: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._keeps_writes = True
        self.ended = asyncio.create_task(self._follow(conclude))

    @property
    def outdated(self) -> bool:
        return self._is_outdated()

    @property
    def has_exited(self) -> bool:
        """What it wrote may still wait to be staged."""
        return self._child.exited.done()

    async def new_output(self, seconds: float = 0) -> str:
        if seconds > 0:
            either: list[asyncio.Future[object]] = [self._child.has_unread, self.ended]  # pyright: ignore[reportAssignmentType]
            await asyncio.wait(either, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        output = self._child.take_unread()
        if self._check_access and not self.ended.done():
            await self._check_access()
        if self._revoked:
            await asyncio.wait([self.ended])
            return ""
        return output

    async def wait(self, seconds: float | None = None) -> Completed | None:
        def clock() -> float:
            return time.monotonic() - (self.gateway.seconds_waited if self.gateway else 0)

        deadline = clock() + (seconds or 0)
        await asyncio.wait([self.ended], timeout=seconds)
        while not self.ended.done() and (left := deadline - clock()) > 0:
            await asyncio.wait([self.ended], timeout=max(left, _RETRY_SECONDS))
        return self.ended.result() if self.ended.done() else None

    def addresses(self) -> AsyncGenerator[str]:
        from .network.preview import addresses
        from .network.sockets import HostLoopback

        return addresses(self._child.pid, self.loopback or HostLoopback())

    async def started_up(self) -> None:
        """Wait while it is a new job that may be about to listen."""
        if self.moved_to_background and time.monotonic() < self._starts_until:
            from .network.preview import started_up

            await started_up(self._child.pid, self._starts_until)
            self._starts_until = 0

    async def retry(self) -> "RunningCommand | None":
        return await self.start_online() if self.needs_downloads and self.start_online else None

    async def stop(self) -> Completed:
        self._ask_to_stop()
        return await asyncio.shield(self.ended)

    async def abandon(self) -> None:
        """End it, and keep nothing that it wrote."""
        self._keeps_writes = False
        self._ask_to_stop()
        await uninterrupted(asyncio.gather(self.ended, return_exceptions=True))

    def move_to_background(self) -> None:
        self.moved_to_background = True
        if self.follow_view and not self.ended.done():
            self.follows_view, self._is_outdated = True, self.follow_view()

    async def revoke(self, why: str) -> None:
        """End it with an error, and give out nothing more that it printed or wrote."""
        self._revoked = why
        self._ask_to_stop()
        await asyncio.wait([self._child.exited], timeout=_STOP_SECONDS)

    async def finish(self, seconds: float) -> Completed:
        """Wait for it, and stop it if it takes longer. Cancelling this abandons it."""
        try:
            return await self.wait(seconds) or await self.stop()
        except asyncio.CancelledError:
            await self.abandon()
            raise

    def _ask_to_stop(self) -> None:
        if not self._stopping.done():
            self._stopping.set_result(None)

    async def _follow(self, conclude: Conclude) -> Completed:
        async def end() -> Completed:
            done = await self._child.end()
            if self._check_access and not self._revoked:
                await self._check_access()
            done = await conclude(done, self._keeps_writes and not self._revoked)
            if self._revoked:
                raise ToolError(self._revoked)
            return done

        try:
            either = [self._child.exited, self._stopping]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:  # the event loop is closing
            self._keeps_writes = False
        return await uninterrupted(end())


class Launch(Protocol):
    """One command, ready to start."""

    def opened_masks(self) -> list[Path]:
        """Those of `LayerStack.blanked` that the command has opened so far."""
        ...

    def open_folder(self, top: Path) -> int | None:
        """A descriptor of one of the view's folders as the command has it; None if not yet."""
        ...

    def has_written(self, top: Path, name: Path) -> bool:
        """Whether a file there has been written or removed since the command began."""
        ...

    @property
    def loopback(self) -> "Loopback": ...

    async def start(self, routes: "Routes") -> Child: ...

    def text_to_own(self, text: str) -> str:
        """With the project's paths as the command has them. `Child.translate` is the reverse."""
        ...

    def shows(self, path: Path) -> bool:
        """Whether the command could see a file that is in the project now, if it is not masked."""
        ...

    async def finish(self, done: Completed) -> None:
        """Called once its child has ended. Leaves what it wrote in its upper layers."""
        ...

    async def release(self) -> None:
        """Called last, whatever else was."""
        ...


class Mechanism(Protocol):
    """The part in which sandboxes differ: how stacks of layers are shown to a confined process.

    Serves one chat. Its methods block, and only one runs at a time.
    """

    name: str
    has_loopback: bool
    """Whether commands can reach the chat's own servers without `network`."""
    has_gateway: bool
    """Whether they can be let through to single ports."""

    @property
    def holds_files(self) -> bool:
        """Whether `close` would free space."""
        ...

    def prepare(self, layers: "ViewLayers", dirs: "CommandDirs", command: Command) -> Launch: ...

    def rest(self) -> None:
        """No run or command is going. End what is cheap to start again."""
        ...

    def close(self) -> None: ...
