"""A run's limits and what has been spent of them. Child runs share their parent's."""

import asyncio
from collections.abc import AsyncGenerator, Generator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from typing import Protocol

from .events import Emit, Notice
from .messages import Reply, Usage
from .ports import Stop


class Limits(Protocol):
    @property
    def steps(self) -> int: ...
    @property
    def tool_calls(self) -> int: ...
    @property
    def tokens(self) -> int: ...
    @property
    def cost(self) -> float: ...
    @property
    def seconds(self) -> float: ...
    @property
    def tool_seconds(self) -> float: ...


@dataclass
class Spent:
    """The attempts of a run share one, while each has a clock of its own."""

    usage: Usage = field(default_factory=Usage)
    steps: int = 0
    calls: int = 0
    unpriced: set[str] = field(default_factory=set[str])


class Budget:
    def __init__(self, limits: Limits, spent: Spent | None = None) -> None:
        self.limits = limits
        self.usage = Usage()
        """This run's own part of what is spent."""
        self._spent = spent or Spent()
        self._clock: asyncio.Timeout | None = None

    def check(self) -> None:
        """Raise `Stop` if the token or cost limit has been reached."""
        limits, usage = self.limits, self._spent.usage
        if usage.input_tokens - usage.cached_tokens + usage.output_tokens >= limits.tokens:
            raise _exhausted(f"{limits.tokens:,} tokens", "tokens")
        if usage.cost is not None and usage.cost >= limits.cost:
            raise _exhausted(f"${limits.cost:g}", "cost")

    def take_step(self) -> None:
        self.check()
        if self._spent.steps >= self.limits.steps:
            raise Stop("max_steps", f"Stopped after {self.limits.steps} steps (limits.steps).")
        self._spent.steps += 1

    def refund_step(self) -> None:
        self._spent.steps -= 1

    def take_call(self) -> bool:
        """Count a call. If it is one too many it must not run, and `check_calls` will raise."""
        self._spent.calls += 1
        return self._spent.calls <= self.limits.tool_calls

    def check_calls(self) -> None:
        if self._spent.calls > self.limits.tool_calls:
            raise _exhausted(f"{self.limits.tool_calls:,} tool calls", "tool_calls")

    def spend(self, reply: Reply, emit: Emit) -> None:
        self.usage += reply.usage
        self._spent.usage += reply.usage
        if reply.usage.cost is None and reply.model not in self._spent.unpriced:
            self._spent.unpriced.add(reply.model)
            emit(
                Notice(f"The price of {reply.model} is not known, so limits.cost cannot count it.")
            )

    @asynccontextmanager
    async def timed(self) -> AsyncGenerator[None]:
        """Interrupt whatever is going on when the run's time is up."""
        clock = self._clock = asyncio.timeout(self.limits.seconds)
        try:
            async with clock:
                yield
        except TimeoutError:
            if clock.expired():
                raise _exhausted(f"{self.limits.seconds:g} seconds", "seconds") from None
            raise
        finally:
            self._clock = None

    @contextmanager
    def clock_stopped(self) -> Generator[None]:
        clock, now = self._clock, asyncio.get_running_loop().time
        deadline = clock.when() if clock and not clock.expired() else None
        if clock is None or deadline is None:
            yield
            return
        left = deadline - now()
        clock.reschedule(None)
        try:
            yield
        finally:
            clock.reschedule(now() + left)


def _exhausted(amount: str, key: str) -> Stop:
    return Stop("budget", f"Stopped: the budget of {amount} is spent (limits.{key}).")
