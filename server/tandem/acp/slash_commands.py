"""The commands that a client offers its user, and sends back as a prompt such as `/undo`."""

import shlex
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from acp import schema

from tandem.app.session import ChatSession
from tandem.customizations.prompts import Prompt
from tandem.errors import ConfigError
from tandem.frozen import Frozen


class _Command(Frozen):
    description: str
    hint: str
    perform: Callable[[list[str], ChatSession], Awaitable[str | None]]
    """Returns what to tell the user, unless the chat's own event says it."""


async def _apply(files: list[str], session: ChatSession) -> None:
    await session.apply(files or None)


async def _discard(files: list[str], session: ChatSession) -> None:
    await session.discard(files or None)


async def _undo(files: list[str], session: ChatSession) -> None:
    await session.undo(files or None)


async def _restore(words: list[str], session: ChatSession) -> None:
    if words:
        raise ConfigError("/restore takes no arguments.")
    await session.restore()


async def _rewind(numbers: list[str], session: ChatSession) -> str:
    if not (1 <= len(numbers) <= 2 and all(map(str.isdecimal, numbers))):
        raise ConfigError("/rewind takes a run's number, and perhaps a step's: /rewind 2 5")
    rewound = await session.rewind(*map(int, numbers))
    return f"{rewound.text} Open it from the history to go on there."


_FILES = "only these files"
_COMMANDS = {
    "apply": _Command("Take the staged edits", _FILES, _apply),
    "discard": _Command("Drop the staged edits", _FILES, _discard),
    "undo": _Command("Take back what was last applied", _FILES, _undo),
    "restore": _Command("Stage again what was last discarded, undone or lost", "", _restore),
    "rewind": _Command(
        "Start a new chat from before a run, or after a step", "RUN [STEP]", _rewind
    ),
}


def find(prompt: str) -> Callable[[ChatSession], Awaitable[str | None]] | None:
    name, *rest = prompt.split(maxsplit=1) or [""]
    command = _COMMANDS.get(name.removeprefix("/")) if name.startswith("/") else None
    if command is None:
        return None
    try:
        words = shlex.split("".join(rest))
    except ValueError as error:
        raise ConfigError(f"{name}: {error}") from error
    return partial(command.perform, [word.removeprefix("@") for word in words])


def on_offer(from_files: Sequence[Prompt]) -> schema.AvailableCommandsUpdate:
    """Tandem's own, then those of the user's and the project's files."""
    offered = {name: (each.description, each.hint) for name, each in _COMMANDS.items()}
    for each in from_files:
        offered.setdefault(each.name, (each.description, each.argument_hint))
    commands = [
        schema.AvailableCommand(name=name, description=description, input=_input(hint))
        for name, (description, hint) in offered.items()
    ]
    update = "available_commands_update"
    return schema.AvailableCommandsUpdate(session_update=update, available_commands=commands)


def _input(hint: str) -> schema.AvailableCommandInput | None:
    return (
        schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=hint)) if hint else None
    )
