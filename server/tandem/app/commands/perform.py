"""Carrying out a command of the table: its arguments, the chat that it goes to, and the call."""

from collections.abc import Sequence
from typing import get_type_hints

from tandem.errors import ConfigError

from ..session import ChatSession
from . import functions
from .arguments import Arguments, RequestArgs, typed_values
from .functions import Outcome, find_request
from .table import COMMANDS, Fit


def shape_of(name: str) -> type[Arguments]:
    return get_type_hints(getattr(functions, name))["args"]


def typed_arguments(name: str, typed: str) -> Arguments:
    """From what follows `/name` in a chat."""
    try:
        return shape_of(name).checked(typed_values(name, typed))
    except ConfigError as error:
        raise ConfigError(f"{error}. Usage: /{name} {COMMANDS[name].usage}".rstrip()) from None


async def perform(chat: ChatSession, name: str, args: Arguments) -> Outcome:
    """It works the same whichever process runs the chat."""
    await chat.attach()
    outcome: Outcome = await getattr(functions, name)(chat, args)
    await chat.delivered()
    return outcome


async def chat_for(name: str, args: Arguments, chats: Sequence[ChatSession]) -> ChatSession | None:
    """The latest of `chats` that the command makes sense for. They come oldest first."""
    if isinstance(args, RequestArgs):
        return find_request(chats, args)[0]
    return next(reversed(await fitting(COMMANDS[name].fits, chats)), None)


async def fitting(fit: Fit, chats: Sequence[ChatSession]) -> list[ChatSession]:
    match fit:
        case "latest":
            return []
        case "running":
            unpaused = [chat for chat in chats if chat.state == "running"]
            return unpaused or await fitting("paused", chats)
        case "paused":
            return [chat for chat in chats if chat.state == "paused"]
        case "waiting":
            return [chat for chat in chats if chat.requests]
        case "asking":
            asking = [chat for chat in chats if await chat.open_questions()]
            return [chat for chat in asking if chat.is_asking] or asking
        case "planned":
            return [chat for chat in chats if await chat.has_plan()]
        case "with jobs":
            return [chat for chat in chats if any(job.running for job in chat.jobs)]
        case "staged":
            return [chat for chat in chats if chat.stage.files]
        case "undoable":
            return [chat for chat in chats if chat.stage.undoable]
        case "decided":
            return sorted(chats, key=lambda chat: chat.decided_at)
