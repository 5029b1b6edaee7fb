"""Listing, opening and rewinding chats."""

from dataclasses import asdict

from ..arguments import (
    ChatArgs,
    ProjectArgs,
    RewindArgs,
    ShowArgs,
)
from ..unsent_pages import new_chat_with_last_draft
from .base import CommandGroup, Json


class ChatCommands(CommandGroup):
    async def new(self, args: ProjectArgs) -> Json:
        """A page that has not been sent yet is opened again, so that its draft is not lost."""
        root = self._chats.root(args.uri)
        here = (each.session for each in self._chats if each.session.root == root)
        unsent = [each for each in here if not await each.is_stored()]
        session = unsent[-1] if unsent else await new_chat_with_last_draft(self._services, root)
        return await self.show(ShowArgs(chat=self._chats.add(session).session.id))

    async def show(self, args: ShowArgs) -> Json:
        presenter = await self._chats.resolve(args.chat)
        session, page = presenter.session, presenter.page
        if args.job:
            await page.write_job(args.job)
            self._client.spawn(self._client.show(page.job_path))
            return {"chat": session.id, "uri": page.job_path.as_uri()}
        if args.chat:
            session.make_latest()
        await presenter.adopt_page()
        self._client.spawn(page.show())
        return {"chat": session.id, "uri": page.path.as_uri()}

    async def rewind(self, args: RewindArgs) -> Json:
        old = await self._chats.resolve(args.chat)
        rewound = await old.session.rewind(args.run, args.step)
        new = await self._chats.resolve(rewound.chat)
        new.session.make_latest()
        if self._services.documents.at(old.page.path):
            self._client.spawn(new.show())
        self._client.tell(rewound.text)
        return asdict(rewound)

    async def chats(self, args: ProjectArgs) -> list[Json]:
        summaries = await self._services.engine.summaries(self._chats.root(args.uri), 100)
        states = {
            session.id: "waiting" if session.needs_user else session.state
            for session in self._services.engine
        }
        return [asdict(each) | {"state": states.get(each.chat, "idle")} for each in summaries]

    async def transcript(self, args: ChatArgs) -> list[Json]:
        return await (await self._chats.resolve(args.chat)).session.transcript()
