"""Pausing a run and queuing messages for it. Both take effect between steps."""

import asyncio
from collections.abc import Awaitable, Callable

from .messages import User

ChangeNotice = Callable[[], Awaitable[str | None]]
"""Asked before each step for something that the model should be told."""


class Steering:
    def __init__(self) -> None:
        self._messages: list[User] = []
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
        self._messages.append(message)

    def take(self) -> User | None:
        return self._messages.pop(0) if self._messages else None

    def for_child(self) -> "Steering":
        """A child pauses with its parent, but does not get the parent's queued messages."""
        child = Steering()
        child._running = self._running
        return child
