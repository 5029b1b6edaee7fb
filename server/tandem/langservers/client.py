"""One running language server: its open documents, and what it has said about them."""

import asyncio
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from typing import Any

from tandem.workspace.buffers import path_of, uri_of
from tandem.workspace.disk.files import FileState, Stamp, stamp_at
from tandem.workspace.text.file_text import FileText
from tandem.workspace.text.positions import Encoding, Mapper
from tandem.workspace.view import ProjectView
from tandem_tools.contract import Json, ToolError

from .jsonrpc import METHOD_NOT_FOUND, RpcConnection, RpcError
from .lsp_types import (
    CAPABILITIES,
    DISK_CHANGES,
    Diagnostic,
    DiskChange,
    Published,
    Pulled,
    language_of,
)

# A server that pushes diagnostics never says that it is done, so wait until it is quiet this long.
AFTER_ALL_REPORTS_SECONDS = 0.3
UNCHANGED_REPORT_SECONDS = 2.0

# By default, gopls is quiet for a second before it checks the packages that import a changed one.
_SETTINGS = {"gopls": {"diagnosticsDelay": "10ms"}}

_TRY_AGAIN = (-32800, -32801, -32802)  # cancelled, or overtaken by a change
_ACKNOWLEDGED = (
    "client/unregisterCapability",
    "window/showMessageRequest",
    "window/workDoneProgress/create",
    "workspace/diagnostic/refresh",
)

KEPT_OPEN = 64


@dataclass
class _Document:
    text: str
    version: int
    diagnostics: list[Diagnostic] | None = None
    """The latest that the server pushed."""
    reported: bool = False
    """They came after the latest change to this text."""
    waited: bool = False
    """The wait for a report on this text is over."""


class LspClient:
    """Its methods raise what `RpcConnection.request` does, and have no time limit."""

    def __init__(self, root: Path) -> None:
        self.encoding: Encoding = "utf-16"
        self._root = root
        self._folders = [{"uri": uri_of(root), "name": root.name}]
        self._channel: RpcConnection | None = None
        self._capabilities: Json = {}
        self._documents: dict[Path, _Document] = {}
        self._versions = count(1)
        self._settled = True
        self._news: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    @property
    def channel(self) -> RpcConnection:
        assert self._channel, "not started"
        return self._channel

    @property
    def is_running(self) -> bool:
        try:
            self.channel.check_alive()
        except ConnectionError:
            return False
        return True

    async def start(self, command: Sequence[str]) -> None:
        self._channel = await RpcConnection.start(command, self._root, self._handle)
        hello = {
            "processId": os.getpid(),
            "clientInfo": {"name": "tandem"},
            "rootUri": uri_of(self._root),
            "workspaceFolders": self._folders,
            "capabilities": CAPABILITIES,
        }
        self._capabilities |= (await self.channel.request("initialize", hello))["capabilities"]
        if (encoding := self._capabilities.get("positionEncoding")) in ("utf-8", "utf-32"):
            self.encoding = encoding
        self.channel.notify("initialized", {})

    async def close(self, grace_seconds: float) -> None:
        channel, self._channel = self._channel, None
        if channel:
            await channel.close(grace_seconds)

    def offers(self, feature: str) -> bool:
        return self._capabilities.get(f"{feature}Provider") not in (None, False)

    def text(self, path: Path) -> str:
        return self._documents[path].text

    def show(self, texts: Mapping[Path, str]) -> None:
        """Make these, and no others, the open documents."""
        self.channel.check_alive()
        for path in self._documents.keys() - texts.keys():
            del self._documents[path]
            self._tell("didClose", path)
        for path, text in texts.items():
            known = self._documents.get(path)
            if known is None:
                version = next(self._versions)
                self._documents[path] = _Document(text, version)
                opened = {"languageId": language_of(path), "version": version, "text": text}
                self._tell("didOpen", path, opened)
            elif known.text != text:
                known.text, known.version = text, next(self._versions)
                known.reported = known.waited = False
                changes = [{"text": text}]
                self._tell("didChange", path, {"version": known.version}, contentChanges=changes)

    def tell_disk_changes(self, changes: Mapping[Path, DiskChange]) -> None:
        """A server reads a closed file once, and relies on its client to say when it changes."""
        if changes:
            self._settled = False
            events = [{"uri": uri_of(p), "type": DISK_CHANGES[how]} for p, how in changes.items()]
            self.channel.notify("workspace/didChangeWatchedFiles", {"changes": events})

    def _tell(self, event: str, path: Path, document: Json | None = None, **params: Any) -> None:
        self._settled = False
        params["textDocument"] = {"uri": uri_of(path), **(document or {})}
        self.channel.notify(f"textDocument/{event}", params)

    async def ask_at(self, feature: str, path: Path, offset: int, **params: Any) -> Any:
        position = Mapper(self.text(path), self.encoding).position(offset)
        return await self._ask(feature, path, position=asdict(position), **params)

    async def _ask(self, feature: str, path: Path, **params: Any) -> Any:
        params["textDocument"] = {"uri": uri_of(path)}
        while True:
            try:
                return await self.channel.request(f"textDocument/{feature}", params)
            except RpcError as error:
                if error.code not in _TRY_AGAIN:
                    raise
                await asyncio.sleep(0.1)

    async def diagnostics(self, paths: Collection[Path]) -> dict[Path, list[Diagnostic]]:
        await self._await_reports([self._documents[path] for path in paths])
        if not self.offers("diagnostic"):
            return {path: self._documents[path].diagnostics or [] for path in paths}
        reports = {path: await self._ask("diagnostic", path) for path in paths}
        return {path: Pulled.model_validate(each or {}).items for path, each in reports.items()}

    def is_behind(self, path: Path) -> bool:
        """Whether the file's diagnostics are those of an earlier text."""
        return not self.offers("diagnostic") and not self._documents[path].reported

    async def _await_reports(self, documents: Sequence[_Document]) -> None:
        # Checked on every pass, since a server may register pull diagnostics at any time.
        while not self.offers("diagnostic"):
            if any(document.diagnostics is None for document in documents):
                silence = None
            elif not all(document.reported or document.waited for document in documents):
                silence = UNCHANGED_REPORT_SECONDS  # Some servers do not repeat themselves.
            elif not self._settled:
                silence = AFTER_ALL_REPORTS_SECONDS  # Reports on dependent files may follow.
            else:
                return
            try:
                await asyncio.wait_for(self.channel.wait_for(self._news), silence)
            except TimeoutError:
                self._settled = True
                for document in documents:
                    document.waited = True

    def _handle(self, method: str, params: Any) -> Any:
        match method:
            case "textDocument/publishDiagnostics":
                with suppress(ValueError):
                    self._store_diagnostics(Published.model_validate(params))
            case "client/registerCapability":
                if any(it["method"] == "textDocument/diagnostic" for it in params["registrations"]):
                    self._capabilities["diagnosticProvider"] = True
                    self._announce()
            case "workspace/configuration":
                return [_SETTINGS.get(item.get("section")) for item in params["items"]]
            case "workspace/workspaceFolders":
                return self._folders
            case "workspace/applyEdit":
                return {"applied": False}  # Every change goes through a tool, to be authorized.
            case _:
                if method not in _ACKNOWLEDGED:
                    raise RpcError(METHOD_NOT_FOUND, f"{method} is not supported")
        return None

    def _store_diagnostics(self, report: Published) -> None:
        path = path_of(report.uri)
        document = self._documents.get(path) if path else None
        if document and report.version in (None, document.version):
            document.diagnostics, document.reported = report.diagnostics, True
            self._announce()

    def _announce(self) -> None:
        self._news.set_result(None)
        self._news = asyncio.get_running_loop().create_future()


class OpenFiles:
    """LSP cannot hide a file. So one that is deleted, or kept from the model, is shown as empty."""

    def __init__(
        self, view: ProjectView, handles: Callable[[Path], bool], may_read: Callable[[Path], bool]
    ) -> None:
        self.hidden: list[Path] = []
        self._view = view
        self._handles = handles
        self._may_read = may_read
        self._stamps: dict[Path, Stamp] = {}
        self._recent: list[Path] = []
        self._decoded: dict[Path, tuple[FileState, str]] = {}

    def use_view(self, view: ProjectView, may_read: Callable[[Path], bool]) -> None:
        self._view, self._may_read = view, may_read

    async def scan_disk(self) -> dict[Path, DiskChange]:
        """Find the files to hide, and return those that have changed since the last scan.

        A hidden file's text would otherwise come back in the types and messages of other files.
        """
        before = self._stamps
        self.hidden, now = await asyncio.to_thread(self._walk)
        self._stamps = now
        return {
            path: "created" if path not in before else "changed" if path in now else "deleted"
            for path in before.keys() | now
            if before.get(path) != now.get(path)
        }

    def _walk(self) -> tuple[list[Path], dict[Path, Stamp]]:
        hidden, stamps = list[Path](), dict[Path, Stamp]()
        for name, folders, files in os.walk(self._view.root):
            folder = Path(name)
            folders[:] = [each for each in folders if self._may_hide_files(folder / each)]
            for path in filter(self._handles, map(folder.joinpath, files)):
                if not self._may_read(path):
                    hidden.append(path)
                elif stamp := stamp_at(path, follow=True):
                    stamps[path] = stamp
        return hidden, stamps

    def _may_hide_files(self, folder: Path) -> bool:
        """Ignored folders can be huge, so one is scanned only if all of it is unreadable."""
        if folder.name == ".git":
            return False
        return not (self._view.is_ignored(folder, folder=True) and self._may_read(folder / "any"))

    async def texts(self, wanted: Collection[Path]) -> dict[Path, str]:
        """`wanted` have been judged readable. Recent ones stay open, since opening is slow."""
        earlier = [path for path in self._recent if path not in wanted and self._may_read(path)]
        self._recent = [*wanted, *earlier[: max(KEPT_OPEN - len(wanted), 0)]]
        texts = dict.fromkeys(self.hidden, "")
        overlay = await self._view.overlay()
        for path, state in overlay.items():
            if self._handles(path):
                readable = path in wanted or self._may_read(path)
                texts[path] = await self._plain(path, state) if state and readable else ""
        for path in self._recent:
            if path not in overlay:
                texts[path] = await read_or_empty(self._view, path)
        return texts

    async def _plain(self, path: Path, state: FileState) -> str:
        if state.link:
            return ""
        if path not in self._decoded or self._decoded[path][0] != state:
            plain = await asyncio.to_thread(lambda: FileText.decode(state.data, path).plain)
            self._decoded[path] = state, plain
        return self._decoded[path][1]


async def read_or_empty(view: ProjectView, path: Path) -> str:
    try:
        return await view.read(path)
    except ToolError:
        return ""
