"""Registers the handlers. None of them blocks, and none needs the engine until a command does."""

import asyncio
import gc
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tandem import __version__
from tandem.app.channel import JournalWatch
from tandem.config.paths import UserPaths
from tandem.workspace.disk.write_record import needs_repair

from . import code_actions
from .client import Client
from .code_actions import PinnedActions, offer
from .command_names import wire_names
from .documents import CHAT_PAGE, Documents
from .pygls_adapter import new_protocol

if TYPE_CHECKING:
    from .chats.dispatch import Dispatcher

_FIX, _REWRITE = types.CodeActionKind.QuickFix.value, types.CodeActionKind.RefactorRewrite.value
_PARENT_POLL_SECONDS = 2


class Server:
    def __init__(self, user_paths: UserPaths) -> None:
        self.protocol = new_protocol("tandem", __version__)
        self.exiting = asyncio.Event()
        self.was_shut_down = False
        self._user_paths = user_paths
        self._client = Client(self.protocol)
        self._documents = Documents()
        self._pinned = PinnedActions(self._client, self._documents)
        self._dispatcher: Dispatcher | None = None
        self._loading: asyncio.Task[Dispatcher] | None = None
        self._register()

    def end_runs(self) -> None:
        """Even those that `keep_running` would keep."""
        self._client.options.pop("keep_running", None)
        if self._dispatcher:
            self._dispatcher.end_runs()

    async def leave_editor(self) -> None:
        if self._dispatcher:
            await self._dispatcher.leave_editor()

    async def close(self) -> None:
        """Once the runs that outlive the editor have ended."""
        if self._dispatcher:
            await self._dispatcher.close()
        await self._client.stop_tasks()

    def _register(self) -> None:
        handlers: dict[str, Callable[[Any], Any]] = {
            types.INITIALIZE: self._initialize,
            types.INITIALIZED: self._initialized,
            types.SHUTDOWN: self._shutdown,
            types.EXIT: lambda _: self.exiting.set(),
            types.TEXT_DOCUMENT_DID_OPEN: self._opened,
            types.TEXT_DOCUMENT_DID_CHANGE: self._changed,
            types.TEXT_DOCUMENT_DID_SAVE: self._saved,
            types.TEXT_DOCUMENT_DID_CLOSE: self._closed,
            types.TEXT_DOCUMENT_CODE_ACTION: self._code_actions,
            types.TEXT_DOCUMENT_CODE_LENS: self._code_lenses,
            types.TEXT_DOCUMENT_HOVER: self._hover,
            types.TEXT_DOCUMENT_COMPLETION: self._complete,
            types.WORKSPACE_DID_CHANGE_CONFIGURATION: self._configured,
            types.WINDOW_WORK_DONE_PROGRESS_CANCEL: self._progress_cancelled,
        }
        commands: dict[str, Callable[..., Any]] = {}
        for wire, name in wire_names().items():
            (handlers if "/" in wire else commands)[wire] = self._handler_for(name)
        options = {
            types.TEXT_DOCUMENT_COMPLETION: types.CompletionOptions(trigger_characters=["@", "/"])
        }
        self.protocol.register(handlers, commands, options)

    def _handler_for(self, name: str) -> Callable[..., Any]:
        async def perform(*arguments: Any) -> Any:
            dispatcher = await asyncio.shield(self._load())
            # Shielded, so that an editor that cancels the request cannot interrupt an apply.
            answer = await asyncio.shield(self._client.spawn(dispatcher.perform(name, arguments)))
            if isinstance(answer, JsonRpcException):
                raise answer
            return answer

        return perform

    def _load(self) -> "asyncio.Task[Dispatcher]":
        async def load() -> "Dispatcher":
            await asyncio.to_thread(import_module, ".chats.dispatch", __package__)
            from .chats.dispatch import Dispatcher

            gc.freeze()  # a scan of all that the imports made would hold up the editor's requests
            parts = self._user_paths, self._client, self._documents, self._pinned
            self._dispatcher = Dispatcher(*parts)
            return self._dispatcher

        self._loading = self._loading or self._client.spawn(load())
        return self._loading

    def _initialize(self, params: types.InitializeParams) -> None:
        options = params.initialization_options
        self._client.options = cast(dict[str, Any], options) if isinstance(options, dict) else {}
        self._client.name = params.client_info.name.casefold() if params.client_info else ""
        encoding = self.protocol.workspace.position_encoding or "utf-16"
        self._documents.encoding = types.PositionEncodingKind(encoding).value
        if params.process_id:
            self._client.spawn(_watch_parent(params.process_id, self.exiting.set))

    def _initialized(self, params: object) -> None:
        async def repair() -> None:
            await (await self._load()).repair()

        folders = map(self._user_paths.for_project, self._client.folders())
        if any(map(needs_repair, folders)):
            self._client.spawn(repair())
        self._client.spawn(self._follow_journal())

    async def _follow_journal(self) -> None:
        """Until a project here has a run to show or edits to offer, the engine stays unloaded."""
        watch = JournalWatch(self._user_paths)
        async for _ in watch.changes():
            folders, offers_edits = self._client.folders(), not self._client.has_own_ui
            if (
                self._loading
                or watch.has_served_chats(folders)
                or await watch.has_edits_or_findings(folders, edits=offers_edits)
            ):
                await (await self._load()).follow_journal()

    async def _shutdown(self, params: object) -> None:
        self.was_shut_down = True
        await self.leave_editor()

    def _opened(self, params: types.DidOpenTextDocumentParams) -> None:
        document = self._documents.open(params.text_document)
        self._pinned.publish(document)
        if document.path and self._user_paths.chat_of(document.path):
            self._client.spawn(self._adopt(document.path))
        elif self._dispatcher:
            self._dispatcher.show_hints_soon(document)

    async def _adopt(self, path: Path) -> None:
        await (await self._load()).page_opened(path)

    def _changed(self, params: types.DidChangeTextDocumentParams) -> None:
        document = self._documents.change(params)
        if document and self._dispatcher:
            self._dispatcher.show_hints_soon(document)
            if document.path:
                self._dispatcher.file_changed(document.path)

    def _saved(self, params: types.DidSaveTextDocumentParams) -> None:
        self._documents.buffers.note_saved(params.text_document.uri)
        document = self._documents.get(params.text_document.uri)
        if document and document.path and self._dispatcher:
            self._dispatcher.file_changed(document.path)

    def _closed(self, params: types.DidCloseTextDocumentParams) -> None:
        if document := self._documents.close(params.text_document.uri):
            self._pinned.withdraw(document)
            if document.path and self._dispatcher:
                self._dispatcher.closed(document)

    def _configured(self, params: types.DidChangeConfigurationParams) -> None:
        match params.settings:
            case {"tandem": section}:  # pyright: ignore[reportUnknownVariableType]
                self._client.pushed_settings = section
            case _:
                self._client.serves_settings = True  # the editor expects `workspace/configuration`

    def _progress_cancelled(self, params: types.WorkDoneProgressCancelParams) -> None:
        if self._dispatcher:
            self._dispatcher.cancel_progress(str(params.token))

    async def _code_actions(self, params: types.CodeActionParams) -> list[Any]:
        document = self._documents.get(params.text_document.uri)
        if document is None:
            return []
        document.line = params.range.start.line
        lines = code_actions.lines_of(params.range)
        on_page = await self._dispatcher.prepare_actions(document) if self._dispatcher else []
        pinned, rewrites = self._pinned.offers(document, lines), list[types.Command]()
        is_chat = document.path and document.path.name == CHAT_PAGE
        fixes = [*pinned, *on_page] if is_chat else [*on_page, *pinned]  # comments before Apply
        if not (document.path and self._user_paths.chat_of(document.path)):
            asked = [
                command
                for span, command in code_actions.on_instructions(
                    document, self._documents.encoding
                )
                if span.start.line <= params.range.end.line and lines[0] <= span.end.line
            ]
            if asked:
                self._client.spawn(self._expect_run(document.uri))
            fixes += [*asked, *code_actions.on_diagnostics(document, params)]
            rewrites += code_actions.on_selection(document, params)
        elif document.path.name == CHAT_PAGE and not on_page:  # a draft from before a restart
            fixes.append(offer("start a new chat", "new", uri=document.uri))
        offers = [(_FIX, each) for each in self._pinned.titled(fixes)]
        offers += [(_REWRITE, each) for each in rewrites]
        literal = self._client.capability("textDocument.codeAction.codeActionLiteralSupport")
        return code_actions.as_actions(offers, params.context, literal=bool(literal))

    async def _expect_run(self, uri: str) -> None:
        await (await self._load()).expect_run(uri)

    async def _hover(self, params: types.HoverParams) -> types.Hover | None:
        document = self._documents.get(params.text_document.uri)
        if not (document and self._dispatcher):
            return None
        text = "\n\n".join(await self._dispatcher.hover(document, params.position.line))
        return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, text)) if text else None

    async def _complete(self, params: types.CompletionParams) -> types.CompletionList | None:
        document = self._documents.get(params.text_document.uri)
        if not (document and self._dispatcher):
            return None
        return await self._dispatcher.complete(document, params.position)

    def _code_lenses(self, params: types.CodeLensParams) -> list[types.CodeLens]:
        document = self._documents.get(params.text_document.uri)
        if document is None or (document.path and self._user_paths.chat_of(document.path)):
            return []
        return [
            types.CodeLens(types.Range(lines.start, lines.start), command)
            for lines, command in code_actions.on_instructions(document, self._documents.encoding)
        ]


async def _watch_parent(pid: int, then: Callable[[], None]) -> None:
    """Notices an editor that died while another process holds our input open."""
    await asyncio.to_thread(import_module, "psutil")
    import psutil

    try:
        editor = psutil.Process(pid)
    except (psutil.Error, ValueError):
        return  # it runs in another container, or on another machine
    while True:
        await asyncio.sleep(_PARENT_POLL_SECONDS)
        try:
            if not editor.is_running() or editor.status() == psutil.STATUS_ZOMBIE:
                break
        except psutil.NoSuchProcess:
            break
    then()
