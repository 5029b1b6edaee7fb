"""One configured server. It starts on first need, and is given up for the run if it fails."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Collection, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from pydantic import ValidationError

from tandem.frozen import Frozen
from tandem.workspace.search.globs import GlobList
from tandem.workspace.view import ProjectView
from tandem_tools.contract import ToolError

from .client import LspClient
from .jsonrpc import RpcError
from .open_files import OpenFiles

START_SECONDS = 30.0
ANSWER_SECONDS = 30.0
GRACE_SECONDS = 0.5


class ServerConfig(Frozen):
    name: str
    command: Sequence[str]
    files: Sequence[str]
    """Globs as in `.gitignore`."""


class Server:
    def __init__(
        self,
        config: ServerConfig,
        view: ProjectView,
        warn: Callable[[str], None],
        may_read: Callable[[Path], bool],
    ) -> None:
        self.config, self.name = config, config.name
        self.failure: str | None = None
        self.documents = OpenFiles(view, self.handles, may_read)
        self._command = config.command
        self._view = view
        self._warn = warn
        self._starting: asyncio.Task[None] | None = None
        self._client: LspClient | None = None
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

    def begin_run(self, view: ProjectView, may_read: Callable[[Path], bool]) -> None:
        self._view, self._disk_may_have_changed = view, True
        self.documents.use_view(view, may_read)

    def handles(self, path: Path) -> bool:
        return self._files.matches(self._view.name_of(path))

    @asynccontextmanager
    async def showing(self, paths: Collection[Path]) -> AsyncGenerator[LspClient]:
        """Exclusive use of the server, synced to the current view and with `paths` open."""
        client = await self._started()
        try:
            async with self._lock, asyncio.timeout(ANSWER_SECONDS):
                if self._disk_may_have_changed:
                    client.tell_disk_changes(await self.documents.scan_disk())
                    self._disk_may_have_changed = False
                client.show(await self.documents.texts(paths))
                yield client
        except TimeoutError:
            raise self._error(f"did not answer within {ANSWER_SECONDS:g} s") from None
        except RpcError as error:
            raise self._error(f"answered with an error: {str(error)[:300]}") from None
        except ValidationError:
            raise self._error("gave an answer that is not valid LSP") from None
        except ConnectionError as error:
            raise self._error(self._fail(f"stopped: {error}")) from None

    async def close(self) -> None:
        if self._starting:
            self._starting.cancel()
            await asyncio.wait([self._starting])
        if self._client:
            await self._client.close(GRACE_SECONDS)

    async def _started(self) -> LspClient:
        # In a task of its own, so that start-up continues if a caller times out.
        self._starting = self._starting or asyncio.create_task(self._start())
        await asyncio.shield(self._starting)
        if self.failure or not self._client:
            raise self._error(self.failure or "is closed")
        return self._client

    async def _start(self) -> None:
        self._client = LspClient(self._view.root)
        try:
            async with asyncio.timeout(START_SECONDS):
                await self._client.start(self._command)
                await self.documents.scan_disk()
        except TimeoutError:
            self._fail(f"did not start within {START_SECONDS:g} s")
        except Exception as error:
            self._fail(f"could not start: {error}")

    def _fail(self, why: str) -> str:
        if self.failure is None:
            self.failure = why
            self._warn(str(self._error(why)))
        return self.failure

    def _error(self, problem: str) -> ToolError:
        return ToolError(f"Language server {self.name!r} {problem}")
