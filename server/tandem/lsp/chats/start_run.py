"""Starting a run from the editor."""

import asyncio
from pathlib import Path
from typing import Any

from tandem.app.frontend import Frontend, RunRequest
from tandem.config.sources import SettingsSource
from tandem.core.events import Event
from tandem.core.middleware import Middleware
from tandem.policy.approval import Approval
from tandem.workspace.editor.uris import path_of

from .arguments import RunArgs
from .editor_config import settings_of, tools_of
from .focus import CommentRemoval, focus_of
from .presenter import ChatPresenter
from .registry import ChatRegistry
from .services import EditorServices


async def start_run(
    services: EditorServices, conversations: ChatRegistry, start: RunArgs
) -> dict[str, Any]:
    services.documents.user_stopped_typing()
    start = _from_a_page(services, start)
    chat = await _chat_to_go_on_with(conversations, start)
    root = chat.chat.root if chat else conversations.root(start.uri)
    flags = start.model_dump(include={"model", "mode", "apply"}, exclude_none=True)
    job = RunRequest(
        root,
        start.prompt,
        chat and chat.chat.id,
        flags=[SettingsSource("the command", flags)],
        focus=focus_of(start, services.documents),
        tools=tools_of(services.client),
        middleware=_comment_removal(services, start),
    )

    # The run's task first gets a turn after `conversation` is set below.
    def emit(event: Event) -> None:
        conversation.hear(event)

    async def approve(approval: Approval) -> str | None:
        return await conversation.approve(approval)

    repair(services, root)
    if chat:
        await chat.staging.idle()
    settings = await settings_of(services.client, root)
    run = await services.engine.start(
        job, Frontend(emit, approve, services.edits, settings, offers_trust=True)
    )
    conversation = conversations.enter(run.chat, latest=True)
    settled = conversation.attend(run)
    if not start.wait:
        return {"chat": run.chat.id}
    await asyncio.wait([settled])
    return (conversation.ended or await run.ended).to_json()


def _from_a_page(services: EditorServices, start: RunArgs) -> RunArgs:
    """A chat's page or patch is no part of the project: it stands for the chat."""
    path = path_of(start.uri) if start.uri else None
    if path is None or (chat := services.engine.user_paths.chat_of(path)) is None:
        return start
    chat = start.chat or (None if start.new else chat)
    return start.model_copy(update={"chat": chat, "uri": None, "range": None})


async def _chat_to_go_on_with(conversations: ChatRegistry, start: RunArgs) -> ChatPresenter | None:
    if start.chat:
        return await conversations.meant(start.chat)
    latest = conversations.latest()
    if start.new or latest is None or latest.run:
        return None
    if start.uri and latest.chat.root != conversations.root(start.uri):
        return None
    await latest.staging.idle()
    return latest if await latest.chat.stage() else None


def _comment_removal(services: EditorServices, start: RunArgs) -> list[Middleware]:
    document = services.documents.get(start.uri or "")
    if document is None or start.comment is None:
        return []
    return [CommentRemoval(document, start.prompt, start.comment, services)]


def repair(services: EditorServices, root: Path) -> None:
    for notice in services.engine.project(root).repair():
        services.client.warn(notice)
