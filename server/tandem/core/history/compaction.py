"""Keeps a chat inside the model's window, with no model call.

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
WORDS = 0.12
"""The share that the user's earlier words may take."""
ANSWER = 0.3
"""The last answer is kept whole up to this share."""
LARGE_CHAT = 400_000
"""Characters. A new prompt finds no more than this, however large the model's window is."""

CLEARED = "[This result was cleared to make room. Call again, or use Recall, if you need it.]"

_WORDS_BYTES = 24_000
"""For the user's words."""
_OLD_ANSWERS = 5
_OLD_ANSWER_BYTES = 400

_HEADING = (
    "[Checkpoint: older messages were removed to make room. Lines that you read in them are "
    "gone too, so read again what you need. Recall finds the rest.]"
)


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

    The oldest runs go first, then old results, then the oldest exchanges. `prompt` is this run's
    own, and always stays. So does the answer before it, which the prompt may refer to.
    """
    system = [m for m in messages if isinstance(m, System)]
    everything = messages[len(system) :]
    rest = [m for m in everything if not (isinstance(m, User) and m.checkpoint)]
    asked = next(index for index, message in enumerate(rest) if message is prompt)
    answer = next((i for i in reversed(range(asked)) if is_answer(rest[i])), None)
    state, words = situation(), int(min(limit * WORDS, _WORDS_BYTES))

    def keeping(body: Sequence[Message]) -> list[Message]:
        """The history, if `body` is what stays of the end of `rest`."""
        start = len(rest) - len(body)
        pinned = {i: rest[i] for i in (answer, asked) if i is not None and i < start}
        stays = {id(message) for message in (*pinned.values(), *rest[start:])}
        removed = [message for message in everything if id(message) not in stays]
        if answer in pinned and isinstance(whole := rest[answer], Assistant):
            pinned[answer] = replace(whole, text=clip(whole.text, int(limit * ANSWER)), native=None)
        kept = [*pinned.values(), *body]
        # The chat's first prompt stays first, which is how later notes tell it from the others.
        place = int(kept[0] is everything[0])
        note = checkpoint(removed, rest[start:], prompt, state, words)
        return [*system, *kept[:place], note, *kept[place:]]

    fixed = _size(keeping([]))
    body = _without_oldest_runs(rest, asked, limit * GOAL - fixed)
    if len(body) == len(rest) or _size(keeping(body)) > limit * ENOUGH:
        body = _clear_old_results(body)
    if _size(keeping(body)) > limit * ENOUGH:
        body = _drop_oldest(body, limit * GOAL - fixed)
    compacted = without_whole_texts(keeping(body))
    return compacted if _size(compacted) < _size(messages) * 0.95 else None


def cleared(result: ToolOutput, text: str = CLEARED) -> ToolOutput:
    return replace(result, text=text, read=None, images=(), files=())


def without_whole_texts(messages: Sequence[Message]) -> list[Message]:
    """An edit shows a file's whole text only together with earlier messages, which may be gone."""
    return [
        replace(message, files=tuple(replace(file, whole=False) for file in message.files))
        if isinstance(message, ToolOutput) and any(file.whole for file in message.files)
        else message
        for message in messages
    ]


def _without_oldest_runs(body: Sequence[Message], asked: int, room: float) -> Sequence[Message]:
    """Drop whole runs until the rest fits, but not the one before the prompt at index `asked`."""
    start, left, answered = 0, _size(body), False
    for index, message in enumerate(body[:asked]):
        if index == 0 or (answered and isinstance(message, User) and message.said):
            start, answered = index, False
            if left <= room:
                break
        if not isinstance(message, User):
            answered = is_answer(message)
        left -= size_of(message)
    return body[start:]


def _clear_old_results(body: Sequence[Message]) -> list[Message]:
    return [
        cleared(message)
        if isinstance(message, ToolOutput)
        and index < len(body) - KEPT_MESSAGES
        and (len(message.text) > len(CLEARED) or message.images)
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


def _size(messages: Sequence[Message]) -> int:
    return sum(map(size_of, messages))


def is_answer(message: Message) -> bool:
    return isinstance(message, Assistant) and not message.calls


def words_that_fit(said: Sequence[str], room: int) -> list[str]:
    """The first always, and then as many of the latest as fit in `room` bytes."""
    first, *later = dict.fromkeys(said) or [""]
    first = clip(first, room // 2)
    left, kept = room - len(first.encode()), list[str]()
    for words in (clip(words, room // 4) for words in reversed(later)):
        left -= len(words.encode()) + 20
        if left < 0:
            break
        kept.append(words)
    return list(filter(None, [first, *reversed(kept)]))


def checkpoint(
    removed: Sequence[Message], kept: Sequence[Message], prompt: User, situation: str, room: int
) -> User:
    """The note that stands for `removed`. An earlier note among them hands on the user's words."""
    spoken = [words for message in removed if isinstance(message, User) for words in message.said]
    said = words_that_fit(spoken, room)
    answers = [m for m in removed if isinstance(m, Assistant) and is_answer(m)][-_OLD_ANSWERS:]
    failures = [m for m in (*removed, *kept) if isinstance(m, ToolOutput) and not m.ok]
    lines = [
        _HEADING,
        *(f"The user also said: {words}" for words in said),
        *(f"You answered: {clip(m.text, min(_OLD_ANSWER_BYTES, room // 20))}" for m in answers),
        *(f"Goal: {clip(words, 600)}" for words in prompt.said[-1:]),
        situation,
        *(f"Last failure, in {m.tool}: {clip(m.text, 600)}" for m in failures[-1:]),
    ]
    sources = sorted({source for quoted in (*answers, *failures[-1:]) for source in quoted.sources})
    text = "\n".join(filter(None, lines))
    return User(text, said=tuple(said), checkpoint=True, sources=tuple(sources))
