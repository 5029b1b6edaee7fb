"""What the server and its worker say to each other, pickled over the worker's stdin and stdout."""

from dataclasses import dataclass
from typing import Any

from tandem.core.messages import Message, Reply, ToolSpec


@dataclass(frozen=True)
class Query:
    """One request to a provider, apart from its messages."""

    model: str
    api_base: str | None = None
    tools: tuple[ToolSpec, ...] = ()
    output_schema: dict[str, Any] | None = None
    """What the answer must fit. Sent only to providers that can enforce it beside tools."""
    reply_schema: dict[str, Any] | None = None
    """What this very reply must fit."""
    strict: bool = True
    """Whether to ask the provider to enforce any schema at all."""
    allowance: int = 1
    probe: bool = False
    """Report the window, and ask the server about its model if it is one that tells."""


@dataclass(frozen=True)
class Start:
    job: int
    query: Query
    history: int
    """Which of the worker's histories to send. An unknown one starts empty."""
    added: tuple[Message, ...]


@dataclass(frozen=True)
class End:
    """Nobody waits for this job any more: hang up, if it still runs."""

    job: int


@dataclass(frozen=True)
class Forget:
    history: int


Command = Start | End | Forget


@dataclass(frozen=True)
class Progress:
    """The reply is coming along. What came may be thinking or a call, and so have no text."""

    text: str = ""


@dataclass(frozen=True)
class Window:
    tokens: int


@dataclass(frozen=True)
class Failure:
    message: str
    """In the provider's own words, where it had any."""
    status: int | None = None
    """As in HTTP. None if the connection, the stream or the worker broke."""
    code: str = ""
    retry_after: float | None = None


class Failed(Exception):
    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


Report = Progress | Window | Reply | Failure
"""The worker sends pairs of a job and a report. A Reply or a Failure is the job's last."""
