"""Carrying out a command of the table: its arguments, the chat that it goes to, and the call."""

import shlex
from collections.abc import Sequence
from typing import Any, get_type_hints

from tandem.errors import ConfigError

from ..session import ChatSession
from . import functions
from .functions import Arguments, Outcome, RequestArgs, find_request
from .table import COMMANDS, Command, Fit, Word


def shape_of(name: str) -> type[Arguments]:
    return get_type_hints(getattr(functions, name))["args"]


def typed_arguments(name: str, typed: str) -> Arguments:
    """From what follows `/name` in a chat."""
    try:
        return shape_of(name).checked(typed_values(name, typed))
    except ConfigError as error:
        usage = f"/{COMMANDS[name].slash or name} {COMMANDS[name].usage}".rstrip()
        raise ConfigError(f"{error}. Usage: {usage}") from None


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
        case "latest" | "project":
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
        case "with findings":
            return [chat for chat in chats if await chat.findings.ids()]
        case "undoable":
            return [chat for chat in chats if chat.stage.undoable]
        case "decided":
            return sorted(chats, key=lambda chat: chat.decided_at)


def slash_command(line: str) -> tuple[str, str]:
    """The name in a line such as `/undo a.py`, and what follows it. Other lines have no name."""
    first, *rest = line.split(maxsplit=1) or [""]
    return (first[1:], "".join(rest).strip()) if first.startswith("/") else ("", line)


def typed_values(name: str, typed: str) -> dict[str, Any]:
    """What follows `/name`, by field."""
    command = COMMANDS[name]
    flags = {word.flag: word.field for word in command.words if word.flag and word.kind != "text"}
    if command.takes_text:
        return _flags_and_text(command, flags, typed)
    values: dict[str, Any] = {}
    try:
        pieces = iter(shlex.split(typed))
    except ValueError as error:
        raise ConfigError(str(error)) from error
    unnamed: list[str] = []
    for piece in pieces:
        if any(word.flag == piece and word.kind == "switch" for word in command.words):
            values[flags[piece]] = True
        elif piece in flags:
            values[flags[piece]] = next(pieces, "")
        else:
            unnamed.append(piece.removeprefix("@"))  # as completion writes a file's name
    return values | by_position([w for w in command.words if w.field not in values], unnamed)


def by_position(words: Sequence[Word], typed: Sequence[str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    rest = [*typed]
    for word in words:
        if rest and word.kind == "files":
            values[word.field], rest = rest, []
        elif rest:
            values[word.field] = rest.pop(0)
    if rest:
        raise ConfigError(f"`{rest[0]}` is a word too many")
    return values


def _flags_and_text(command: Command, flags: dict[str, str], typed: str) -> dict[str, Any]:
    """The text is taken as it was typed, so a quote in it is only a quote."""
    values: dict[str, Any] = {}
    while len(pieces := typed.split(maxsplit=2)) > 1 and pieces[0] in flags:
        values[flags[pieces[0]]], typed = pieces[1], "".join(pieces[2:])
    return values | {command.words[-1].field: typed}
