"""A chat's language servers, as the Lsp tool uses them."""

import asyncio
import re
from collections.abc import AsyncGenerator, Callable, Collection, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from tandem.frozen import Frozen
from tandem.workspace.buffers import path_of
from tandem.workspace.search.globs import GlobList
from tandem.workspace.view import ProjectView
from tandem_tools.contract import Reads, ToolError, Writes
from tandem_tools.lsp import Diagnostics, Place, Problem, Require, Symbol, whole_word

from . import lsp_types
from .client import LspClient, OpenFiles, read_or_empty
from .jsonrpc import RpcError
from .lsp_types import Diagnostic, Hover, Locations, WorkspaceEdit

__all__ = ["LanguageServers", "ServerConfig"]

MAX_OPENED = 200

_UNRESOLVED = re.compile(r"resolve|not find|not found|no module|no such|unknown import", re.I)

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


class LanguageServers:
    def __init__(
        self,
        view: ProjectView,
        configs: Sequence[ServerConfig],
        warn: Callable[[str], None],
        may_read: Callable[[Path], bool],
    ) -> None:
        self.view = view
        self.warn = warn
        self.may_read = may_read
        self._servers = [Server(config, view, warn, may_read) for config in configs]

    async def begin_run(
        self, view: ProjectView, warn: Callable[[str], None], may_read: Callable[[Path], bool]
    ) -> None:
        """Switch to a new run's view. A server that has failed gets another try."""
        self.view, self.warn, self.may_read = view, warn, may_read
        for index, server in enumerate(self._servers):
            if server.can_go_on:
                server.begin_run(view, may_read)
            else:
                self._servers[index] = Server(server.config, view, warn, may_read)
                await server.close()

    async def close(self) -> None:
        await asyncio.shield(asyncio.gather(*(server.close() for server in self._servers)))

    def handle(self, path: Path) -> bool:
        """Whether any server that has not failed is configured for the file."""
        return any(server.handles(path) and not server.failure for server in self._servers)

    async def diagnostics(self, path: Path) -> Diagnostics:
        self._servers_for(path)
        return await self.diagnostics_in([path])

    async def diagnostics_in(self, paths: Collection[Path]) -> Diagnostics:
        """Errors and warnings in files that the caller may read."""
        problems: list[Problem] = []
        behind = False
        # A deleted file is shown as empty, which in Go is an error.
        deleted = {change.path for change in self.view.stage if change.new is None}
        for server in self._servers:
            own = [path for path in paths if server.handles(path)]
            if not own or server.failure:
                continue
            async with server.showing(own) as client:
                for path, found in (await client.diagnostics(own)).items():
                    if path not in deleted:
                        problems += _problems_of(found, path, client.text(path))
                behind |= any(map(client.is_behind, own))
        real = (problem for problem in problems if not self._misses_staged_file(problem))
        return Diagnostics(sorted(real), behind)

    def _misses_staged_file(self, problem: Problem) -> bool:
        """Servers look for imports on the disk, so they report a newly staged file as missing."""
        if not _UNRESOLVED.search(problem.message):
            return False
        words = set(re.findall(r"[\w-]+", problem.message))
        new = (change.path for change in self.view.stage.changes() if change.base is None)
        return any(module_name(path) in words for path in new)

    async def places(
        self, kind: Literal["definition", "references"], symbol: Symbol
    ) -> list[Place]:
        async with self._asking(kind, symbol) as (_, client, offset):
            found = await _locate(client, kind, symbol.path, offset)
        places: list[Place] = []
        for path in sorted(found):
            readable = path == symbol.path or self.may_read(path)
            if readable or not path.is_relative_to(self.view.root):
                lines = (await read_or_empty(self.view, path)).split("\n") if readable else []
                places += (_place(path, lines, index) for index in sorted(found[path]))
        return places

    async def hover(self, symbol: Symbol, require: Require) -> str:
        async with self._asking("hover", symbol) as (_, client, offset):
            hover = Hover.model_validate(await client.ask_at("hover", symbol.path, offset) or {})
            sources = await _locate(client, "definition", symbol.path, offset)
            try:
                types = await _locate(client, "typeDefinition", symbol.path, offset)
            except RpcError:  # That is how gopls says that there is none.
                types = {}
        # A hover quotes these, and some servers read them from the disk even if shown them empty.
        for path in {*sources, *(path for path in types if path.is_relative_to(self.view.root))}:
            if path != symbol.path and not self.may_read(path):
                await require(Reads(path))
        return hover.text()

    async def rename(self, symbol: Symbol, new_name: str, require: Require) -> list[Path]:
        async with self._asking("rename", symbol) as (server, client, offset):
            answer = await client.ask_at("rename", symbol.path, offset, newName=new_name)
            edits = lsp_types.edits_by_file(WorkspaceEdit.model_validate(answer or {}))
        if not edits:
            raise ToolError(f"The language server cannot rename {symbol.name} here.")
        await self._check_nothing_is_hidden(symbol, edits, server.documents.hidden)
        rewrites: dict[Path, lsp_types.Rewrite] = {}
        for path, some in edits.items():
            text = await self.view.read(path)
            splices = lsp_types.splices_of(some, text, client.encoding)
            rewrites[path] = lsp_types.Rewrite(self.view.name_of(path), text, splices)
            rewrites[path].check(symbol.word, new_name)
        for path, rewrite in rewrites.items():
            await require(Writes(path, rewrite.after))
        with self.view.all_or_nothing(rewrites):
            for path, rewrite in rewrites.items():
                await self.view.edit(path, rewrite.plan)
        return list(rewrites)

    async def _check_nothing_is_hidden(
        self, symbol: Symbol, edited: Collection[Path], hidden: Collection[Path]
    ) -> None:
        """The server was shown hidden files as empty, so it would leave them broken."""
        word = whole_word(symbol.word)
        for path in {*edited, *hidden} - {symbol.path}:
            if not self.may_read(path) and (
                path in edited or word.search(await read_or_empty(self.view, path))
            ):
                raise ToolError("Nothing was renamed: a file that you may not read uses the name.")

    @asynccontextmanager
    async def _asking(
        self, feature: str, symbol: Symbol
    ) -> AsyncGenerator[tuple[Server, LspClient, int]]:
        """The first server that offers `feature`, and the symbol's offset in the text it has."""
        servers = self._servers_for(symbol.path)
        users = await self._mentioning(symbol) if feature in ("references", "rename") else []
        for server in servers:
            paths = list(dict.fromkeys([symbol.path, *filter(server.handles, users)]))
            async with server.showing(paths[:MAX_OPENED]) as client:
                if client.offers(feature):
                    yield server, client, symbol.offset_in(client.text(symbol.path))
                    return
        raise ToolError(f"The language server does not offer {feature}.")

    async def _mentioning(self, symbol: Symbol) -> list[Path]:
        """A fresh server has yet to find unopened files, and may count a BOM as a column."""
        pattern = rf"\b{re.escape(symbol.word)}\b"
        matches = await self.view.grep(pattern, self.view.root, None, 20 * MAX_OPENED)
        return list(filter(self.may_read, dict.fromkeys(match.path for match in matches)))

    def _servers_for(self, path: Path) -> list[Server]:
        configured = [server for server in self._servers if server.handles(path)]
        if not configured:
            raise ToolError(f"No language server is configured for {self.view.name_of(path)}.")
        if working := [server for server in configured if not server.failure]:
            return working
        raise ToolError(f"Language server {configured[0].name!r} {configured[0].failure}")


def is_index(path: Path) -> bool:
    """Whether the file stands for its folder."""
    return path.stem in ("__init__", "index", "mod")


def module_name(path: Path) -> str:
    """What other files most likely import it as."""
    return path.parent.name if is_index(path) else path.stem


async def _locate(client: LspClient, kind: str, path: Path, offset: int) -> dict[Path, set[int]]:
    """Line indexes by file."""
    if not client.offers(kind):
        return {}
    extra = {"context": {"includeDeclaration": True}} if kind == "references" else {}
    answer = await client.ask_at(kind, path, offset, **extra)
    found: dict[Path, set[int]] = {}
    for location in Locations.model_validate(answer).all():
        if target := path_of(location.uri):
            found.setdefault(target, set()).add(location.range.start.line)
    return found


def _place(path: Path, lines: Sequence[str], index: int) -> Place:
    return Place(path, index + 1, lines[index] if 0 <= index < len(lines) else "")


def _problems_of(diagnostics: Sequence[Diagnostic], path: Path, text: str) -> list[Problem]:
    lines = text.split("\n") if diagnostics else []
    return [
        Problem(
            _place(path, lines, diagnostic.range.start.line),
            "warning" if diagnostic.severity == 2 else "error",
            diagnostic.message,
        )
        for diagnostic in diagnostics
        if diagnostic.severity in (None, 1, 2)
    ]
