"""The arguments of the editor's own commands, and the forms that any command's can take."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from tandem.app.commands.arguments import AnswerArgs, Arguments, ChatArgs
from tandem.errors import ConfigError


class Point(Arguments):
    line: int = Field(ge=0)
    character: int = 0


class Span(Arguments):
    start: Point
    end: Point


class RunArgs(Arguments):
    prompt: str = ""
    chat: str | None = None
    new: bool = False
    current: str | None = None
    """The chat that the client shows, if that is not the editor's latest."""
    uri: str | None = None
    range: Span | None = None
    comment: int | None = None
    """The line of the instruction comment that the prompt came from, which is then removed."""
    model: str | None = None
    reasoning: str | None = None
    mode: str | None = None
    apply: str | None = None
    prove: bool | None = None
    attempts: int | None = None
    images: list[str] = Field(default=[])
    """Paths, relative to the project or absolute, or URIs."""
    wait: bool = False


class SendArgs(AnswerArgs):
    images: list[str] = Field(default=[])
    mode: str | None = None
    attempts: int | None = None
    """Like `mode`, only for a message that starts a run."""
    new: bool = False
    uri: str | None = None
    range: Span | None = None


class ShowArgs(ChatArgs):
    job: str | None = None


class FileArgs(ChatArgs):
    path: str


class SettingsArgs(ChatArgs):
    uri: str | None = None


class ProjectArgs(Arguments):
    uri: str | None = None


class CommandsArgs(ProjectArgs):
    builtin: bool = False
    """Whether to list the table's commands too."""


def parse(shape: type[Arguments], arguments: Sequence[Any]) -> Arguments:
    """They are one object, a plain string for the first field, or nothing."""
    match [each for each in arguments if each is not None]:
        case []:
            return shape.checked({})
        case words if shape.model_fields and all(isinstance(word, str) for word in words):
            return shape.checked({next(iter(shape.model_fields)): " ".join(words)})
        case [only]:
            return shape.checked(only)
        case _:
            raise ConfigError("A command takes one object, or a string, or nothing.")
