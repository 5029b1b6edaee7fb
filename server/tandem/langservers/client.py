"""One running language server: its open documents, and what it has said about them."""

import asyncio
import os
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from typing import Any

from tandem.workspace.buffers import path_of, uri_of
from tandem.workspace.disk.files import DiskChange
from tandem.workspace.text.positions import Encoding, Mapper
from tandem_tools.contract import Json

from .jsonrpc import METHOD_NOT_FOUND, Peer, RpcConnection, RpcError
from .lsp_types import (
    CAPABILITIES,
    DISK_CHANGES,
    Diagnostic,
    Published,
    Pulled,
    TsReport,
    language_of,
)

# A server that pushes diagnostics never says that it is done, so wait until it is quiet this long.
AFTER_ALL_REPORTS_SECONDS = 0.3
UNCHANGED_REPORT_SECONDS = 2.0
LOADING_SECONDS = 20.0
"""After this long, a server that is still loading is asked all the same."""

# By default, gopls is quiet for a second before it checks the packages that import a changed one.
_SETTINGS = {"gopls": {"diagnosticsDelay": "10ms"}}
# By a part of the command. Where they can, they make a server answer when asked, and in full.
_OPTIONS: dict[str, Json] = {
    "gopls": {"pullDiagnostics": True},
    "typescript-language-server": {
        "disableAutomaticTypingAcquisition": True,
        "tsserver": {"useSyntaxServer": "never"},
    },
    "rust-analyzer": {
        "checkOnSave": False,
        "cachePriming": {"enable": False},
        "diagnostics": {"experimental": {"enable": True}},  # or an unknown name is no error
    },
    "clangd": {"clangdFileStatus": True},
}
# Its pushed reports come in parts, and nothing marks the last.
_TSSERVER = "typescript.tsserverRequest"
_TS_CHECKS = ("syntacticDiagnosticsSync", "semanticDiagnosticsSync")
_C_HEADERS = (".h", ".hh", ".hpp")

_TRY_AGAIN = (-32800, -32801, -32802)  # cancelled, or overtaken by a change
_ACKNOWLEDGED = (
    "client/unregisterCapability",
    "window/showMessageRequest",
    "window/workDoneProgress/create",
    "workspace/diagnostic/refresh",
)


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
    needs_rebuild: bool = False


class LspClient:
    """Its methods raise what `RpcConnection.request` does, and have no time limit."""

    def __init__(self, peer: Peer, folders: Sequence[Path]) -> None:
        self.encoding: Encoding = "utf-16"
        self._folders = [{"uri": uri_of(folder), "name": folder.name} for folder in folders]
        self.channel = RpcConnection(peer, self._handle)
        self._options: Json = {}
        self._working_on: set[object] = set()
        self._working_since = 0.0
        self._capabilities: Json = {}
        self._documents: dict[Path, _Document] = {}
        self._versions = count(1)
        self._settled = True
        self._news: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    @property
    def is_loading(self) -> bool:
        return bool(self._working_on)

    @property
    def is_running(self) -> bool:
        try:
            self.channel.check_alive()
        except ConnectionError:
            return False
        return True

    async def start(self, command: Sequence[str], *, confined: bool) -> None:
        names = " ".join(Path(word).name for word in command)
        self._options = next((_OPTIONS[name] for name in _OPTIONS if name in names), self._options)
        hello = {
            "processId": None if confined else os.getpid(),  # which it would not find, and exit
            "initializationOptions": self._options,
            "clientInfo": {"name": "tandem"},
            "rootUri": self._folders[0]["uri"],
            "workspaceFolders": self._folders,
            "capabilities": CAPABILITIES,
        }
        self._capabilities |= (await self.channel.request("initialize", hello))["capabilities"]
        if (encoding := self._capabilities.get("positionEncoding")) in ("utf-8", "utf-32"):
            self.encoding = encoding
        self.channel.notify("initialized", {})
        # Some versions of pyright answer nothing until they have had this.
        self.channel.notify("workspace/didChangeConfiguration", {"settings": {}})

    def offers(self, feature: str) -> bool:
        return self._capabilities.get(f"{feature}Provider") not in (None, False)

    def has(self, path: Path) -> bool:
        return path in self._documents

    def text(self, path: Path) -> str:
        return self._documents[path].text

    def show(self, texts: Mapping[Path, str]) -> None:
        """Make these, and no others, the open documents."""
        self.channel.check_alive()
        for path in self._documents.keys() - texts.keys():
            del self._documents[path]
            self._working_on.discard(path)
            self._tell("didClose", path)
        for path, text in texts.items():
            known = self._documents.get(path)
            if known is None:
                version = next(self._versions)
                self._documents[path] = _Document(text, version)
                opened = {"languageId": language_of(path), "version": version, "text": text}
                self._tell("didOpen", path, opened)
            elif known.text != text:
                self._change(path, text)

    def _change(self, path: Path, text: str, **params: Any) -> None:
        known = self._documents[path]
        known.text, known.version = text, next(self._versions)
        known.reported = known.waited = False
        params["contentChanges"] = [{"text": text}]
        self._tell("didChange", path, {"version": known.version}, **params)

    def tell_disk_changes(self, changes: Mapping[Path, DiskChange]) -> None:
        """A server reads a closed file once, and relies on its client to say when it changes."""
        if changes:
            self._settled = False
            events = [{"uri": uri_of(p), "type": DISK_CHANGES[how]} for p, how in changes.items()]
            self.channel.notify("workspace/didChangeWatchedFiles", {"changes": events})
        # clangd does not look at a file again when one that it includes has changed.
        if "clangdFileStatus" in self._options and any(p.suffix in _C_HEADERS for p in changes):
            for document in self._documents.values():
                document.needs_rebuild = True

    def _tell(self, event: str, path: Path, document: Json | None = None, **params: Any) -> None:
        self._settled = False
        params["textDocument"] = {"uri": uri_of(path), **(document or {})}
        self.channel.notify(f"textDocument/{event}", params)

    async def ask_at(self, feature: str, path: Path, offset: int, **params: Any) -> Any:
        position = Mapper(self.text(path), self.encoding).position(offset)
        return await self._ask(feature, path, position=asdict(position), **params)

    async def _ask(self, feature: str, path: Path, **params: Any) -> Any:
        params["textDocument"] = {"uri": uri_of(path)}
        return await self._request(f"textDocument/{feature}", params)

    async def _request(self, method: str, params: Json) -> Any:
        """While it loads, a server may answer that there is nothing. It may begin at any time."""
        tries = 0
        while True:
            await self._await_loading()
            try:
                answer = await self.channel.request(method, params)
            except RpcError as error:
                if error.code not in _TRY_AGAIN:
                    raise
                await asyncio.sleep(0.1)
                continue
            if not self._patience() or (tries := tries + 1) == 3:
                return answer

    def _patience(self) -> float:
        """How much longer to wait for the server to load."""
        left = self._working_since + LOADING_SECONDS - time.monotonic()
        return max(left, 0) if self._working_on else 0

    async def _await_loading(self) -> None:
        while seconds := self._patience():
            with suppress(TimeoutError):
                await asyncio.wait_for(self.channel.wait_for(self._news), seconds)

    @property
    def _has_tsserver(self) -> bool:
        commands: Json = self._capabilities.get("executeCommandProvider") or {}
        return _TSSERVER in commands.get("commands", ())

    async def _ask_tsserver(self, path: Path) -> list[Diagnostic]:
        found: list[Diagnostic] = []
        for check in _TS_CHECKS:
            params = {"command": _TSSERVER, "arguments": [check, {"file": uri_of(path)}]}
            answer = await self._request("workspace/executeCommand", params)
            found += TsReport.model_validate(answer).diagnostics()
        return found

    async def diagnostics(self, paths: Collection[Path]) -> dict[Path, list[Diagnostic]]:
        if self._has_tsserver:
            return {path: await self._ask_tsserver(path) for path in paths}
        for path in paths:
            if (document := self._documents[path]).needs_rebuild:
                document.needs_rebuild = False
                self._change(path, document.text, forceRebuild=True)
        await self._await_reports([self._documents[path] for path in paths])
        if not self.offers("diagnostic"):
            return {path: self._documents[path].diagnostics or [] for path in paths}
        reports = {path: await self._ask("diagnostic", path) for path in paths}
        return {path: Pulled.model_validate(each or {}).items for path, each in reports.items()}

    def is_behind(self, path: Path) -> bool:
        """Whether the file's diagnostics are those of an earlier text."""
        is_asked = self.offers("diagnostic") or self._has_tsserver
        return not (is_asked or self._documents[path].reported)

    async def _await_reports(self, documents: Sequence[_Document]) -> None:
        # Checked on every pass, since a server may register pull diagnostics at any time.
        while not self.offers("diagnostic"):
            await self._await_loading()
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
            case "$/progress" if (kind := params["value"].get("kind")) in ("begin", "end"):
                # pyright's has no title, and may last until it is asked. It answers in full anyway.
                is_titled = params["value"].get("title") != ""
                self._note_work(params["token"], kind == "begin" and is_titled)
            case "experimental/serverStatus":
                self._note_work(method, not params["quiescent"])
            case "textDocument/clangd.fileStatus":
                is_open = path_of(params["uri"]) in self._documents
                self._note_work(path_of(params["uri"]), is_open and params["state"] != "idle")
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

    def _note_work(self, what: object, goes_on: bool) -> None:
        if not self._working_on:
            self._working_since = time.monotonic()
        (self._working_on.add if goes_on else self._working_on.discard)(what)
        self._announce()

    def _store_diagnostics(self, report: Published) -> None:
        path = path_of(report.uri)
        document = self._documents.get(path) if path else None
        if document and report.version in (None, document.version):
            document.diagnostics, document.reported = report.diagnostics, True
            self._announce()

    def _announce(self) -> None:
        self._news.set_result(None)
        self._news = asyncio.get_running_loop().create_future()
