"""The chats that this editor is in, and which of them a command means."""

from collections.abc import Callable, Iterator
from pathlib import Path

from tandem.journal.chat import Chat
from tandem.workspace.editor.uris import path_of

from .focus import root_for
from .presenter import ChatPresenter
from .services import EditorServices

_KEPT_AT_REST = 5


class ChatRegistry:
    def __init__(self, services: EditorServices) -> None:
        self._services = services
        self._by_chat: dict[str, ChatPresenter] = {}
        """In the order of their last runs."""

    def __iter__(self) -> Iterator[ChatPresenter]:
        return iter(list(self._by_chat.values()))

    def root(self, uri: str | None = None) -> Path:
        folders, touched = self._services.client.folders(), self._services.documents.last_touched
        if uri is None and not folders and touched:
            uri = touched.uri
        return root_for(path_of(uri) if uri else None, folders)

    def latest(self) -> ChatPresenter | None:
        return next(reversed(self._by_chat.values()), None)

    def enter(self, chat: Chat, *, latest: bool) -> ChatPresenter:
        conversation = self._by_chat.get(chat.id) or ChatPresenter(self._services, chat)
        if latest:
            self._by_chat.pop(chat.id, None)
            self._by_chat[chat.id] = conversation
            for old in [each for each in self if each.at_rest][:-_KEPT_AT_REST]:
                self.forget(old)
        elif chat.id not in self._by_chat:
            self._by_chat = {chat.id: conversation, **self._by_chat}
        return conversation

    def forget(self, conversation: ChatPresenter) -> None:
        conversation.leave()
        del self._by_chat[conversation.chat.id]

    async def meant(
        self, chat: str | None, fits: Callable[[ChatPresenter], object] = lambda _: False
    ) -> ChatPresenter:
        """The named chat; else the one that the command `fits`; else the latest."""
        if chat in self._by_chat:
            return self._by_chat[chat]
        candidates = [each for each in self if fits(each)] or list(self)
        if chat in (None, "last") and candidates:
            return candidates[-1]
        conversation = self.enter(await self._services.engine.chat(self.root(), chat), latest=False)
        await conversation.staging.refresh()
        return conversation
