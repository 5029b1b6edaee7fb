"""The chats that this editor shows, and which of them a command means."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from tandem.app.commands.functions import Arguments
from tandem.app.commands.perform import chat_for
from tandem.app.engine import EXPLAINED
from tandem.app.session import ChatSession
from tandem.config.paths import project_root
from tandem.workspace.buffers import path_of
from tandem.workspace.disk.files import FileState, write_state

from ..documents import CHAT_PAGE
from .chat_page import below_heading, text_of, write_page
from .editor import EditorServices
from .presenter import ChatPresenter

_KEPT_IDLE = 5
_SEARCHED, _HINTED = 50, 5
"""Of a project's latest chats, how many are looked at, and how many get hints at most."""


class ChatRegistry:
    def __init__(self, services: EditorServices) -> None:
        self._services = services
        self._presenters: dict[str, ChatPresenter] = {}
        self._unasked: set[str] = set()
        """Chats from elsewhere, whose runs or edits are shown here. None counts as the latest."""

    def __iter__(self) -> Iterator[ChatPresenter]:
        """In the order of their last runs."""
        return iter(sorted(self._presenters.values(), key=lambda each: each.session.started_at))

    def __getitem__(self, chat: str) -> ChatPresenter:
        return self._presenters[chat]

    def root(self, uri: str | None = None) -> Path:
        folders, touched = self._services.client.folders(), self._services.documents.last_touched
        if uri is None and not folders and touched:
            uri = touched.uri
        path = path_of(uri) if uri else None
        chat = path and self._services.engine.user_paths.chat_of(path)
        if chat in self._presenters:
            return self._presenters[chat].session.root
        return root_for(path, folders)

    def latest(self) -> ChatPresenter | None:
        return next(reversed(self._used_here()), None)

    def add(self, session: ChatSession) -> ChatPresenter:
        self._unasked.discard(session.id)
        if session.id not in self._presenters:
            self._presenters[session.id] = ChatPresenter(self._services, session)
        return self._presenters[session.id]

    async def close(self, presenter: ChatPresenter) -> None:
        if self._presenters.pop(presenter.session.id, None):
            presenter.remove_actions()
            await presenter.page.remove_if_unused()
            await self._services.engine.close_chat(presenter.session)

    async def close_old_chats(self) -> None:
        for presenter in [each for each in self if each.can_be_closed][:-_KEPT_IDLE]:
            if presenter.can_be_closed:
                await self.close(presenter)

    async def for_command(self, name: str, args: Arguments) -> ChatPresenter:
        """The chat that a command of the table goes to."""
        if (chat := getattr(args, "chat", None)) not in (None, "last"):
            return await self.resolve(chat)
        await self._follow_runs()
        # A run of another process counts too, but this editor's own come first.
        unasked = (each.session for each in self if each.session.id in self._unasked)
        elsewhere = [each for each in unasked if each.state != "idle" or each.jobs]
        candidates = [*elsewhere, *(each.session for each in self._used_here())]
        fitting = await chat_for(name, args, candidates)
        return self[fitting.id] if fitting else await self.resolve(None)

    async def resolve(
        self, chat: str | None, preferred: Sequence[ChatPresenter] = ()
    ) -> ChatPresenter:
        """The named chat; else the last of those `preferred`; else the latest."""
        if chat in self._presenters:
            presenter = self.add(self._presenters[chat].session)
            await presenter.session.attach()
            return presenter
        candidates = preferred or self._used_here()
        if chat in (None, "last") and candidates:
            return candidates[-1]
        presenter = self.add(await self._services.engine.open_chat(self.root(), chat))
        await presenter.session.attach()
        await presenter.session.refresh()
        return presenter

    async def follow_journal(self) -> None:
        """Show what other processes are running, and what they have staged, decided or said."""
        await self._follow_runs()
        engine, client = self._services.engine, self._services.client
        for root in () if client.has_own_ui else client.folders():
            latest = await engine.summaries(root, _SEARCHED)
            staged = [
                each for each in latest if each.staged and each.reason and not each.attempt_of
            ]
            for chat in (each.chat for each in staged[:_HINTED]):
                if session := await engine.find_chat(root, chat):
                    self._add_unasked(session)
        for root in client.folders():
            for chat in await engine.chats_with_findings(root, _HINTED):
                if session := await engine.find_chat(root, chat):
                    self._add_unasked(session)
        for each in self:
            each.findings.update_soon()
            if each.session.state == "idle":
                with suppress(*EXPLAINED):  # the user's next command on this chat reports it
                    await each.session.catch_up()
                    each.refresh_page_soon()

    async def _follow_runs(self) -> None:
        folders = self._services.client.folders()
        await self._services.engine.served_chats(folders, before_attaching=self._add_unasked)

    def _add_unasked(self, session: ChatSession) -> None:
        if session.id not in self._presenters:
            self.add(session)
            self._unasked.add(session.id)

    def _used_here(self) -> list[ChatPresenter]:
        return [each for each in self if each.session.id not in self._unasked]


def root_for(path: Path | None, folders: Sequence[Path]) -> Path:
    """The file's workspace folder; for a file outside them all, its repository if it has one."""
    if path is None:
        return folders[0] if folders else project_root(Path.cwd())
    if holding := [folder for folder in folders if path.is_relative_to(folder)]:
        return max(holding, key=lambda folder: len(folder.parts))
    own = project_root(path.parent)
    return own if (own / ".git").exists() or not folders else folders[0]


async def new_chat_with_last_draft(services: EditorServices, root: Path) -> ChatSession:
    """Brings back the draft of a new chat after a restart.

    A chat is in the journal only once it has been sent. Until then, an empty file that is named
    after it says which project its page belongs to.
    """
    engine, user_paths = services.engine, services.engine.user_paths
    marks = user_paths.for_project(root) / "unsent"
    session = await engine.new_chat(root)
    earlier = sorted(marks.glob("[!.]*"), key=lambda mark: mark.stat().st_mtime, reverse=True)
    write_state(marks / session.id, FileState(b"", 0o600))
    for mark in earlier:
        page = user_paths.for_chat(mark.name) / CHAT_PAGE
        if await engine.is_stored(mark.name) or not page.exists():
            write_state(mark, None)
        # A page without a draft is left alone, since another editor may have it open.
        elif below_heading(text := text_of(page, services.documents)).strip():
            write_page(user_paths.for_chat(session.id) / CHAT_PAGE, text)
            write_state(page, None, root=page.parent.parent)
            write_state(mark, None)
            break
    return session
