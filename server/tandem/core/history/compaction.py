"""Chooses what stays of a history that has grown too large, and writes what stands for the rest.

Compacting invalidates the provider's prompt cache, so it happens rarely and frees a lot.
"""

from collections.abc import Sequence
from dataclasses import replace

from tandem_tools.contract import clip

from ..messages import Assistant, Message, System, ToolOutput, User, has_native_call
from .history import size_of, total_size
from .read_ledger import reads_in, with_lines_from
from .summary import SUMMARY

KEPT_MESSAGES = 10
ENOUGH = 0.7
"""With no summary, clearing results will do if it gets under this share of the limit."""
GOAL = 0.5
"""Otherwise exchanges are dropped down to this share."""
TIGHT = 0.85
"""Above this share, too little room would be left to keep all that should stay whole."""
RECENT = 70_000
"""Characters. A summary stands for all but this much, however large the window is."""
WORDS = 0.12
"""The share that the user's earlier words may take."""
INSTRUCTIONS = 0.2
"""The share that loaded instructions, such as skills, may take."""
ANSWER = 0.3
"""The last answer is cut to this share if it leaves no room."""

CLEARED = "[This result was cleared to make room. Call again, or use Recall, if you need it.]"

_WORDS_BYTES = 24_000
_INSTRUCTIONS_BYTES = 80_000
_OLD_ANSWERS = 5
_OLD_ANSWER_BYTES = 400

_HEADING = (
    "[Checkpoint: older messages were removed to make room. Lines that you read in them are "
    "gone too, so read again what you need. Recall finds the rest.]"
)
_LOADED = "[You loaded {} earlier:]\n"
_TOO_LONG = "There is no room for its text, so load it again if you still need it."


class Compaction:
    """One history, and the smaller ones that it could become.

    `prompt` is the run's own, and always stays. So do the answer before it, which it may refer
    to, and the latest step. `situation` says where the work stands.
    """

    def __init__(
        self, messages: Sequence[Message], prompt: User | None, limit: float, situation: str
    ) -> None:
        self._system = [m for m in messages if isinstance(m, System)]
        self._everything = messages[len(self._system) :]
        self._rest = rest = [m for m in self._everything if not _is_note(m)]
        self._prompt, self._limit, self._situation = prompt, limit, situation
        self._asked = next((i for i, m in enumerate(rest) if m is prompt), len(rest))
        self._answer = next((i for i in reversed(range(self._asked)) if is_answer(rest[i])), None)

    def result(self, summary: User | None = None, *, recent: float = RECENT) -> list[Message]:
        """Beside a new summary, up to `recent` characters of the latest exchanges stay."""
        compacted = self._compacted(summary, recent, tight=False)
        if total_size(compacted) > self._limit * TIGHT:
            compacted = self._compacted(summary, recent, tight=True)
        return without_whole_texts(self._with_left_out_lines(compacted))

    def _with_left_out_lines(self, compacted: list[Message]) -> list[Message]:
        """A read that stays may point at one that goes. The latest are filled in, if they fit."""
        reads = {m.read: m.text for m in self._rest if isinstance(m, ToolOutput) and m.read}
        gone = {read: reads[read] for read in reads.keys() - set(reads_in(compacted))}
        room = self._limit * TIGHT - total_size(compacted)
        for index, message in reversed([*enumerate(compacted)]):
            if isinstance(message, ToolOutput) and message.read:
                filled = with_lines_from(message, gone)
                if (more := len(filled.text) - len(message.text)) <= room:
                    compacted[index], room = filled, room - more
        return compacted

    def _compacted(self, summary: User | None, recent: float, *, tight: bool) -> list[Message]:
        """With `tight`, the last answer is cut, and the step before the prompt may go."""
        rest, limit = self._rest, self._limit

        def keeping(body: Sequence[Message]) -> list[Message]:
            return self._keeping(body, summary, cut_answer=tight)

        replies = (i for i in reversed(range(len(rest))) if isinstance(rest[i], Assistant))
        latest = next(replies, 0)
        must_stay = len(rest) - (max(latest, self._asked) if tight else latest)
        room = limit * GOAL - total_size(keeping([]))
        if summary:
            return keeping(_drop_oldest(rest, min(room, recent), must_stay))
        # With no summary, the model's own words are all that tells what it has found.
        body = _without_oldest_runs(rest, self._asked, room)
        if len(body) == len(rest) or total_size(keeping(body)) > limit * ENOUGH:
            body = _clear_old_results(body, max(must_stay, KEPT_MESSAGES))
        if total_size(keeping(body)) > limit * ENOUGH:
            body = _drop_oldest(body, room, must_stay)
        return keeping(body)

    def _keeping(
        self, body: Sequence[Message], summary: User | None, *, cut_answer: bool
    ) -> list[Message]:
        """The history, if `body` is what stays of its end."""
        rest, answer, limit = self._rest, self._answer, self._limit
        start = len(rest) - len(body)
        pinned = {i: rest[i] for i in (answer, self._asked) if i is not None and i < start}
        stays = {id(message) for message in (*pinned.values(), *body)}
        removed = [message for message in self._everything if id(message) not in stays]
        if cut_answer and answer in pinned and isinstance(whole := rest[answer], Assistant):
            pinned[answer] = replace(whole, text=clip(whole.text, int(limit * ANSWER)), native=None)
        kept = [*pinned.values(), *body]
        older = (m for m in removed if isinstance(m, User) and m.keeps == SUMMARY)
        notes = [
            self._checkpoint(removed, rest[start:], has_summary=summary is not None),
            *_instructions(removed, body, int(min(limit * INSTRUCTIONS, _INSTRUCTIONS_BYTES))),
            *filter(None, [summary or next(older, None)]),
        ]
        # The chat's first prompt stays first, which is how later notes tell it from the others.
        place = int(bool(kept) and kept[0] is self._everything[0])
        return [*self._system, *kept[:place], *notes, *kept[place:]]

    def _checkpoint(
        self, removed: Sequence[Message], kept: Sequence[Message], *, has_summary: bool
    ) -> User:
        """The note on `removed`. An earlier note among them hands on the user's words."""
        room = int(min(self._limit * WORDS, _WORDS_BYTES))
        told = (message for message in removed if isinstance(message, User | ToolOutput))
        said = words_that_fit([words for message in told for words in message.said], room)
        answers = [m for m in removed if isinstance(m, Assistant) and is_answer(m)][-_OLD_ANSWERS:]
        failed = [m for m in (*removed, *kept) if isinstance(m, ToolOutput) and not m.ok][-1:]
        goal = self._prompt.said[-1:] if self._prompt else ()
        if has_summary:  # it tells which of these still matter
            answers, failed, goal = [], [], ()
        answer_bytes = min(_OLD_ANSWER_BYTES, room // 20)
        lines = [
            _HEADING,
            *(f"The user also said: {words}" for words in said),
            *(f"You answered: {clip(m.text, answer_bytes)}" for m in answers),
            *(f"Goal: {clip(words, 600)}" for words in goal),
            self._situation,
            *(f"Last failure, in {m.tool}: {clip(m.text, 600)}" for m in failed),
        ]
        sources = sorted({source for quoted in (*answers, *failed) for source in quoted.sources})
        text = "\n".join(filter(None, lines))
        note = User(text, said=tuple(said), checkpoint=True, sources=tuple(sources))
        return replace(note, had_native_call=has_native_call(removed))


def _is_note(message: Message) -> bool:
    return isinstance(message, User) and message.checkpoint


def _instructions(removed: Sequence[Message], kept: Sequence[Message], room: int) -> list[User]:
    """What the model loaded in `removed`. The latest stay whole, and the others are named."""
    loaded = {m.keeps: m for m in removed if isinstance(m, User | ToolOutput)}
    for name in ("", SUMMARY, *(m.keeps for m in kept if isinstance(m, ToolOutput))):
        loaded.pop(name, None)
    notes: list[User] = []
    for name, message in reversed(loaded.items()):
        heading = _LOADED.format(name)
        text, sources = heading + message.text.removeprefix(heading), message.sources
        if len(text) > room:
            text, sources = heading + _TOO_LONG, ()
        room -= len(text)
        notes.insert(0, User(text, checkpoint=True, sources=sources, keeps=name))
    return notes


def cleared(result: ToolOutput, text: str = CLEARED) -> ToolOutput:
    return replace(result, text=text, read=None, images=(), files=(), keeps="")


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
    start, left, answered = 0, total_size(body), False
    for index, message in enumerate(body[:asked]):
        if index == 0 or (answered and isinstance(message, User) and message.said):
            start, answered = index, False
            if left <= room:
                break
        if not isinstance(message, User):
            answered = is_answer(message)
        left -= size_of(message)
    return body[start:]


def _clear_old_results(body: Sequence[Message], spared: int) -> list[Message]:
    """All but those among the last `spared` messages."""
    return [
        cleared(message)
        if isinstance(message, ToolOutput)
        and index < len(body) - spared
        and (len(message.text) > len(CLEARED) or message.images)
        else message
        for index, message in enumerate(body)
    ]


def _drop_oldest(body: Sequence[Message], room: float, spared: int) -> Sequence[Message]:
    """Drop whole exchanges until the rest fits, but not the last `spared` messages."""
    left = total_size(body)
    for index, message in enumerate(body):
        if index >= len(body) - spared or (left <= room and not isinstance(message, ToolOutput)):
            return body[index:]
        left -= size_of(message)
    return []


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
