"""A chat's messages. They only grow, except at compaction, and each is recorded as it is added."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from ..events import Event
from ..messages import Assistant, Message, System, ToolOutput, User
from ..ports import Recorder

OUTCOME_UNKNOWN = (
    "Outcome unknown: Tandem stopped before this call's result was recorded. It may or may not "
    "have taken effect, and it was not run again. Check before you repeat it."
)

M = TypeVar("M", bound=Message)

IMAGE_SIZE = 6_000
"""An image costs about as many tokens as this many characters."""
_IMAGE_BYTES_EACH = 40
"""A large file counts for more, since providers limit a request's bytes too."""


def size_of(message: Message) -> int:
    """Roughly the characters that a message adds to a request."""
    calls = message.calls if isinstance(message, Assistant) else ()
    images = message.images if isinstance(message, User | ToolOutput) else ()
    size = 60 + len(message.text) + sum(80 + len(call.arguments) for call in calls)
    return size + sum(max(IMAGE_SIZE, len(image.data) // _IMAGE_BYTES_EACH) for image in images)


def total_size(messages: Sequence[Message]) -> int:
    return sum(map(size_of, messages))


def missing_results(messages: Sequence[Message]) -> list[ToolOutput]:
    """Calls without a result were left by a crash, so their outcome is unknown."""
    for answered, message in enumerate(reversed(messages)):
        if not isinstance(message, ToolOutput):
            calls = message.calls[answered:] if isinstance(message, Assistant) else ()
            return [ToolOutput(call.id, call.tool, OUTCOME_UNKNOWN, ok=False) for call in calls]
    return []


class History:
    def __init__(
        self,
        recorder: Recorder,
        earlier: Sequence[Message] = (),
        system: System | None = None,
        reminder: str = "",
        redact: Callable[[str], str] = str,
    ) -> None:
        self._recorder, self._redact = recorder, redact
        self.system = [system] if system else [m for m in earlier[:1] if isinstance(m, System)]
        """The system prompt as it would be written now. The messages take it at compaction."""
        self.reminder = reminder
        """What a checkpoint repeats, since the message that said it may be dropped."""
        self.messages: list[Message] = []
        self.call_ids: set[str] = set()
        self.size = 0
        self._extend(earlier)
        self.sources: set[str] = set()
        """The files that this run's messages came from."""
        self._step_sources: set[str] = set()
        self.prompt: User | None = None
        """The message that began this run."""

    async def begin(self, prompt: User, *, on_record: bool) -> None:
        """Add the prompt. Unless the earlier messages are `on_record`, record them with it."""
        self.prompt = prompt = self._redacted(prompt)
        unknown = missing_results(self.messages)
        if not on_record:
            self._track_sources(prompt)
            await self.restart([*self.messages, *unknown, prompt])
            return
        for message in (*unknown, prompt):
            await self.append(message)

    async def append(self, message: Message, *events: Event) -> None:
        message = self._track_sources(self._redacted(message))
        self._extend([message])
        await self._recorder.append(message, *events)

    async def restart(self, messages: Sequence[Message]) -> None:
        self.messages, self.size = [], 0
        self._extend(messages)
        await self._recorder.restart(messages)

    def _track_sources(self, message: Message) -> Message:
        """An answer may quote any file of its run, and a remark those that have just come."""
        if isinstance(message, User | ToolOutput):
            self.sources.update(message.sources)
            self._step_sources.update(message.sources)
        elif isinstance(message, Assistant):
            sources = self._step_sources if message.calls else self.sources
            self._step_sources = set()
            if sources and message.text:
                return replace(message, sources=tuple(sorted(sources)))
        return message

    def _redacted(self, message: M) -> M:
        """The model is told just what the journal keeps, so each request extends the last."""
        redact = self._redact
        changes: dict[str, object] = {"text": redact(message.text)}
        if isinstance(message, User | ToolOutput):
            changes["said"] = tuple(map(redact, message.said))
        if isinstance(message, Assistant):
            calls = (replace(call, arguments=redact(call.arguments)) for call in message.calls)
            changes["calls"] = tuple(calls)
        redacted = replace(message, **changes)
        return message if redacted == message else redacted

    def _extend(self, messages: Sequence[Message]) -> None:
        for message in messages:
            self.messages.append(message)
            self.size += size_of(message)
            if isinstance(message, Assistant):
                self.call_ids.update(call.id for call in message.calls)
