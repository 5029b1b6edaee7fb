"""What the worker holds of each conversation, so that it is sent only what is new."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

from tandem.core.messages import Message

_HISTORIES_PER_RUN = 10  # its own, and those of the child runs that a step may have at once


@dataclass(frozen=True)
class _History:
    number: int
    messages: tuple[Message, ...]


class SentHistory:
    def __init__(self, forget: Callable[[int], None]) -> None:
        self._forget = forget
        self._numbers = count()
        self._held: dict[object, list[_History]] = {}  # by run, least recently used first

    def extend(self, run: object, messages: tuple[Message, ...]) -> tuple[int, tuple[Message, ...]]:
        """The number of a history, and what to add to it to make `messages`."""
        held = self._held.setdefault(run, [])
        # Tuples compare their items by identity first, so this reads no text.
        beginnings = [old for old in held if messages[: len(old.messages)] == old.messages]
        if beginnings:
            base = max(beginnings, key=lambda old: len(old.messages))
            held[:] = [old for old in held if old is not base]
        else:
            base = _History(next(self._numbers), ())
        held.append(_History(base.number, messages))
        if len(held) > _HISTORIES_PER_RUN:
            self._forget(held.pop(0).number)
        return base.number, messages[len(base.messages) :]

    def release(self, run: object) -> None:
        for history in self._held.pop(run, ()):
            self._forget(history.number)
