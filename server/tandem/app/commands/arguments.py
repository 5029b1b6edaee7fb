"""The arguments of commands, and reading them from what a user has typed."""

import shlex
from collections.abc import Callable, Sequence
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from tandem.errors import ConfigError

from ..frontend import Resolution
from .table import COMMANDS, Command, Word


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @classmethod
    def checked(cls, given: object) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            problems = (
                f"{'.'.join(map(str, e['loc'])) or 'argument'}: {e['msg']}" for e in error.errors()
            )
            raise ConfigError("; ".join(problems)) from None

    def located(self, locate: Callable[[str], str]) -> Self:
        """With each file's name as the chat knows it. Front ends name files in their own ways."""
        if path := getattr(self, "path", None):
            return self.model_copy(update={"path": locate(path)})
        if paths := getattr(self, "paths", None):
            return self.model_copy(update={"paths": [*map(locate, paths)]})
        return self


class ChatArgs(Arguments):
    chat: str | None = None


class TextArgs(Arguments):
    text: str = ""
    chat: str | None = None


class AnswerArgs(TextArgs):
    question: str | None = None


class ProceedArgs(TextArgs):
    wait: bool = False


class ResumeArgs(ChatArgs):
    wait: bool = False


class JobArgs(Arguments):
    job: str | None = None
    """By default, the latest that is running."""
    chat: str | None = None


class RequestArgs(ChatArgs):
    request: str | None = None


class ApprovalArgs(RequestArgs):
    choice: str | None = None


class DenialArgs(RequestArgs):
    text: str = ""
    """What the model should do instead."""


class DiffArgs(ChatArgs):
    paths: list[str] | None = None


class DecisionArgs(ChatArgs):
    wait: bool = True


class ReviewArgs(DecisionArgs):
    paths: list[str] | None = None
    hunk: str | None = None


class ResolveArgs(DecisionArgs):
    path: str
    choice: Resolution


class RestoreArgs(DecisionArgs):
    decision: int | None = None


class UndoArgs(RestoreArgs):
    paths: list[str] | None = None


class RewindArgs(ChatArgs):
    run: int
    step: int | None = None


def slash_command(line: str) -> tuple[str, str]:
    """The name in a line such as `/undo a.py`, and what follows it. Other lines have no name."""
    first, *rest = line.split(maxsplit=1) or [""]
    return (first[1:], "".join(rest).strip()) if first.startswith("/") else ("", line)


def typed_values(name: str, typed: str) -> dict[str, Any]:
    """What follows `/name`, by field."""
    command = COMMANDS[name]
    flags = {word.flag: word.field for word in command.words if word.flag}
    if command.takes_text:
        return _flags_and_text(command, flags, typed)
    values: dict[str, Any] = {}
    try:
        pieces = iter(shlex.split(typed))
    except ValueError as error:
        raise ConfigError(str(error)) from error
    unnamed: list[str] = []
    for piece in pieces:
        if piece in flags:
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
