"""One language server's life: it starts when it is needed, and is kept in step with the view."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from tandem.workspace.search.globs import GlobList
from tandem.workspace.view import ProjectView
from tandem_tools.contract import ToolError

from .jsonrpc import HostProcess, Peer, RpcError
from .known import ServerConfig, shell_line
from .open_files import OpenFiles

if TYPE_CHECKING:
    from tandem.sandbox.helper import Helper

    from .client import LspClient

START_SECONDS = 30.0
ANSWER_SECONDS = 30.0
GRACE_SECONDS = 0.5

Confine = Callable[[str], Awaitable["Helper"]]
"""Starts a command line in the sandbox."""


class Server:
    """Without `confine`, it runs on the host and reads the disk."""

    def __init__(
        self,
        config: ServerConfig,
        view: ProjectView,
        warn: Callable[[str], None],
        may_read: Callable[[Path], bool],
        confine: Confine | None = None,
    ) -> None:
        self.config, self.name = config, config.name
        self.failure: str | None = None
        self.documents = OpenFiles(view, self.handles, may_read)
        self.is_confined = confine is not None
        self._confine = confine
        self._view = view
        self._warn = warn
        self._starting: asyncio.Task[None] | None = None
        self._warming: asyncio.Task[None] | None = None
        self._client: LspClient | None = None
        self._helper: Helper | None = None
        self._lock = asyncio.Lock()
        self._disk_may_have_changed = False
        self._files = GlobList()
        for glob in config.files:
            try:
                self._files.add(glob)
            except ValueError as error:
                warn(str(self._error(f"has a bad glob in `files`, {glob!r}: {error}")))

    @property
    def can_go_on(self) -> bool:
        """Whether it has started, and is still running."""
        started = self._starting is not None and self._starting.done() and not self.failure
        return started and self._client is not None and self._client.is_running

    @property
    def is_loading(self) -> bool:
        is_starting = self._starting is not None and not self._starting.done()
        return is_starting or bool(self._client and self._client.is_loading)

    def begin_run(self, view: ProjectView, may_read: Callable[[Path], bool]) -> None:
        self._view, self._disk_may_have_changed = view, True
        self.documents.use_view(view, may_read)

    def handles(self, path: Path) -> bool:
        is_in_reach = not self.is_confined or self._view.folders.holds(path)
        return self._files.matches(self._view.name_of(path)) and is_in_reach

    def warm_up(self, path: Path) -> None:
        """Start it in the background. Many load the project only once a file is open."""

        async def show() -> None:
            with suppress(ToolError):
                async with self.showing([path]):
                    pass

        if not (self._starting or self._warming):
            self._warming = asyncio.create_task(show())

    @asynccontextmanager
    async def showing(self, paths: Collection[Path]) -> AsyncGenerator["LspClient"]:
        """Exclusive use of the server, synced to the current view and with `paths` open."""
        try:
            async with self._lock:
                client = await self._started()
                async with asyncio.timeout(ANSWER_SECONDS):
                    await self._sync(client, paths)
                    yield client
                if self._helper:
                    await self._helper.check_access()
        except TimeoutError:
            raise self._error(f"did not answer within {ANSWER_SECONDS:g} s") from None
        except RpcError as error:
            raise self._error(f"answered with an error: {str(error)[:300]}") from None
        except ValidationError:
            raise self._error("gave an answer that is not valid LSP") from None
        except ConnectionError as error:
            raise self._error(self._fail(f"stopped: {error}")) from None

    async def close(self) -> None:
        for task in filter(None, (self._warming, self._starting)):
            task.cancel()
            await asyncio.wait([task])
        await self._stop()

    async def _stop(self) -> None:
        client, self._client, self._helper = self._client, None, None
        if client:  # A confined one has nothing to save.
            await client.channel.close(0 if self.is_confined else GRACE_SECONDS)

    async def _sync(self, client: "LspClient", paths: Collection[Path]) -> None:
        if self._helper:
            client.tell_disk_changes(await self._helper.catch_up())
        elif self._disk_may_have_changed:
            client.tell_disk_changes(await self.documents.scan_disk())
            self._disk_may_have_changed = False
        client.show(await self.documents.texts(paths, on_view=self.is_confined))

    async def _started(self) -> "LspClient":
        is_up = self._starting and self._starting.done() and not self.failure
        if is_up and self._helper and self._helper.is_outdated(self.handles):
            self._starting = None
        # In a task of its own, so that start-up continues if a caller times out.
        self._starting = self._starting or asyncio.create_task(self._start())
        await asyncio.shield(self._starting)
        if self.failure or not self._client:
            raise self._error(self.failure or "is closed")
        return self._client

    async def _start(self) -> None:
        from .client import LspClient

        try:
            await self._stop()
            folders = self._view.folders
            self._client = LspClient(await self._launch(), [folders.root, *folders.added])
            async with asyncio.timeout(START_SECONDS):
                await self._client.start(self.config.command, confined=self.is_confined)
                await self.documents.scan_disk()
        except TimeoutError:
            self._fail(f"did not start within {START_SECONDS:g} s")
        except Exception as error:
            self._fail(f"could not start: {error}")

    async def _launch(self) -> Peer:
        if not self._confine:
            return await HostProcess.start(self.config.command, self._view.root)
        from .confined import Confined

        self._helper = await self._confine(shell_line(self.config, self._view.folders))
        return Confined(self._helper)

    def _fail(self, why: str) -> str:
        if self.failure is None:
            self.failure = why
            self._warn(str(self._error(why)))
        return self.failure

    def _error(self, problem: str) -> ToolError:
        return ToolError(f"Language server {self.name!r} {problem}")
