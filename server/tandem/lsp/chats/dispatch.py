"""What the server calls once it has more to do than offer actions."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, get_type_hints

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tandem.app.engine import EXPLAINED, Engine
from tandem.config.paths import UserPaths
from tandem.models.litellm_worker.process import Worker

from ..client import Client
from ..documents import Document, Documents
from ..pinned_actions import PinnedActions
from .approval_prompts import ApprovalPrompts
from .arguments import parse
from .commands import Commands
from .registry import ChatRegistry
from .services import EditorServices
from .start_run import repair
from .workspace_edits import WorkspaceEdits


class Dispatcher:
    def __init__(
        self,
        user_paths: UserPaths,
        worker: Worker,
        client: Client,
        documents: Documents,
        pinned: PinnedActions,
    ) -> None:
        engine, edits = (
            Engine(user_paths, worker, documents.buffers),
            WorkspaceEdits(client, documents),
        )
        self._services = EditorServices(
            engine, client, documents, pinned, edits, ApprovalPrompts(client, pinned)
        )
        self._conversations = ChatRegistry(self._services)
        self._commands = Commands(self._services, self._conversations)
        self._closed = False

    async def perform(self, name: str, arguments: Sequence[Any]) -> Any:
        """The command's result, or the error to answer with."""
        command = getattr(self._commands, name)
        try:
            return await command(parse(get_type_hints(command)["fields"], arguments))
        except EXPLAINED as error:
            # Shown too, since not every editor shows the error of a command.
            self._services.client.tell(str(error), types.MessageType.Error)
            return JsonRpcException(str(error), types.LSPErrorCodes.RequestFailed)

    def repair(self) -> None:
        for root in self._services.client.folders():
            repair(self._services, root)

    def typed_in(self, path: Path) -> None:
        for each in self._conversations:
            if each.staging.verified and path.is_relative_to(each.chat.root):
                each.refresh_soon()

    async def page_opened(self, path: Path) -> None:
        with suppress(*EXPLAINED):  # the page of a chat that has been deleted
            conversation = await self._conversations.meant(
                self._services.engine.user_paths.chat_of(path)
            )
            if path == conversation.page.path:
                await conversation.adopt_page()

    def closed(self, document: Document) -> None:
        for each in self._conversations:
            if document.path == each.page.path:
                each.page.keep(document)
                each.refresh_soon()

    def cancel_progress(self, token: str) -> None:
        for each in self._conversations:
            if each.run and each.progress and each.progress.token == token:
                each.run.cancel()

    async def close(self) -> None:
        if not self._closed:
            self._closed = True
            for each in self._conversations:
                if document := self._services.documents.at(each.page.path):
                    each.page.keep(document)
            await self._services.engine.close()
