"""Pausing a run and queuing messages for it. Both take effect between steps."""

import asyncio
from collections.abc import Awaitable, Callable

from .messages import User

News = Callable[[], Awaitable[User | None]]
"""Asked before each step for something that the model should be told."""


class Steering:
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
