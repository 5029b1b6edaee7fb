"""A run's limits and what has been spent of them. Child runs share their parent's."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from typing import Literal, Protocol

from .messages import Usage
from .ports import Stop

Limit = Literal["steps", "tool_calls", "tokens", "cost", "seconds"]
GoOn = Callable[[str], Awaitable[bool]]
"""Asks the user whether to grant as much again, given a limit such as `$5 (limits.cost)`."""

_AMOUNTS: dict[Limit, str] = {
    "steps": "{:,} steps",
    "tool_calls": "{:,} tool calls",
    "tokens": "{:,} tokens",
    "cost": "${:g}",
    "seconds": "{:g} seconds",
}
_STOPPED_CLOCK_SECONDS = 0.5
"""How often to look whether the clock runs again."""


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
    raised: dict[Limit, float] = field(default_factory=dict[Limit, float])
    """The limits that the user has raised, at their new height."""
    is_declined: bool = False
    asking: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held while the user is asked, so that all who share the budget wait for one answer."""


class Budget:
    def __init__(
        self, limits: Limits, spent: Spent | None = None, go_on: GoOn | None = None
    ) -> None:
        """Without `go_on`, nobody can be asked, and a limit stops the run."""
        self.limits = limits
        self.usage = Usage()
        """This run's own part of what is spent."""
        self._spent, self._go_on = spent or Spent(), go_on
        self._began = self._stopped_at = time.monotonic()
        self._stops = 0

    async def check(self) -> None:
        """Raise `Stop` if the token or cost limit has been reached, and is not raised."""
        usage = self._spent.usage
        tokens = usage.input_tokens - usage.cached_tokens + usage.output_tokens
        if not await self._allows_more("tokens", tokens):
            raise self._exhausted("tokens")
        if not await self._allows_more("cost", usage.cost or 0):
            raise self._exhausted("cost")

    async def take_step(self) -> None:
        await self.check()
        if not await self._allows_more("steps", self._spent.steps):
            raise Stop("max_steps", f"Stopped after {self._amount('steps')} (limits.steps).")
        self._spent.steps += 1

    def refund_step(self) -> None:
        self._spent.steps -= 1

    async def expect_calls(self, count: int) -> None:
        """If that many calls would pass the limit, let the user raise it first."""
        await self._allows_more("tool_calls", self._spent.calls + count - 1)

    def take_call(self) -> bool:
        """Count a call. If it is one too many it must not run, and `check_calls` will raise."""
        self._spent.calls += 1
        return self._spent.calls <= self._height("tool_calls")

    def check_calls(self) -> None:
        if self._spent.calls > self._height("tool_calls"):
            raise self._exhausted("tool_calls")

    def spend(self, usage: Usage) -> None:
        self.usage += usage
        self._spent.usage += usage

    @asynccontextmanager
    async def timed(self) -> AsyncGenerator[None]:
        """Interrupt whatever is going on when the run's time is up, unless the user gives more."""
        interrupt, self._began = asyncio.timeout(None), time.monotonic()

        async def watch() -> None:
            try:
                while await self._allows_more("seconds", self._elapsed):
                    left = self._height("seconds") - self._elapsed
                    await asyncio.sleep(max(left, _STOPPED_CLOCK_SECONDS if self._stops else 0))
            except Exception:  # a broken budget stops the run
                interrupt.reschedule(0)
                raise
            interrupt.reschedule(0)

        try:
            async with interrupt:
                watcher = asyncio.create_task(watch())
                try:
                    yield
                finally:
                    watcher.cancel()
        except TimeoutError:
            if interrupt.expired():
                raise self._exhausted("seconds") from None
            raise

    @contextmanager
    def clock_stopped(self) -> Generator[None]:
        """While the run waits for the user. Several waits may overlap."""
        if not self._stops:
            self._stopped_at = time.monotonic()
        self._stops += 1
        try:
            yield
        finally:
            self._stops -= 1
            if not self._stops:
                self._began += time.monotonic() - self._stopped_at

    @property
    def _elapsed(self) -> float:
        return (self._stopped_at if self._stops else time.monotonic()) - self._began

    async def _allows_more(self, limit: Limit, used: float) -> bool:
        spent = self._spent
        if used < self._height(limit) and not spent.asking.locked():
            return True
        with self.clock_stopped():
            async with spent.asking:
                if used < self._height(limit):
                    return True
                if spent.is_declined or not self._go_on:
                    return False
                spent.is_declined = not await self._go_on(f"{self._amount(limit)} (limits.{limit})")
                if not spent.is_declined:
                    spent.raised[limit] = used + getattr(self.limits, limit)
                return not spent.is_declined

    def _height(self, limit: Limit) -> float:
        return self._spent.raised.get(limit) or getattr(self.limits, limit)

    def _amount(self, limit: Limit) -> str:
        height = self._height(limit)
        is_rough = limit in self._spent.raised and limit in ("cost", "seconds")
        return _AMOUNTS[limit].format(round(height, 2) if is_rough else height)

    def _exhausted(self, limit: Limit) -> Stop:
        amount = self._amount(limit)
        return Stop("budget", f"Stopped: the budget of {amount} is spent (limits.{limit}).")
