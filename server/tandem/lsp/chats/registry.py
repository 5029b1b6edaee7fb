"""The chats that this editor is in, and which of them a command means."""

from collections.abc import Callable, Iterator
from pathlib import Path

from tandem.journal.chat import Chat
from tandem.workspace.editor.uris import path_of

from .focus import root_for
from .presenter import Conversation
from .services import Desk

_KEPT_AT_REST = 5


class Conversations:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._by_chat: dict[str, Conversation] = {}
        """In the order of their last runs."""

    def __iter__(self) -> Iterator[Conversation]:
        return iter(list(self._by_chat.values()))

    def root(self, uri: str | None = None) -> Path:
        folders, touched = self._desk.client.folders(), self._desk.documents.last_touched
        if uri is None and not folders and touched:
            uri = touched.uri
        return root_for(path_of(uri) if uri else None, folders)

    def latest(self) -> Conversation | None:
        return next(reversed(self._by_chat.values()), None)

    def enter(self, chat: Chat, *, latest: bool) -> Conversation:
        conversation = self._by_chat.get(chat.id) or Conversation(self._desk, chat)
        if latest:
            self._by_chat.pop(chat.id, None)
            self._by_chat[chat.id] = conversation
            for old in [each for each in self if each.at_rest][:-_KEPT_AT_REST]:
                self.forget(old)
        elif chat.id not in self._by_chat:
            self._by_chat = {chat.id: conversation, **self._by_chat}
        return conversation

    def forget(self, conversation: Conversation) -> None:
        conversation.leave()
        del self._by_chat[conversation.chat.id]

    async def meant(
        self, chat: str | None, fits: Callable[[Conversation], object] = lambda _: False
    ) -> Conversation:
        """The named chat; else the one that the command `fits`; else the latest."""
        if chat in self._by_chat:
            return self._by_chat[chat]
        candidates = [each for each in self if fits(each)] or list(self)
        if chat in (None, "last") and candidates:
            return candidates[-1]
        conversation = self.enter(await self._desk.engine.chat(self.root(), chat), latest=False)
        await conversation.staging.refresh()
        return conversation
