"""What the loop depends on (the model, the authorizer and the recorder), and how a run ends."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from tandem.frozen import Frozen
from tandem_tools.contract import Effect, Json, View

from .events import Emit, Event, Reason
from .messages import Message, Reply, Request


class ModelError(Exception):
    """No reply could be had, retries and fallbacks included. In the provider's own words."""


class ContextOverflow(ModelError):
    """The request does not fit the model's window."""


class Tariff(Frozen):
    """What a token costs, in US dollars."""

    read: float
    write: float
    """These two are for the provider's cache."""
    output: float
    step: int | None = None
    """A request of more tokens than this costs much more for each."""


class Model(Protocol):
    @property
    def window(self) -> int | None:
        """The context window in tokens, as far as it is known yet."""
        ...

    @property
    def tariff(self) -> Tariff | None:
        """None if prices are to have no say in when the history is compacted."""
        ...

    @property
    def result_bytes(self) -> int:
        """The most that one tool result may take."""
        ...

    async def complete(self, request: Request, emit: Emit) -> Reply:
        """Get one whole reply, emitting `Text` as it streams. Cancelling aborts the request."""
        ...

    def fall_back(self, why: str, emit: Emit) -> bool:
        """Switch to the next fallback model for good, if there is one."""
        ...


@dataclass(frozen=True)
class Proposal:
    """A valid call that wants to run."""

    call: str
    tool: str
    arguments: Json
    effects: tuple[Effect, ...]
    revise: Callable[[Json], "Proposal"]
    """The same call with other arguments. Raises `ToolError` if they are not valid."""
    rehearsals: tuple[Callable[[View], Awaitable[object]], ...] = ()
    """Try the call on another view, if it only stages. Those before the last prepare that view."""


class Ruling(Frozen):
    allowed: bool
    proposal: Proposal
    """What was ruled on, after any rewriting by hooks. Only this may run."""
    rule: str
    """The rule, default, hook or answer that decided."""
    why: str
    """In words for the model and the trace."""
    by_user: bool = False
    """A person decided."""
    said: str = ""
    """What that person wants done instead."""
    notes: tuple[str, ...] = ()
    """What hooks want the model to know."""
    granted: frozenset[str] = frozenset()
    """What the user approved, kept by the authorizer so that `confirm` need not ask again."""


class Authorizer(Protocol):
    """An exception from either method denies the call."""

    async def authorize(self, proposal: Proposal) -> Ruling: ...

    async def confirm(self, earlier: Ruling, effects: tuple[Effect, ...]) -> Ruling:
        """Judge an allowed call by the effects that it has now. Hooks do not run again.

        Returns `earlier` itself if that still covers them.
        """
        ...


class RecordingFailed(Exception):
    """The journal cannot be written, so the run must stop. The message names the cause."""


class Recorder(Protocol):
    """Writes are kept in order, and complete even if their caller is cancelled."""

    async def append(self, message: Message, *events: Event) -> None:
        """Record a message, together with `events` and whatever has been staged since the last."""
        ...

    async def restart(self, messages: Sequence[Message]) -> None:
        """Record that the history now consists of `messages`."""
        ...

    async def trace(self, event: Event) -> None:
        """Record an event, such as a verdict."""
        ...

    def trace_with_next(self, event: Event) -> None:
        """Like `trace`, but in the transaction of whatever is recorded next."""
        ...

    def child(self, call: str) -> "Recorder":
        """A recorder for the child run of `call`, whose messages stay out of this history."""
        ...


@dataclass(frozen=True)
class Ending:
    reason: Reason
    text: str
    output: Any = None
    filtered: bool = False
    """The provider's filter ended the reply."""


class Stop(Exception):
    """Ends the run from anywhere inside it. Unless `reason` is "done", it can be resumed."""

    def __init__(self, reason: Reason, text: str, *, filtered: bool = False) -> None:
        super().__init__(text)
        self.ending = Ending(reason, text, filtered=filtered)
