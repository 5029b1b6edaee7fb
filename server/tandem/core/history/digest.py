"""What is kept of the messages that compaction removes: above all, the user's own words."""

from collections.abc import Sequence

from tandem_tools.contract import clip

from ..messages import Assistant, Message, ToolOutput, User

MOST_BYTES = 24_000
"""For the user's words."""
_OLD_ANSWERS = 5
_OLD_ANSWER_BYTES = 400

_HEADING = (
    "[Checkpoint: older messages were removed to make room. Lines that you read in them are "
    "gone too, so read again what you need. Recall finds the rest.]"
)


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
