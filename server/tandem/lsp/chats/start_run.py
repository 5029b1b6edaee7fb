"""Starting a run from the editor."""

import asyncio
from pathlib import Path
from typing import Any

from tandem.app.frontend import Frontend, Job
from tandem.config.sources import Layer
from tandem.core.events import Event
from tandem.core.middleware import Middleware
from tandem.policy.approval import Approval
from tandem.workspace.editor.uris import path_of

from .arguments import Start
from .editor_config import settings_of, tools_of
from .focus import CommentRemoval, focus_of
from .presenter import Conversation
from .registry import Conversations
from .services import Desk


async def start_run(desk: Desk, conversations: Conversations, start: Start) -> dict[str, Any]:
    desk.documents.user_stopped_typing()
    start = _from_a_page(desk, start)
    chat = await _chat_to_go_on_with(conversations, start)
    root = chat.chat.root if chat else conversations.root(start.uri)
    flags = start.model_dump(include={"model", "mode", "apply"}, exclude_none=True)
    job = Job(
        root,
        start.prompt,
        chat and chat.chat.id,
        flags=[Layer("the command", flags)],
        focus=focus_of(start, desk.documents),
        tools=tools_of(desk.client),
        middleware=_comment_removal(desk, start),
    )

    # The run's task first gets a turn after `conversation` is set below.
    def emit(event: Event) -> None:
        conversation.hear(event)

    async def approve(approval: Approval) -> str | None:
        return await conversation.approve(approval)

    repair(desk, root)
    if chat:
        await chat.staging.idle()
    settings = await settings_of(desk.client, root)
    run = await desk.engine.start(
        job, Frontend(emit, approve, desk.edits, settings, offers_trust=True)
    )
    conversation = conversations.enter(run.chat, latest=True)
    settled = conversation.attend(run)
    if not start.wait:
        return {"chat": run.chat.id}
    await asyncio.wait([settled])
    return (conversation.ended or await run.ended).to_json()


def _from_a_page(desk: Desk, start: Start) -> Start:
    """A chat's page or patch is no part of the project: it stands for the chat."""
    path = path_of(start.uri) if start.uri else None
    if path is None or (chat := desk.engine.places.chat_of(path)) is None:
        return start
    chat = start.chat or (None if start.new else chat)
    return start.model_copy(update={"chat": chat, "uri": None, "range": None})


async def _chat_to_go_on_with(conversations: Conversations, start: Start) -> Conversation | None:
    if start.chat:
        return await conversations.meant(start.chat)
    latest = conversations.latest()
    if start.new or latest is None or latest.run:
        return None
    if start.uri and latest.chat.root != conversations.root(start.uri):
        return None
    await latest.staging.idle()
    return latest if await latest.chat.stage() else None


def _comment_removal(desk: Desk, start: Start) -> list[Middleware]:
    document = desk.documents.get(start.uri or "")
    if document is None or start.comment is None:
        return []
    return [CommentRemoval(document, start.prompt, start.comment, desk)]


def repair(desk: Desk, root: Path) -> None:
    for notice in desk.engine.project(root).repair():
        desk.client.warn(notice)
