"""What the editor's own commands take and answer with. The extension's types come from these."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Literal, cast

from pydantic import Field

from tandem.app.commands.functions import AnswerArgs, Arguments, ChatArgs, TextArgs
from tandem.app.engine import Summary
from tandem.errors import ConfigError
from tandem.frozen import Frozen
from tandem.models.providers import Provider
from tandem.workspace.merge.hunks import Hunk


class Point(Arguments):
    line: int = Field(ge=0)
    character: int = 0


class Span(Arguments):
    start: Point
    end: Point


class RunArgs(Arguments):
    prompt: str = ""
    chat: str | None = None
    """Without it, the current chat goes on if it is idle and has edits staged. Else a new one
    starts.
    """
    new: bool = False
    """Start a new chat in any case."""
    current: str | None = None
    """The chat that the client shows, if that is not the editor's latest."""
    uri: str | None = None
    """The file that the user is in. That of a chat's page or patch stands for the chat."""
    range: Span | None = None
    """The lines that the prompt is about."""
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
    """Return the `run_ended` event, once the edits are settled."""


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
    url: str | None = None


class FileArgs(ChatArgs):
    path: str


class EditArgs(FileArgs):
    seen: str
    """The staged side, as `tandem/changes` gave it."""
    edited: str


class SettingsArgs(ChatArgs):
    uri: str | None = None


class ProjectArgs(Arguments):
    uri: str | None = None


class CommandsArgs(ProjectArgs):
    builtin: bool = False
    """Whether to list the table's commands too."""
    chat: str | None = None
    """List those of this chat's project, whatever `uri` is."""


class RulesArgs(ChatArgs):
    uri: str | None = None
    """Without `chat`, this file's project is meant."""


class RevokeArgs(TextArgs):
    uri: str | None = None
    """Without `chat`, this file's project is meant."""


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


class Sent(Frozen):
    chat: str
    """The chat that goes on. After `/rewind`, that is the new one. Empty if none has begun."""
    text: str = ""
    """What a `/command` answers, unless the chat's events say it."""


class ChatSummary(Summary):
    state: Literal["idle", "running", "paused", "waiting"]
    jobs: int


class StagedFile(Frozen):
    """A staged file, named as an editor needs it."""

    path: str
    uri: str
    kind: Literal["created", "modified", "deleted", "moved"]
    source: str | None
    """The old path of a moved file."""
    added: int
    removed: int
    conflict: bool
    old: str | None
    """None for a binary file, as is `new`. In a conflict it has the user's typing."""
    new: str | None
    """In a conflict, what `theirs` would give."""
    old_form: str
    """What differs besides the text, such as `mode 755, CRLF` or `link to a.txt`."""
    new_form: str
    hunks: list[Hunk]
    conflicting_hunks: list[str]
    """The other hunks can be applied or discarded meanwhile."""


class Changes(Frozen):
    chat: str
    root: str
    """The URI of the chat's project."""
    verified: bool | None
    ignored: list[str]
    files: list[StagedFile]


class Contents(Frozen):
    """In base64, or None where there is no file."""

    old: str | None
    new: str | None


class RunSettings(Frozen):
    model: str | None
    mode: str
    reasoning: str
    attempts: int
    root: str
    """The URI of the project."""


class SlashCommand(Frozen):
    name: str
    description: str
    hint: str


class ListedProvider(Provider):
    has_key: bool


def as_json(result: Any) -> Any:
    if isinstance(result, list):
        return [*map(as_json, cast(list[Any], result))]
    return asdict(result) if isinstance(result, Frozen) else result
