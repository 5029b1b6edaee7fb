"""The dependencies of one run, and how the user steers it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from tandem.frozen import Frozen
from tandem_tools.contract import Call, Json, Role, View

from .budget import Budget
from .calls.toolbox import Toolbox
from .events import Emit, inside
from .history.read_ledger import MatchLines
from .messages import Message, User
from .middleware import ChildChain, Middleware
from .ports import Authorizer, Model, Recorder

News = Callable[[], Awaitable[User | None]]
"""Asked before each step for something that the model should be told."""


class Steering:
    """Pausing a run and queuing messages for it. Both take effect between steps."""

    def __init__(self) -> None:
        self._messages: list[User] = []
        self._attempts: list[Steering] = []
        self._running = asyncio.Event()
        self._running.set()

    @property
    def paused(self) -> bool:
        return not self._running.is_set()

    @property
    def has_messages(self) -> bool:
        return bool(self._messages)

    def pause(self) -> None:
        self._running.clear()

    def resume(self) -> None:
        self._running.set()

    async def until_resumed(self) -> None:
        await self._running.wait()

    def post(self, message: User) -> None:
        for steering in self._attempts or [self]:
            steering._messages.append(message)

    def take(self) -> User | None:
        return self._messages.pop(0) if self._messages else None

    def withdraw(self, said: str) -> bool:
        """Remove the latest queued message with these words. False if there is none."""
        found = False
        for steering in self._attempts or [self]:
            places = [at for at, each in enumerate(steering._messages) if each.said == (said,)]
            if places:
                del steering._messages[places[-1]]
                found = True
        return found

    def for_child(self) -> "Steering":
        """A child pauses with its parent, but does not get the parent's queued messages."""
        child = Steering()
        child._running = self._running
        return child

    def for_attempts(self, count: int) -> list["Steering"]:
        """They pause with this one, and each gets its messages until `keep_attempt`."""
        self._attempts = [self.for_child() for _ in range(count)]
        while message := self.take():
            self.post(message)
        return self._attempts

    def keep_attempt(self, attempt: "Steering") -> None:
        """Take back the messages that came too late for that attempt."""
        self._attempts, self._messages = [], attempt._messages


class RunDeps(Frozen, kw_only=True):
    """The dependencies of one run."""

    model: Model
    toolbox: Toolbox
    view: View
    authorizer: Authorizer
    recorder: Recorder
    emit: Emit
    budget: Budget
    middleware: Middleware
    steering: Steering
    match_lines: MatchLines
    situation: Callable[[], str]
    """The files changed, the open to-dos and the running jobs, for a checkpoint."""
    has_pauses: bool = False
    """The history is likely to be needed again after the user has taken some minutes."""
    news: Sequence[News] = ()
    keep_output: Callable[[str], Awaitable[str]] | None = None
    """Stores a text that had to be cut, and returns a note that says where."""
    redact: Callable[[str], str] = str
    """Removes credentials from a text, before the model first sees it."""
    sources_of: Callable[[str], Awaitable[tuple[str, ...]]] | None = None
    """The files that an objection quotes, as the output of a failed check does."""
    output_schema: Json | None = None
    expand_prompt: Callable[[str, Call], Awaitable[str]] | None = None
    """Turns `/NAME words` into that command's text."""
    instructions_due: Callable[[Sequence[Message]], User | None] | None = None
    """Given the history after a step, the instructions for the folders that it worked in."""

    def for_child(self, call: str, role: Role | None = None) -> "RunDeps":
        toolbox = self.toolbox.where(lambda traits: traits.for_children)
        return replace(
            self,
            toolbox=toolbox.named(role.may_use) if role else toolbox,
            recorder=self.recorder.child(call),
            emit=inside(call, self.emit),
            middleware=ChildChain([self.middleware]),
            steering=self.steering.for_child(),
            has_pauses=False,
            news=(),
            output_schema=None,
        )
