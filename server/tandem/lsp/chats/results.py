"""What the editor's own commands answer with. The extension's types are generated from these."""

from dataclasses import asdict
from typing import Any, Literal, cast

from tandem.app.engine import Summary
from tandem.frozen import Frozen
from tandem.models.providers import Provider
from tandem.workspace.merge.hunks import Hunk


class Sent(Frozen):
    chat: str
    """The chat that goes on. After `/rewind`, that is the new one."""
    text: str = ""
    """What a `/command` answers, unless the chat's events say it."""


class ChatSummary(Summary):
    state: Literal["idle", "running", "paused", "waiting"]
    jobs: int


class StagedFile(Frozen):
    """A `FileChange`, named as an editor needs it."""

    path: str
    uri: str
    kind: Literal["created", "modified", "deleted", "moved"]
    source: str | None
    added: int
    removed: int
    conflict: bool
    old: str | None
    new: str | None
    hunks: list[Hunk]
    conflicting_hunks: list[str]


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
