"""Turns a prompt from the editor into a request, with the lines in focus and the comment it was."""

from base64 import b64decode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from tandem.app.frontend import Focus, RunRequest
from tandem.app.prompt.images import load_images
from tandem.app.session import ChatSession
from tandem.config.settings import SettingsSource
from tandem.core.messages import Reply
from tandem.core.middleware import Middleware
from tandem.errors import ConfigError, Refused
from tandem.workspace.buffers import path_of
from tandem.workspace.disk.files import read_state
from tandem.workspace.text.file_text import FileText
from tandem.workspace.text.positions import Mapper, Position

from ..documents import Document, Documents
from ..instruction_comments import Instruction, instructions, without
from .editor import EditorServices, rewrite, tools_of
from .presenter import ChatPresenter
from .registry import ChatRegistry
from .shapes import RunArgs

_SETTINGS = {"model", "reasoning", "mode", "apply", "prove", "attempts"}
_LINES_BEFORE, _LINES_AFTER = 5, 25
_UNTITLED_LINES = 300
_REMOVAL_ATTEMPTS = 3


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
        await presenter.patch.queue_comments()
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


def focus_of(start: RunArgs, documents: Documents) -> Focus | None:
    if start.uri is None:
        return None
    path = path_of(start.uri)
    document = documents.get(start.uri) or (documents.at(path) if path else None)
    text = document.text if document else _saved_text(path)
    if start.comment is not None:
        comment = find_instruction(text, start.prompt, start.comment)
        if comment is None:
            raise Refused("That comment has changed. Choose the action again.")
        text, offset = without(comment, text)
        line = Mapper(text, "utf-32").position(offset).line
        first, stop = max(line - _LINES_BEFORE, 0), line + _LINES_AFTER
        return Focus(path, first + 1, _lines(text, first, stop), asked_at=line + 1)
    if start.range and start.range.start != start.range.end:
        first, end = start.range.start.line, start.range.end
        return Focus(path, first + 1, _lines(text, first, end.line + (end.character > 0)))
    if path is None:
        return Focus(None, 1, _lines(text, 0, _UNTITLED_LINES))
    return Focus(path, asked_at=start.range.start.line + 1 if start.range else None)


def find_instruction(text: str, prompt: str, line: int) -> Instruction | None:
    """The user may have typed since the action was offered, so the line is only a hint."""
    near = Mapper(text, "utf-32").offset(Position(line, 0))
    same = [each for each in instructions(text) if each.text == prompt]
    return min(same, key=lambda each: abs(each.start - near), default=None)


class CommentRemoval(Middleware):
    """Removes the comment once the model has replied, and before its calls can see it.

    If the model cannot be reached, the comment is still there to be run again.
    """

    def __init__(
        self, document: Document, prompt: str, line: int, services: EditorServices
    ) -> None:
        self._uri, self._prompt, self._line, self._services = document.uri, prompt, line, services
        self._alike = _count(document.text, prompt)
        self._has_replied = False

    async def after_model(self, reply: Reply) -> Reply:
        if not self._has_replied:
            self._has_replied = True
            await self._remove()
        return reply

    async def _remove(self) -> None:
        for _ in range(_REMOVAL_ATTEMPTS):  # an editor skips an edit if the user typed first
            document = self._services.documents.get(self._uri)
            if document is None:
                return
            text = document.text
            comment = find_instruction(text, self._prompt, self._line)
            if comment is None or _count(text, self._prompt) < self._alike:
                return
            left, _ = without(comment, text)
            await rewrite(document, left, self._services)
            if document.text == text:
                return


def _count(text: str, prompt: str) -> int:
    return sum(each.text == prompt for each in instructions(text))


def _lines(text: str, first: int, stop: int) -> str:
    mapper = Mapper(text, "utf-32")
    return FileText(
        text[mapper.offset(Position(first, 0)) : mapper.offset(Position(stop, 0))]
    ).plain


def _saved_text(path: Path | None) -> str:
    with suppress(OSError):
        if state := path and read_state(path):
            return FileText.decode(state.data, path).plain
    return ""
