"""The arguments of commands: one object, a plain string for the first field, or nothing."""

from collections.abc import Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tandem.errors import ConfigError


class Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Point(Fields):
    line: int = Field(ge=0)
    character: int = 0


class Span(Fields):
    start: Point
    end: Point


class Start(Fields):
    prompt: str = ""
    chat: str | None = None
    new: bool = False
    uri: str | None = None
    range: Span | None = None
    comment: int | None = None
    """The line of the instruction comment that the prompt came from, which is then removed."""
    model: str | None = None
    mode: str | None = None
    apply: str | None = None
    wait: bool = False


class Say(Fields):
    text: str = ""
    chat: str | None = None
    question: str | None = None


class Which(Fields):
    chat: str | None = None


class Resume(Which):
    wait: bool = False


class Reply(Which):
    request: str | None = None
    choice: str | None = None


class Decide(Which):
    paths: list[str] | None = None
    hunk: str | None = None
    wait: bool = True


class Where(Fields):
    uri: str | None = None


F = TypeVar("F", bound=Fields)


def parse(shape: type[F], arguments: Sequence[Any]) -> F:
    given: Any
    match [each for each in arguments if each is not None]:
        case []:
            given = {}
        case words if all(isinstance(word, str) for word in words):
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
