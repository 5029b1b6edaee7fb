"""The arguments of commands: one object, a plain string for the first field, or nothing."""

from collections.abc import Sequence
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tandem.errors import ConfigError


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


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
    images: list[str] = []
    """Paths, relative to the project or absolute, or URIs."""
    wait: bool = False


class TextArgs(Arguments):
    text: str = ""
    chat: str | None = None


class AnswerArgs(TextArgs):
    question: str | None = None


class SendArgs(AnswerArgs):
    images: list[str] = []
    mode: str | None = None
    attempts: int | None = None
    """Like `mode`, only for a message that starts a run."""
    new: bool = False
    uri: str | None = None
    range: Span | None = None


class ChatArgs(Arguments):
    chat: str | None = None


class ShowArgs(ChatArgs):
    job: str | None = None


class ProceedArgs(Arguments):
    text: str = ""
    """What to do differently from the plan."""
    chat: str | None = None
    wait: bool = False


class JobArgs(Arguments):
    job: str | None = None
    """By default, the latest that is running."""
    chat: str | None = None


class ResumeArgs(ChatArgs):
    wait: bool = False


class RequestArgs(ChatArgs):
    request: str | None = None


class ApprovalArgs(RequestArgs):
    choice: str | None = None


class DenialArgs(RequestArgs):
    text: str = ""
    """What the model should do instead."""


class ReviewArgs(ChatArgs):
    paths: list[str] | None = None
    hunk: str | None = None
    wait: bool = True


class UndoArgs(ChatArgs):
    paths: list[str] | None = None
    decision: int | None = None
    wait: bool = True


class FileArgs(ChatArgs):
    path: str


class ResolveArgs(FileArgs):
    choice: Literal["mine", "theirs", "markers"]
    wait: bool = True


class SettingsArgs(ChatArgs):
    uri: str | None = None


class RestoreArgs(ChatArgs):
    decision: int | None = None
    wait: bool = True


class RewindArgs(ChatArgs):
    run: int
    step: int | None = None


class ProjectArgs(Arguments):
    uri: str | None = None


F = TypeVar("F", bound=Arguments)


def parse(shape: type[F], arguments: Sequence[Any]) -> F:
    given: Any
    match [each for each in arguments if each is not None]:
        case []:
            given = {}
        case words if shape.model_fields and all(isinstance(word, str) for word in words):
            given = {next(iter(shape.model_fields)): " ".join(words)}
        case [only]:
            given = only
        case _:
            raise ConfigError("A command takes one object, or a string, or nothing.")
    try:
        return shape.model_validate(given)
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, e['loc'])) or 'argument'}: {e['msg']}" for e in error.errors()
        )
        raise ConfigError("; ".join(problems)) from None
