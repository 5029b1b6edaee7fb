"""What the server calls once it has more to do than offer actions."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, get_type_hints

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tandem.app.engine import EXPLAINED, Engine
from tandem.config.paths import Places
from tandem.models.litellm_worker.process import Worker

from ..client import Client
from ..documents import Document, Documents
from ..pinned_actions import Board
from .approval_prompts import Prompts
from .arguments import parse
from .commands import Commands
from .registry import Conversations
from .services import Desk
from .start_run import repair
from .workspace_edits import Edits


class Session:
    def __init__(
        self, places: Places, worker: Worker, client: Client, documents: Documents, board: Board
    ) -> None:
        engine, edits = Engine(places, worker, documents.buffers), Edits(client, documents)
        self._desk = Desk(engine, client, documents, board, edits, Prompts(client, board))
        self._conversations = Conversations(self._desk)
        self._commands = Commands(self._desk, self._conversations)
        self._closed = False

    async def perform(self, name: str, arguments: Sequence[Any]) -> Any:
        """The command's result, or the error to answer with."""
        command = getattr(self._commands, name)
        try:
            return await command(parse(get_type_hints(command)["fields"], arguments))
        except EXPLAINED as error:
            # Shown too, since not every editor shows the error of a command.
            self._desk.client.tell(str(error), types.MessageType.Error)
            return JsonRpcException(str(error), types.LSPErrorCodes.RequestFailed)

    def repair(self) -> None:
        for root in self._desk.client.folders():
            repair(self._desk, root)

    def typed_in(self, path: Path) -> None:
        for each in self._conversations:
            if each.staging.verified and path.is_relative_to(each.chat.root):
                each.refresh_soon()

    async def page_opened(self, path: Path) -> None:
        with suppress(*EXPLAINED):  # the page of a chat that has been deleted
            conversation = await self._conversations.meant(self._desk.engine.places.chat_of(path))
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
                if document := self._desk.documents.at(each.page.path):
                    each.page.keep(document)
            await self._desk.engine.close()
