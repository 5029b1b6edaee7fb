"""Looking at staged edits, and deciding on them."""

from base64 import b64encode
from collections.abc import Awaitable
from dataclasses import asdict

from tandem.app.engine import EXPLAINED
from tandem.app.events import Decided
from tandem.app.session import ChatSession
from tandem.workspace.editor.uris import uri_of

from ..arguments import (
    ChatArgs,
    FileArgs,
    ResolveArgs,
    RestoreArgs,
    ReviewArgs,
    UndoArgs,
)
from .base import CommandGroup, Json, has_edits, name_of


class ReviewCommands(CommandGroup):
    async def diff(self, args: ChatArgs) -> Json:
        presenter = await self._chats.resolve(args.chat, has_edits)
        self._client.spawn(presenter.show_diff())
        return {"chat": presenter.session.id}

    async def changes(self, args: ChatArgs) -> Json:
        session = (await self._chats.resolve(args.chat, has_edits)).session
        files: list[Json] = []
        for change in await session.edits.changes():
            described = asdict(change) | {"path": change.name, "uri": uri_of(change.path)}
            del described["name"]
            files.append(described)
        verified, ignored = await session.edits.verified(), await session.edits.ignored()
        return {"chat": session.id, "verified": verified, "ignored": ignored, "files": files}

    async def contents(self, args: FileArgs) -> Json:
        session = (await self._chats.resolve(args.chat, has_edits)).session
        changes = (await session.edits.pending([name_of(args.path)])).changes  # two, for a move
        sides = {"old": [each.base for each in changes], "new": [each.new for each in changes]}
        return {
            side: next((b64encode(state.data).decode() for state in states if state), None)
            for side, states in sides.items()
        }

    async def apply(self, args: ReviewArgs) -> Json:
        session = (await self._chats.resolve(args.chat, has_edits)).session
        return await self._decide(session, session.apply(_names(args), args.hunk), wait=args.wait)

    async def discard(self, args: ReviewArgs) -> Json:
        session = (await self._chats.resolve(args.chat, has_edits)).session
        return await self._decide(session, session.discard(_names(args), args.hunk), wait=args.wait)

    async def undo(self, args: UndoArgs) -> Json:
        session = (
            await self._chats.resolve(args.chat, lambda presenter: presenter.session.stage.undoable)
        ).session
        undoing = session.undo(_names(args), args.decision)
        return await self._decide(session, undoing, wait=args.wait)

    async def restore(self, args: RestoreArgs) -> Json:
        last = max((presenter.session.decided_at for presenter in self._chats), default=0)
        presenter = await self._chats.resolve(
            args.chat, lambda presenter: presenter.session.decided_at == last
        )
        session = presenter.session
        return await self._decide(session, session.restore(args.decision), wait=args.wait)

    async def resolve(self, args: ResolveArgs) -> Json:
        session = (await self._chats.resolve(args.chat, has_edits)).session
        deciding = session.resolve(name_of(args.path), args.choice)
        return await self._decide(session, deciding, wait=args.wait)

    async def _decide(
        self, session: ChatSession, deciding: Awaitable[Decided], *, wait: bool
    ) -> Json:
        async def in_background() -> None:
            try:
                await deciding
            except EXPLAINED as error:
                self._client.warn(str(error))

        if not wait:
            self._client.spawn(in_background())
            return {"chat": session.id}
        decided = await deciding
        return {
            "chat": session.id,
            "ok": decided.ok,
            "applied": decided.action == "apply" and decided.ok and bool(decided.files),
            "changed": decided.files,
            "conflicts": decided.conflicts,
            "refused": decided.refused,
            "unsaved": decided.unsaved,
            "text": decided.text,
            "decision": decided.decision,
        }


def _names(args: ReviewArgs | UndoArgs) -> list[str] | None:
    return args.paths and list(map(name_of, args.paths))
