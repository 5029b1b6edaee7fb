"""Turns a prompt from the editor into a request to a chat."""

from base64 import b64decode
from collections.abc import Awaitable, Callable
from pathlib import Path

from tandem.app.frontend import RunRequest
from tandem.app.prompt.images import load_images
from tandem.app.session import ChatSession
from tandem.config.settings import SettingsSource
from tandem.core.middleware import Middleware
from tandem.errors import ConfigError
from tandem.workspace.buffers import path_of

from .arguments import RunArgs
from .editor_config import tools_of
from .presenter import ChatPresenter
from .registry import ChatRegistry
from .run_location import CommentRemoval, focus_of
from .services import EditorServices

_SETTINGS = {"model", "reasoning", "mode", "apply", "prove", "attempts"}


async def send_prompt(
    services: EditorServices,
    chats: ChatRegistry,
    args: RunArgs,
    send: Callable[[ChatSession, RunRequest], Awaitable[object]],
) -> ChatPresenter:
    """Choose the chat, and `send` it the prompt with what the editor adds to it."""
    services.documents.user_stopped_typing()
    args = page_as_chat(services, args)
    flags = args.model_dump(include=_SETTINGS, exclude_none=True)
    request = RunRequest(
        args.prompt,
        flags=[SettingsSource("the command", flags)],
        focus=focus_of(args, services.documents),
        images=await load_images(await _image_sources(chats, args)),
        tools=tools_of(services.client),
        middleware=_comment_removal(services, args),
    )
    known = {each.session for each in chats}
    presenter = await _choose_chat(services, chats, args)
    try:
        await send(presenter.session, request)
    except Exception:
        if not args.chat and presenter.session not in known:  # it was never stored
            await chats.close(presenter)
        raise
    services.client.spawn(chats.close_old_chats())
    return presenter


async def _image_sources(chats: ChatRegistry, args: RunArgs) -> list[Path | bytes]:
    if not args.images:
        return []
    root = (await chats.resolve(args.chat)).session.root if args.chat else chats.root(args.uri)
    return [
        _data_in(name) if name.startswith("data:") else path_of(name) or root / name
        for name in args.images
    ]


def _data_in(uri: str) -> bytes:
    try:
        return b64decode(uri.split(";base64,", 1)[1], validate=True)
    except (IndexError, ValueError):
        raise ConfigError("images: a `data:` URI should be in base64") from None


def page_as_chat(services: EditorServices, args: RunArgs) -> RunArgs:
    """A chat's page or patch is no part of the project: it stands for the chat."""
    path = path_of(args.uri) if args.uri else None
    if path is None or (chat := services.engine.user_paths.chat_of(path)) is None:
        return args
    chat = args.chat or (None if args.new else chat)
    return args.model_copy(update={"chat": chat, "uri": None, "range": None})


async def _choose_chat(
    services: EditorServices, chats: ChatRegistry, args: RunArgs
) -> ChatPresenter:
    if args.chat:
        return await chats.resolve(args.chat)
    current = None
    if not args.new:
        current = await chats.resolve(args.current) if args.current else chats.latest()
    engine, root = services.engine, chats.root(args.uri)
    session = await engine.chat_to_go_on_with(
        current and current.session, root if args.uri else None
    )
    return chats.add(session or await engine.new_chat(root))


def _comment_removal(services: EditorServices, args: RunArgs) -> list[Middleware]:
    document = services.documents.get(args.uri or "")
    if document is None or args.comment is None:
        return []
    return [CommentRemoval(document, args.prompt, args.comment, services)]
