"""Keeps a run inside the model's window, with no model call.

Compacting invalidates the provider's prompt cache, so it happens rarely and frees a lot.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from tandem_tools.contract import clip

from ..messages import Assistant, Message, System, ToolOutput, User
from .history import size_of

KEPT_MESSAGES = 10
FULL = 0.8
"""Compact at this share of the window."""
ENOUGH = 0.7
"""Clearing results will do if it gets under this share of the limit."""
GOAL = 0.5
"""Otherwise exchanges are dropped down to this share."""

CLEARED = "[This result was cleared to make room. Call again, or use Recall, if you need it.]"


class Gauge:
    """How large the history may grow, in characters, as learned from the provider's replies."""

    def __init__(self, overhead: int) -> None:
        self._overhead = overhead
        self._characters_per_token = 3.5
        self._failed_at: int | None = None

    def limit(self, window: int | None) -> float:
        limits = [window * self._characters_per_token * FULL - self._overhead] if window else []
        limits += [self._failed_at * FULL] if self._failed_at else []
        return min(limits, default=float("inf"))

    def measured(self, size: int, tokens: int) -> None:
        if tokens:
            self._characters_per_token = min(max((size + self._overhead) / tokens, 1), 4)

    def overflowed(self, size: int) -> None:
        self._failed_at = min(size, self._failed_at or size)

    def model_changed(self) -> None:
        self._failed_at = None


def compact(
    messages: Sequence[Message], prompt: User, limit: float, situation: Callable[[], str]
) -> list[Message] | None:
    """A smaller history with one checkpoint note, or None if there is too little to free.

    `prompt` is this run's own, and always stays. An earlier unfinished run's messages may go.
    """
    system = [m for m in messages if isinstance(m, System)]
    note = _checkpoint(messages, prompt, situation())
    rest = [m for m in messages[len(system) :] if not (isinstance(m, User) and m.checkpoint)]

    body = _clear_old_results(rest)
    fixed = _size([*system, note])
    if fixed + _size(body) > limit * ENOUGH:
        body = _drop_oldest(body, limit * GOAL - fixed - size_of(prompt))
    if any(message is prompt for message in body[1:]):
        compacted = [*system, note, *body]
    else:
        compacted = [*system, prompt, note, *(m for m in body if m is not prompt)]
    return compacted if _size(compacted) < _size(messages) * 0.95 else None


def _clear_old_results(body: Sequence[Message]) -> list[Message]:
    return [
        replace(message, text=CLEARED, read=None)
        if isinstance(message, ToolOutput)
        and index < len(body) - KEPT_MESSAGES
        and len(message.text) > len(CLEARED)
        else message
        for index, message in enumerate(body)
    ]


def _drop_oldest(body: Sequence[Message], room: float) -> list[Message]:
    """Drop whole exchanges, but never the results that the model is about to be given."""
    start, left = 0, _size(body)
    for index, message in enumerate(body):
        if not isinstance(message, ToolOutput):
            start = index
            if left <= room:
                break
        left -= size_of(message)
    last_reply = max((i for i, m in enumerate(body) if isinstance(m, Assistant)), default=0)
    user_spoke_since = any(isinstance(m, User) and m.said for m in body[last_reply:])
    return list(body[start if user_spoke_since else min(start, last_reply) :])


def _checkpoint(messages: Sequence[Message], prompt: User, situation: str) -> User:
    others = (m for m in messages if isinstance(m, User) and m is not prompt)
    said = tuple(dict.fromkeys(clip(words, 2000) for message in others for words in message.said))
    failures = [m for m in messages if isinstance(m, ToolOutput) and not m.ok]
    lines = [
        "[Checkpoint: older messages were removed to make room. Lines that you read in them are "
        "gone too, so read again what you need.]",
        *(f"Goal: {clip(words, 600)}" for words in prompt.said),
        *(f"The user also said: {words}" for words in said),
        situation,
        *(f"Last failure, in {m.tool}: {clip(m.text, 600)}" for m in failures[-1:]),
    ]
    return User("\n".join(filter(None, lines)), said=said, checkpoint=True)


def _size(messages: Sequence[Message]) -> int:
    return sum(map(size_of, messages))
