"""What the server calls for everything that involves a chat."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tandem.app.engine import EXPLAINED, Engine
from tandem.app.frontend import Frontend, RunRequest
from tandem.app.session import CLOSED, ChatSession
from tandem.config.paths import UserPaths

from ..client import Client
from ..code_actions import PinnedActions
from ..documents import Document, Documents
from .chat_actions import comment_actions, page_actions
from .commands import Commands
from .completion import completions
from .editor import EditorServices, WorkspaceEdits, settings_of, tools_of
from .registry import ChatRegistry

_TYPING_PAUSE_SECONDS = 0.2


class Dispatcher:
    def __init__(
        self,
        user_paths: UserPaths,
        client: Client,
        documents: Documents,
        pinned: PinnedActions,
    ) -> None:
        edits = WorkspaceEdits(client, documents)
        frontend = Frontend(
            interactive=True,
            editor=edits,
            settings=partial(settings_of, client),
            request=self._request,
            leave_plan_mode=self._leave_plan_mode,
            offers_trust=True,
            apply_command="" if client.has_own_ui else Frontend.apply_command,
        )
        engine = Engine(user_paths, documents.buffers, frontend)
        self._services = EditorServices(engine, client, documents, pinned, edits)
        self._chats = ChatRegistry(self._services)
        self._commands = Commands(self._services, self._chats)
        self._hinting: dict[str, asyncio.Task[None]] = {}
        self._leaving: asyncio.Task[None] | None = None
        self._kept: list[ChatSession] = []
        """Those whose runs go on after the editor has quit."""

    async def perform(self, name: str, arguments: Sequence[Any]) -> Any:
        """The command's result, or the error to answer with."""
        try:
            return await self._commands.perform(name, arguments)
        except EXPLAINED as error:
            # Shown too, since not every editor shows the error of a command.
            self._services.client.tell(str(error), types.MessageType.Error)
            return JsonRpcException(str(error), types.LSPErrorCodes.RequestFailed)

    async def expect_run(self, uri: str) -> None:
        with suppress(*EXPLAINED):
            await self._services.engine.expect_run(self._chats.root(uri))

    async def repair(self) -> None:
        for root in self._services.client.folders():
            for notice in await self._services.engine.project(root).recover():
                self._services.client.warn(notice)

    def file_changed(self, path: Path) -> None:
        for each in self._chats:
            if each.goes_stale_with(path):
                each.refresh_soon()

    def show_hints_soon(self, document: Document) -> None:
        """Once the user has paused in their typing."""

        async def show() -> None:
            await asyncio.sleep(_TYPING_PAUSE_SECONDS)
            del self._hinting[document.uri]
            await self._show_hunks(document)
            if self._services.documents.get(document.uri) is document:
                self._services.pinned.publish_again(document)

        if waiting := self._hinting.get(document.uri):
            waiting.cancel()
        self._hinting[document.uri] = self._services.client.spawn(show())

    async def prepare_actions(self, document: Document) -> list[types.Command]:
        """Bring the document's hints up to date. Returns what a chat's page offers besides."""
        await self._show_hunks(document)
        with suppress(*EXPLAINED):
            for each in self._chats:
                if document.path == each.page.path:
                    return await page_actions(self._services, each.session, document.uri)
                if document.path == each.patch.path:
                    return comment_actions(each.session, len(each.patch.comments()))
        return []

    async def hover(self, document: Document, line: int) -> list[str]:
        """Each staged hunk on that line, in Markdown."""
        return [text for each in self._chats for text in await each.hunks.described(document, line)]

    async def complete(self, document: Document, at: types.Position) -> types.CompletionList | None:
        with suppress(*EXPLAINED):  # sending the draft reports it
            for each in self._chats:
                if document.path == each.page.path:
                    return await completions(self._services, each.session, document, at)
        return None

    async def follow_journal(self) -> None:
        if not self._leaving:
            with suppress(*EXPLAINED, OSError):  # the user's next command reports it
                await self._chats.follow_journal()

    async def page_opened(self, path: Path) -> None:
        with suppress(*EXPLAINED):  # the page of a chat that has been deleted
            presenter = await self._chats.resolve(self._services.engine.user_paths.chat_of(path))
            if path == presenter.page.path:
                await presenter.adopt_page()
            await presenter.findings.update()

    def closed(self, document: Document) -> None:
        for each in self._chats:
            if document.path == each.page.path:
                each.page.keep(document)
                self._services.client.spawn(each.page_closed())
            elif document.path == each.patch.path:
                each.patch.keep(document)
            # Its findings were placed in text that may not have been saved.
            self._services.client.spawn(each.findings.follow_typing(document.path))

    def cancel_progress(self, token: str) -> None:
        for each in self._chats:
            if each.progress and each.progress.token == token:
                each.session.cancel()

    async def leave_editor(self) -> None:
        """A second call waits for the first: an editor may quit before `shutdown` is answered."""
        self._leaving = self._leaving or asyncio.create_task(self._leave_editor())
        await asyncio.shield(self._leaving)

    def end_runs(self) -> None:
        for session in self._kept:
            session.cancel(CLOSED)

    async def close(self) -> None:
        await self.leave_editor()
        await asyncio.gather(*map(self._close_after_run, self._kept))
        await self._services.engine.close()

    async def _leave_editor(self) -> None:
        engine, client = self._services.engine, self._services.client
        documents = self._services.documents
        if client.options.get("keep_running") is True:
            self._kept = [session for session in engine if session.runs_here]
        for session in self._kept:
            session.detach()
        for each in self._chats:
            if document := documents.at(each.page.path):
                each.page.keep(document)
            if document := documents.at(each.patch.path):
                each.patch.keep(document)
            await each.page.remove_if_unused(even_if_open=True)
        if self._kept:
            client.disconnect()
            engine.frontend.editor = None
            for document in documents:
                documents.close(document.uri)
        await asyncio.gather(*(engine.close_chat(s) for s in engine if s not in self._kept))

    async def _close_after_run(self, session: ChatSession) -> None:
        await session.wait_for_all()
        await self._services.engine.close_chat(session)

    async def _show_hunks(self, document: Document) -> None:
        for each in self._chats:
            await each.hunks.show_in(document)
            await each.findings.follow_typing(document.path)

    def _leave_plan_mode(self) -> None:
        if self._services.client.draws_state:
            self._services.client.notify("tandem/leavePlanMode", {})

    def _request(self, prompt: str) -> RunRequest:
        self._services.documents.user_stopped_typing()
        return RunRequest(prompt, tools=tools_of(self._services.client))
