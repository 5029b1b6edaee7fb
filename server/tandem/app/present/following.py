"""What front ends share in following a chat's state."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Iterator
from dataclasses import replace
from typing import Any

from tandem.core.events import Asked

from ..chat_state import AttemptsItem, ChatState, Item, ItemChange, NoticeItem, TextItem, ToolItem
from ..events import ApprovalRequested, ReviewRequested

Waiting = ApprovalRequested | ReviewRequested | Asked
Spawn = Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]

_MOST_COMPLETIONS = 50
_WITHDRAWN = NoticeItem("warning", "That reply broke off. Disregard its text.")


class Additions:
    """For a front end that cannot take back what it has shown, and can only add to it."""

    def __init__(self) -> None:
        self._warned: set[Item] = set()

    def of(self, changes: Iterable[ItemChange]) -> Iterator[ItemChange]:
        """The changes that are news. Of a text or of attempts, `new` has just the added part."""
        for change in changes:
            if (added := self._added(change.old, change.new)) is not None:
                yield replace(change, new=added)

    def _added(self, old: Item | None, new: Item) -> Item | None:
        match old, new:
            case TextItem(kind="reply"), TextItem(text="") if old.text:
                return _WITHDRAWN
            case _, TextItem():
                piece = new.text[len(old.text) :] if isinstance(old, TextItem) else new.text
                return replace(new, text=piece) if piece else None
            case ToolItem(), ToolItem():
                return new if new.status != old.status else None
            case _, AttemptsItem():
                rows = old.rows if isinstance(old, AttemptsItem) else ()
                known = {row.attempt for row in rows if row.result}
                ended = tuple(row for row in new.rows if row.result and row.attempt not in known)
                return replace(new, rows=ended) if ended else None
            case None, NoticeItem(level="warning"):  # every run would repeat some
                is_repeated = new in self._warned
                self._warned.add(new)
                return None if is_repeated else new
            case _:
                return new if old is None else None


def from_the_start(state: ChatState, first: int = 0) -> list[ItemChange]:
    """The items from that index on, as if each had just come."""
    return [ItemChange(at, None, item) for at, item in enumerate(state.items[first:], first)]


def matching(typed: str, names: Iterable[str]) -> list[str]:
    """For completion. Those whose last part starts with what was typed come first."""
    wanted = typed.casefold()
    found = [name for name in names if wanted in name.casefold() and name.isprintable()]
    found.sort(key=lambda name: not name.rpartition("/")[2].casefold().startswith(wanted))
    return found[:_MOST_COMPLETIONS]


class Prompts:
    """Runs `ask` once for each thing that waits for the user, and cancels it when that is over."""

    def __init__(
        self,
        ask: Callable[[Waiting], Coroutine[Any, Any, None]],
        spawn: Spawn = asyncio.create_task,
    ) -> None:
        self._ask, self._spawn = ask, spawn
        self._tasks: dict[Waiting, asyncio.Task[None]] = {}

    def follow(self, state: ChatState) -> None:
        waiting = [each for each in (*state.approvals, state.review, *state.questions) if each]
        for over in self._tasks.keys() - waiting:
            self._cancel(self._tasks.pop(over))
        for each in waiting:
            if each not in self._tasks:
                self._tasks[each] = self._spawn(self._ask(each))

    def withdraw_all(self) -> None:
        """What they ask stays open, for another front end to answer."""
        for task in self._tasks.values():
            self._cancel(task)

    def _cancel(self, task: asyncio.Task[None]) -> None:
        if task is not asyncio.current_task():  # that one is giving the answer
            task.cancel()
